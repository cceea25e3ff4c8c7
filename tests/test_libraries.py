"""Where pandas, pyreadstat, openpyxl and LightGBM do something else than one would assume."""

import datetime
import decimal

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

import synthlong as sl

STAMPS = pd.Series(pd.to_datetime(["2021-03-04 05:06:07", "1955-01-02 00:00:00", None]))
WRITTEN = {
    "seconds": (STAMPS.astype("datetime64[s]"), STAMPS),
    "arrow seconds": (STAMPS.astype("timestamp[s][pyarrow]"), STAMPS),
    "arrow dates": (STAMPS.dt.date.astype("date32[pyarrow]"), STAMPS.dt.date),
    "durations": (pd.Series(pd.to_timedelta(["30h", "90min", None])), ["1 days 06:00:00"]),
    "17 digits": (pd.Series([12345678901234567, 2, None], dtype="Int64"), ["12345678901234567"]),
    "decimals": (pd.Series([decimal.Decimal("1.5"), decimal.Decimal(2), None]), [1.5]),
    "bands": (pd.Series(pd.cut([0.5, 2, 1], [0.0, 1.5, 2])), ["(0.0, 1.5]"]),
}


def back(table, path):
    sl.write_table(table, path)
    return sl.read_table(path)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "sav", "dta", "xpt"])
@pytest.mark.parametrize("kind", WRITTEN)
def test_a_value_survives_every_writer(kind, suffix, tmp_path):
    cells, wanted = WRITTEN[kind]
    found = back(pd.DataFrame({"id": [1, 2, 3], "v": cells}), tmp_path / f"a.{suffix}").v
    assert str(found[0]).removesuffix(" 00:00:00") == str(wanted[0])
    assert found.isna().tolist() == cells.isna().tolist()


@pytest.mark.parametrize("suffix", ["parquet", "sav", "dta"])
def test_labels_reach_a_column_of_another_numeric_type(suffix, tmp_path):
    table = pd.DataFrame({"sex": [1, 2]})
    table.attrs["value_labels"] = {"sex": {1.0: "male", 2.0: "female"}}
    assert back(table, tmp_path / f"a.{suffix}").attrs == table.attrs


@pytest.mark.parametrize(
    ("suffix", "display", "number", "wanted"),
    [
        ("dta", "%tdDD/NN/CCYY", 22343, datetime.date(2021, 3, 4)),
        ("dta", "%tcDDmonCCYY_HH:MM", 22343.25 * 864e5, pd.Timestamp("2021-03-04 06:00")),
        ("dta", "%tcHH:MM", 0.25 * 864e5, datetime.time(6)),
        ("dta", "%9.0g", 22343, 22343),
        ("xpt", "WORDDATE18.", 22343, datetime.date(2021, 3, 4)),
        ("xpt", "TIME8.", 30 * 3600, pd.Timedelta("30h")),
        ("sav", "MOYR8", 160_118 * 86_400, datetime.date(2021, 3, 4)),
        ("sav", "TIME8", 30 * 3600, pd.Timedelta("30h")),
    ],
)
def test_a_display_format_makes_a_date(suffix, display, number, wanted, tmp_path):
    write = getattr(pyreadstat, f"write_{suffix.replace('xpt', 'xport')}")
    path = tmp_path / f"a.{suffix}"
    write(pd.DataFrame({"v": [float(number)]}), path, variable_format={"v": display})
    assert sl.read_table(path).v[0] == wanted


def test_dates_agree_with_pyreadstats_own(shared):
    compared = 0
    for path in [*(shared / "data/formats").rglob("*.*"), *shared.glob("data/cdisc/adsl.xpt")]:
        name = {".xpt": "xport", ".zsav": "sav"}.get(path.suffix, path.suffix[1:])
        if name in ("sav", "dta", "sas7bdat", "xport") and path.name != "datetime.sav":
            ours, theirs = sl.read_table(path), getattr(pyreadstat, f"read_{name}")(path)[0]
            for column, cells in theirs.items():
                if pd.api.types.infer_dtype(cells) in ("date", "time", "datetime64"):
                    assert ours[column].dropna().tolist() == cells.dropna().tolist(), path.name
                    compared += 1
    assert compared > 20


