import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import synthlong as sl
from synthlong.files.tables import atomic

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


def test_an_encoding_can_be_named(tmp_path):
    data = CLEAN.encode("cp850")
    assert read(tmp_path, data, encoding="cp850").note[0] == "süß"
    for encoding in ("utf-8", "no such"):
        with pytest.raises(sl.InputError, match=f"encoding is not {encoding}"):
            read(tmp_path, data, encoding=encoding)
    with pytest.raises(sl.InputError, match="encoding is not known"):
        read(tmp_path, data)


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
    sl.write_table(pd.DataFrame({"=A1": ["=1+1", "#N/A"], "id": [1, 2]}), tmp_path / "a.xlsx")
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


@pytest.mark.parametrize("cell", ["1\u00a0234,25", "1 234,25", "1'234,25", "１２３４,２５"])
def test_numbers_as_they_are_typeset(tmp_path, cell):
    assert read(tmp_path, SEMICOLONS.replace("1234,25", cell)).weight[2] == 1234.25


def test_numbers_that_a_workbook_stores_as_text(tmp_path):
    text = {"a": ["1.234,5", 2.5, "70,25"], "zip": ["01067", "80331", "1"], "n": ["1", "2", "3"]}
    sl.write_table(pd.DataFrame(text), tmp_path / "a.xlsx")
    table = sl.read_table(tmp_path / "a.xlsx")
    assert table.to_dict("list") == text | {"a": [1234.5, 2.5, 70.25], "n": [1, 2, 3]}


def synthetic(table, **options):
    real = sl.Cohort(table, "patient", "seen", **options)
    return sl.VisitChain().fit(real, seed=0).sample(seed=0).table


@pytest.mark.parametrize(("before", "behind"), [("", " kg"), ("$", ""), ("", "%")])
def test_a_unit_beside_each_number_comes_back(clinic, before, behind):
    table = clinic[["patient", "seen", "weight"]]
    fake = synthetic(table.assign(weight=before + table.weight.astype(str) + behind))
    assert fake.weight.tolist() == [f"{before}{x:g}{behind}" for x in synthetic(table).weight]


def test_date_serials(clinic):
    table, zero = clinic[["patient", "seen", "weight"]], pd.Timestamp("1899-12-30")
    serials = table.assign(seen=(table.seen - zero).dt.days)
    assert serials.seen[table.seen.idxmin()] > 43_831  # Excel's number for 1 January 2020
    with pytest.warns(sl.StatisticalWarning, match="date serials"):
        sl.Cohort(serials, "patient", "seen")
    fake = synthetic(serials, dates={"seen": "excel"})
    assert fake.seen.tolist() == (synthetic(table).seen - zero).dt.days.tolist()


def test_formulas_stay_text_in_a_text_file(tmp_path):
    cells = ["=1+1", "@SUM(A1)", "-2+3", "'=x", "-5", "++", "'s"]
    table = pd.DataFrame({"=h": cells, "c": pd.Categorical(cells), "n": -1.5})
    sl.write_table(table, tmp_path / "a.csv")
    written = pd.read_csv(tmp_path / "a.csv")
    assert written["'=h"].tolist() == ["'=1+1", "'@SUM(A1)", "'-2+3", "''=x", "-5", "++", "'s"]
    assert written.c.equals(written["'=h"]) and (written.n == -1.5).all()
    assert sl.read_table(tmp_path / "a.csv").to_dict("list") == table.to_dict("list")


def test_spaces_come_back(tmp_path):
    assert_frame_equal(
        read(tmp_path, 'id  x  note\n 1  .  "a b"\n 2  2.5  c\n', "a.txt"),
        pd.DataFrame({"id": [1, 2], "x": [None, 2.5], "note": ["a b", "c"]}),
    )
    sl.simulate_trial(12, days=1).to_csv(tmp_path / "pk.dat", sep=" ", na_rep=".", index=False)
    fake = sl.Pca().fit(sl.read_dosing(tmp_path / "pk.dat"), seed=0).sample(seed=0).table
    for name, separator in [("out.dat", " "), ("out.csv", ",")]:
        sl.write_table(fake, tmp_path / name)
        widths = {len(line.split(separator)) for line in (tmp_path / name).read_text().splitlines()}
        assert widths == {fake.shape[1]} and len(sl.read_dosing(tmp_path / name)) == 12


