"""`inspect -o` writes a spec, and `--spec` or `spec=` reads it back."""

import tomllib
from pathlib import Path

import pytest
from test_cli import ROLES
from test_cli import run as run

import synthlong as sl
from synthlong.kinds.spec import Spec

EPISODES = "--id person --start start --end end --kind activity --subjects people.csv".split()
RESULTS = "--id patient --time seen --code test --value result".split()


@pytest.fixture
def command(run):
    def succeed(*arguments):
        status, output = run(*arguments)
        assert status == 0, status
        return output

    return succeed


def edit(old, new):
    text = Path("spec.toml").read_text("utf-8-sig")
    assert old in text
    Path("spec.toml").write_text(text.replace(old, new), "utf-8-sig", newline="\r\n")


def write_input(kind, clinic):
    """Writes in.csv, and gives its options and a column to drop."""
    if kind == "long":
        table, options, column = clinic, ROLES, "height"
    elif kind == "wide":
        long = sl.simulate_nutrition(80).table[["pers_ID", "sex", "visit", "bmi", "alter"]]
        table = sl.Cohort(long[long.visit < 5], "pers_ID", "visit").to_wide()
        options, column = ["--id", "pers_ID", "--wide"], "alter"
    elif kind == "events":
        diaries = sl.simulate_diaries(40)
        sl.write_table(diaries.subjects, "people.csv")
        table, options, column = diaries.table, EPISODES, diaries.subjects.columns[-1]
    elif kind == "measurements":
        table = clinic.melt(["patient", "seen", "zip"], ["weight", "bmi"], "test", "result")
        options, column = RESULTS, "zip"
    else:
        table, options, column = sl.simulate_trial(24, days=1), ["--dosing"], "WT"
    sl.write_table(table, "in.csv")
    return options, column


@pytest.mark.parametrize("kind", ["long", "wide", "events", "measurements", "dosing"])
def test_an_unedited_spec_changes_nothing_and_columns_can_be_dropped(command, clinic, kind):
    options, column = write_input(kind, clinic)
    people = ["--subjects", "people.csv"] * (kind == "events")
    make = ["synthesize", "in.csv", "--seed", "0", *["--method", "pca"] * (kind == "dosing")]
    command("inspect", "in.csv", *options, "-o", "spec.toml")
    command(*make, *options, "-o", "a.csv")
    command(*make, *people, "--spec", "spec.toml", "-o", "b.csv")
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
    command("inspect", "in.csv", *people, "--spec", "spec.toml", "-o", "again.toml")
    assert Path("again.toml").read_bytes() == Path("spec.toml").read_bytes()

    edit("drop = []", f'drop = ["{column}"]')
    command(*make, *people, "--spec", "spec.toml", "-o", "c.csv")
    before, after = (sl.read_table(f"{n}{'-subjects' * bool(people)}.csv") for n in "ac")
    assert list(after) == [name for name in before if not name.startswith(column)] != list(before)
    if kind in ("wide", "events"):
        command("evaluate", "in.csv", "a.csv", *people, "--spec", "spec.toml")


def test_edits_take_effect(command, clinic):
    sl.write_table(clinic, "in.csv")
    command("inspect", "in.csv", *ROLES, "-o", "spec.toml")
    table = sl.read_table("in.csv")
    found = sl.Cohort(table, "patient", "seen").rules
    formula = next(text for text in found if "bmi" in text and "height" in text)
    edit(f'  "{formula}",', '  "weight <= 100",')
    edit('"packs" = { kind = "count"', '"packs" = { kind = "identifier"')
    edit(
        '"zip" = { kind = "category", static = true', '"zip" = { kind = "category", static = false'
    )
    edit("min_subjects = 5", "min_subjects = 8")
    with pytest.warns(sl.StatisticalWarning, match="weight <= 100"):
        real = sl.Cohort(table, spec="spec.toml")
        fake = sl.synthesize("in.csv", spec="spec.toml", seed=0).synthetic.table
    assert "weight <= 100" in real.rules and formula not in real.rules
    assert real.schema.min_subjects == 8 and "zip" not in real.static
    assert fake.packs.isna().all() and fake.weight.max() <= 100


def test_dosing_roles_can_be_edited(command):
    sl.write_table(sl.simulate_trial(24, days=1), "in.csv")
    command("inspect", "in.csv", "--dosing", "-o", "spec.toml")
    edit('"nominal" = "NTIME"', '"nominal" = ""')
    edit("min_subjects = 3", "min_subjects = 4")
    shape = sl.read_dosing("in.csv", spec="spec.toml").shape
    assert "nominal" not in shape.roles and shape.min_subjects == 4
    with pytest.raises(sl.InputError, match="not in both"):
        sl.read_dosing("in.csv", spec="spec.toml", dv="DV")


def test_names_and_labels_stay_text_and_rare_ones_stay_out(command, clinic):
    names = {"weight": 'a" = 1\n[x]', "height": "1.5", "packs": "größe\\ # \x7f", "smoker": "true"}
    label = 'no"]\nid = "x'
    table = clinic[["patient", "seen", *names]].assign(
        smoker=clinic.smoker.map({True: "yes", False: label}).mask(clinic.index == 0, "Secretville")
    )
    sl.write_table(table.rename(columns=names), "in.parquet")
    command("inspect", "in.parquet", *ROLES, "-o", "spec.toml")
    text = Path("spec.toml").read_text("utf-8")
    saved = tomllib.loads(text)
    assert list(saved["columns"]) == list(names.values()) and saved["id"] == "patient"
    assert "Secretville" not in text and "P00" not in text and "fewer than 5" in text
    real = sl.Cohort(sl.read_table("in.parquet"), "patient", "seen")
    assert saved["rules"] == real.rules == Spec.load("spec.toml").read("in.parquet").rules != []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("group = zip", "not valid TOML at line 3"),
        ("statics = []", "has the key 'statics'"),
        ('drop = "zip"', "drop must be of the type list[str]"),
        ('drop = ["zipp"]', "did you mean 'zip'"),
        ('drop = ["seen"]', "cannot be dropped"),
        ("min_subjects = 0", "at least 2"),
        ('dosing = true\n[roles]\ntable = "zip"', "no role 'table'"),
        ('[columns]\nzip = { kind = "word" }', "must be one of"),
        ('[columns]\nzip = { static = "yes" }', "write column 'zip' like"),
        ('[columns]\nzap = { kind = "number" }', "no column 'zap'"),
        ('only_these_rules = true\nrules = ["weight > 0", "weight <"]', "Rule 2 cannot be read"),
    ],
)
def test_a_bad_spec_gets_one_sentence(run, text, message):
    Path("spec.toml").write_text(f'id = "patient"\ntime = "seen"\n{text}\n')
    assert message in run("inspect", "real.csv", "--spec", "spec.toml")[0]