def test_codes_inside_a_missing_range_are_no_amounts(clinic, tmp_path):
    code = np.select([clinic.index % 9 == 0, clinic.index % 9 == 1], [150, 160], clinic.weight)
    table = clinic[["patient", "seen"]].assign(weight=code)
    table.attrs["missing_ranges"] = {"weight": [{"lo": 140, "hi": 160}]}
    real = sl.Cohort(back(table, tmp_path / "a.sav"), "patient", "seen")
    assert real.schema.columns[-1].codes == [150, 160] and real.schema.columns[-1].high < 130


def test_a_parquet_files_index_is_part_of_the_table(clinic, tmp_path):
    clinic.set_index(["patient", "zip"]).to_parquet(tmp_path / "a.parquet")
    assert sorted(sl.read_table(tmp_path / "a.parquet")) == sorted(clinic)


def test_hidden_sheets_and_control_characters(tmp_path):
    book = openpyxl.Workbook()
    for sheet, cell in [(book.active, 1), (book.create_sheet("lists"), 2)]:
        sheet["A1"], sheet["A2"] = "x", cell
    book["lists"].sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    assert [sl.read_table(tmp_path / "a.xlsx", sheet=s).x[0] for s in (None, "lists")] == [1, 2]
    with pytest.raises(sl.InputError, match="control character") as error:
        sl.write_table(pd.DataFrame({"x": ["secret\x0b"]}), tmp_path / "a.xlsx")
    assert "secret" not in str(error.value)


def test_two_digit_years_of_birth_lie_in_the_past(clinic):
    born = pd.to_datetime(clinic.born, dayfirst=True)
    real = sl.Cohort(clinic.assign(born=born.dt.strftime("%d.%m.%y")), "patient", "seen")
    days = real.panel.values[:, real.schema.place("born")]
    assert days.tolist() == (born - pd.Timestamp(0)).dt.days.tolist()


def test_a_bad_date_format_is_named(clinic):
    for pattern in ["%Q", "%d%d"]:
        with pytest.raises(sl.InputError, match="is not a date format"):
            sl.Cohort(clinic, "patient", "seen", dates={"born": pattern})


def test_a_date_without_a_year_may_be_the_leap_day(clinic):
    birthday = np.where(clinic.smoker, "29.02", "01.03")
    real = sl.Cohort(clinic.assign(born=birthday), "patient", "seen", dates={"born": "%d.%m"})
    assert set(sl.Gaussian().fit(real, 0).sample(seed=0).table.born) == {"29.02", "01.03"}


def test_durations_as_pandas_writes_them_to_text(clinic, tmp_path):
    table = clinic.assign(seen=(clinic.seen - clinic.seen.min()) / 24)[["patient", "seen"]]
    real = sl.Cohort(back(table, tmp_path / "a.csv"), "patient", "seen")
    fake = pd.to_timedelta(sl.Gaussian().fit(real, 0).sample(seed=0).table.seen)
    assert fake.mean() / table.seen.mean() == pytest.approx(1, abs=0.1)


def test_trees_see_tiny_values_and_small_changes_in_large_ones():
    def draw(seed):
        x = np.random.default_rng(seed).normal(size=600)
        return pd.DataFrame({"id": np.arange(600) // 2, "t": [0, 1] * 300, "x": x})

    tiny = sl.Cohort(draw(0).eval("x = x * 1e-9"), "id", "t")
    assert sl.evaluate(tiny, draw(1).eval("x = (x + 2) * 1e-9")).metrics["detection_auc"] > 0.9
    real, fake = (draw(seed).eval("y = 1e9 + x") for seed in (0, 1))
    assert sl.train_on_synthetic(sl.Cohort(real, "id", "t"), fake, "y").synthetic > 0.9