def test_tagged_missing_values_survive(clinic, tmp_path):
    weight = clinic.weight.astype(object).mask(clinic.index % 5 < 3, "a")
    weight[3] = "z"
    table = clinic[["patient", "seen"]].assign(weight=weight)
    table.attrs = {
        "value_labels": {"weight": {"a": "refused", "z": "one person's"}},
        "missing_ranges": {"weight": [{"lo": tag, "hi": tag, "tag": True} for tag in "az"]},
    }
    sl.write_table(table, tmp_path / "real.dta")
    fake = synthetic(sl.read_table(tmp_path / "real.dta"))
    for suffix in ("dta", "sav", "parquet", "xpt"):
        sl.write_table(fake, tmp_path / f"fake.{suffix}")
        back = sl.read_table(tmp_path / f"fake.{suffix}")
        assert pd.to_numeric(back.weight, errors="coerce").mean() == pytest.approx(75, abs=4)
        if suffix == "dta":
            assert (back.weight == "a").mean() == pytest.approx(0.6, abs=0.07)
            assert back.attrs["value_labels"] == {"weight": {"a": "refused"}}
        else:
            assert back.weight.dtype == float
    assert pd.read_stata(tmp_path / "fake.dta", convert_categoricals=False).weight.dtype == float


@pytest.mark.parametrize(
    ("name", "catalog", "expected"),
    [
        ("missing_test.dta", None, "missing_dta_labeled"),
        ("missing_test.sas7bdat", None, "missing_sas_formatted"),
        ("missing_test.sas7bdat", "missing_formats.sas7bcat", "missing_sas_labeled"),
        ("test_data_linux.sas7bdat", "test_formats_linux.sas7bcat", "sas_formatted"),
        ("missing_test.sav", None, "missing_sav_labeled"),
    ],
)
def test_labelled_files_read_as_expected(shared, name, catalog, expected):
    folder = shared / "data/formats/pyreadstat"
    table = sl.read_table(folder / name, catalog=catalog and folder / catalog)
    labelled = table.astype(object).replace(table.attrs.get("value_labels", {}))
    labelled.attrs = {}
    wanted = sl.read_table(folder / f"{expected}.csv")
    assert labelled.map(str).replace("2.0", "2").to_dict() == (
        wanted.astype(object).map(str).replace("2.0", "2").to_dict()
    )


def test_every_shared_format_file_can_be_written_again(shared, tmp_path):
    for path in (shared / "data/formats").rglob("*.*"):
        if path.name == "datetime.sav":
            with pytest.raises(sl.InputError, match="date outside"):
                sl.read_table(path)
        elif path.suffix in (".dta", ".sav", ".zsav", ".sas7bdat", ".xpt"):
            table = sl.read_table(path)
            for suffix in ("csv", "dta", "sav"):
                sl.write_table(table, tmp_path / f"a.{suffix}")
                if suffix != "csv":
                    assert sl.read_table(tmp_path / f"a.{suffix}").shape == table.shape, path.name


def test_negatives_as_ledgers_write_them(tmp_path):
    table = read(tmp_path, "a,b,item,age\n(1.5),1.5-,(1),65-\n2.5,2.5,2,18\n")
    assert table.iloc[0].tolist() == [-1.5, -1.5, "(1)", "65-"]


def test_each_of_thousands_of_columns_gets_its_own_type(tmp_path):
    cells = [("1", "2"), ("1.5", ""), ("007", "NA"), ("", "3"), ("", "")] * 1000
    lines = [[f"c{i}" for i in range(5000)], *zip(*cells, strict=True)]
    table = read(tmp_path, "\n".join(map(",".join, lines)))
    assert list(map(str, table.dtypes)) == ["int64", "float64", "str", "Int64", "float64"] * 1000


def test_a_sheet_of_notes_beside_the_table(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["Made in May"]}).to_excel(book, sheet_name="Read me", index=False)
        pd.DataFrame({"id": [1, 2], "x": ["(1.5)", 2.5]}).to_excel(book, index=False)
    assert sl.read_table(tmp_path / "a.xlsx").x.tolist() == [-1.5, 2.5]


def test_a_header_without_rows_is_an_empty_table(tmp_path):
    assert read(tmp_path, "id,time,x\n").shape == (0, 3)
