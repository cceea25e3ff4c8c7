import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import synthlong as sl
from synthlong.data.files import atomic

CLEAN = "id,zip,weight,note\n1,01067,70.5,süß\n2,80331,,None\n3,04109,1234.25,\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def read(tmp_path, data, name="table.csv", **options):
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return sl.read_table(tmp_path / name, **options)


def test_csv_loses_nothing(tmp_path):
    table = read(tmp_path, CLEAN)
    assert table.zip.tolist() == ["01067", "80331", "04109"] and table.note[1] == "None"
    assert table.id.dtype == "int64" and table.weight.isna().tolist() == [False, True, False]
    sl.write_table(table, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8") == CLEAN


@pytest.mark.parametrize(
    "data",
    [
        SEMICOLONS,
        SEMICOLONS.replace("1234,25", "1.234,25"),
        CLEAN.replace("1234.25", '"1,234.25"'),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n") + ",,,\n",
        CLEAN.replace(",,", ",NA,"),
        CLEAN.replace(",,", ",.,"),
        "Export of 3 May\n\n" + CLEAN,
        "Export;;;\n;;;\n" + SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        *(CLEAN.encode(encoding) for encoding in ["utf-8-sig", "utf-16", "cp1252"]),
    ],
)
def test_csv_as_people_save_it(tmp_path, data):
    assert_frame_equal(read(tmp_path, data), read(tmp_path, CLEAN))


def test_dialect_comes_back(tmp_path):
    sl.write_table(read(tmp_path, SEMICOLONS), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8") == SEMICOLONS


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        ("a,b\n1,2\n1,2,3\n", "a.csv", "Line 3 has more cells"),
        ("a,a\n1,2\n", "a.csv", "Two columns"),
        ("a\tb\n1,234\t2\n", "a.tsv", "decimals or thousands"),
        ("secret", "a.doc", "not supported"),
        *(
            ("secret", f"a.{suffix}", "cannot be read")
            for suffix in ["sav", "dta", "xlsx", "parquet", "xpt", "csv.gz"]
        ),
    ],
)
def test_bad_files_name_the_cause(tmp_path, data, name, message):
    with pytest.raises(sl.InputError, match=message) as error:
        read(tmp_path, data, name)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    "suffix", ["csv", "tsv", "csv.gz", "parquet", "xlsx", "sav", "zsav", "dta"]
)
def test_every_format_holds_a_cohort(clinic, tmp_path, suffix):
    sl.write_table(clinic, tmp_path / f"real.{suffix}")
    real = sl.Cohort(sl.read_table(tmp_path / f"real.{suffix}"), "patient", "seen")
    original = sl.Cohort(clinic, "patient", "seen").panel.values
    assert_frame_equal(pd.DataFrame(real.panel.values), pd.DataFrame(original), rtol=1e-6)
    sl.write_table(
        sl.VisitChain().fit(real, seed=0).sample(seed=0).table, tmp_path / f"fake.{suffix}"
    )
    fake = sl.read_table(tmp_path / f"fake.{suffix}")
    assert fake.dtypes.equals(real.table.dtypes) and set(fake.zip) == set(clinic.zip)


def test_labels_and_user_missing_codes_survive(clinic, tmp_path):
    table = clinic[["patient", "seen"]].assign(
        sex=clinic.smoker + 1.0, weight=clinic.weight.mask(clinic.index % 9 == 0, 999)
    )
    table.attrs = {
        "value_labels": {"sex": {1: "male", 2: "female"}, "weight": {999: "refused"}},
        "missing_ranges": {"weight": [{"lo": 999, "hi": 999}]},
        "column_labels": {"weight": "Body weight in kg"},
    }
    sl.write_table(table, tmp_path / "real.sav")
    real = sl.Cohort(sl.read_table(tmp_path / "real.sav"), "patient", "seen")
    sl.write_table(sl.VisitChain().fit(real, seed=0).sample(seed=0).table, tmp_path / "fake.sav")
    fake = sl.read_table(tmp_path / "fake.sav")
    assert fake.attrs == table.attrs
    assert (fake.weight == 999).any() and not fake.weight.between(130, 998).any()


def test_workbook_text_stays_text_and_sheets_are_named(tmp_path):
    sl.write_table(pd.DataFrame({"=A1": ["=1+1", "#N/A"]}), tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert [cell.data_type for cell in book.active["A"]] == ["s"] * 3
    for row in [["Title"], [], ["id", "x", "y"], [1, 2.5, "a"]]:
        (book["visits"] if "visits" in book else book.create_sheet("visits")).append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(sl.InputError, match="name one with sheet="):
        sl.read_table(tmp_path / "a.xlsx")
    assert sl.read_table(tmp_path / "a.xlsx", sheet="visits").to_dict("records") == [
        {"id": 1, "x": 2.5, "y": "a"}
    ]


def test_sas_files(shared):
    folder = shared / "data/formats/pyreadstat"
    table, expected = sl.read_table(folder / "dates.sas7bdat"), pd.read_csv(folder / "dates.csv")
    assert pd.to_datetime(table.iloc[:, 0]).tolist() == pd.to_datetime(expected.iloc[:, 0]).tolist()
    assert sl.read_table(shared / "data/cdisc/adsl.xpt").USUBJID.nunique() == 254


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "out.csv") as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_sodium_is_no_missing_value(suffix, tmp_path):
    table = pd.DataFrame(
        {"test": ["K", "Na", "NA", "Mg"], "value": ["4.1", "138", "Na", "2"], "id": 1}
    )
    sl.write_table(table, tmp_path / f"labs.{suffix}")
    assert sl.read_table(tmp_path / f"labs.{suffix}").isna().to_numpy().nonzero()[1].tolist() == [
        0,
        1,
    ]
