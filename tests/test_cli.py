import hashlib
import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from typer.testing import CliRunner

import synthlong as sl
from synthlong import cli

ROLES = ["--id", "patient", "--time", "seen"]


@pytest.fixture
def run(clinic, tmp_path, monkeypatch, capsys):
    """Runs the command in a folder that holds real.csv, and gives its status and output."""
    monkeypatch.chdir(tmp_path)
    sl.write_table(
        clinic[["patient", "seen", "zip", "weight"]].assign(name="Mx " + clinic.patient), "real.csv"
    )

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["synthlong", *arguments])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, "".join(capsys.readouterr())

    return command


@pytest.mark.filterwarnings("always::synthlong.errors.ProtectionWarning")
def test_synthesize_sample_and_evaluate(run):
    status, output = run(
        "synthesize",
        "real.csv",
        *ROLES,
        "-o",
        "a.csv",
        "-n",
        "80",
        "--seed",
        "3",
        "--save",
        "m",
        "--report",
        "a.html",
        "--json",
        "a.json",
    )
    assert status == 0 and "Note: 'name': holds names" in output
    assert hashlib.sha256(Path("a.csv").read_bytes()).hexdigest() in Path("a.html").read_text(
        "utf-8"
    )
    assert json.loads(Path("a.json").read_text())["record"]["method"] == "chain"

    assert run("sample", "m", "-o", "b.csv", "-n", "80", "--seed", "3")[0] == 0
    assert Path("b.csv").read_bytes() == Path("a.csv").read_bytes()

    assert (
        run(
            "evaluate", "real.csv", "a.csv", *ROLES, "--json", "b.json", "--formula", "weight ~ zip"
        )[0]
        == 0
    )
    real = sl.Cohort(sl.read_table("real.csv"), "patient", "seen")
    metrics = sl.evaluate(real, sl.read_table("a.csv"), analyses="weight ~ zip").metrics
    written = json.loads(Path("b.json").read_text())
    assert written.pop("record")["sha256"] == metrics.pop("record")["sha256"] and written == metrics


def test_a_leak_leaves_the_report_and_nothing_else(run, clinic):
    sl.write_table(clinic, "real.csv")
    Path("a.csv").write_text("an earlier table")
    leaky = ["synthesize", "real.csv", *ROLES, "--method", "parzen", "-n", "2000", "--seed", "0"]
    status, output = run(*leaky, "-o", "a.csv", "--report", "a.html")
    assert status == 3 and "default method" in output and "Wrote a.csv" not in output
    assert "Do not release" in Path("a.html").read_text("utf-8")
    assert Path("a.csv").read_text() == "an earlier table"
    assert run(*leaky, "-o", "b.csv")[0] == 3
    assert sorted(path.name for path in Path().iterdir()) == ["a.csv", "a.html", "real.csv"]
    assert run(*leaky, "-o", "b.csv", "--method", "chain", "--risk", "NONE")[0] == 0

    status, output = run("evaluate", "real.csv", "real.csv", *ROLES, "--json", "copy.json")
    assert status == 3 and "leak found" in Path("copy.json").read_text()


def test_a_model_over_its_budget_is_not_saved(run, monkeypatch):
    monkeypatch.setattr("synthlong.generators.chain.guard.relay_size", lambda *_: 0)
    command = ["synthesize", "real.csv", *ROLES, "--risk", "0.05", "--seed", "0", "-o", "a.csv"]
    status, output = run(*command, "--save", "model")
    assert status == 3 and "the saved model" in output
    assert [path.name for path in Path().iterdir()] == ["real.csv"]


def test_a_very_large_table_is_audited_for_its_size_and_streamed(run, monkeypatch):
    monkeypatch.setattr(cli, "MAX_HELD", 300)
    status, output = run(
        "synthesize", "real.csv", *ROLES, "-n", "900", "--seed", "0", "-o", "a.csv"
    )
    assert status == 0 and "900 synthetic subjects" in output
    assert sl.read_table("a.csv").patient.nunique() == 900


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["synthesize", "real.csv", *ROLES, "-o", "a.csv", "--risk", "low"], "Write --risk"),
        (["synthesize", "real.csv", *ROLES, "-o", "a.csv", "--risk", "20"], "less than 1"),
        (["synthesize", "real.csv", *ROLES, "-o", "a.csv", "--report", "a.csv"], "another output"),
        (["synthesize", "real.csv", *ROLES, "-o", "./real.csv"], "is an input"),
        (["synthesize", "real.csv", *ROLES, "-o", "a.csv", "--save", "a.csv"], "another output"),
        (["synthesize", "real.csv", *ROLES, "-o", "a.docx"], "not supported"),
        (["synthesize", "real.csv", *ROLES, "-o", "."], "is a folder"),
        (["synthesize", "real.csv", *ROLES, "-o", "real.csv/a.csv"], "check the paths"),
        (["synthesize", "real.csv", *ROLES, "-o", "a.csv", "--method", "gan"], "no method 'gan'"),
        (
            ["synthesize", "real.csv", *ROLES, "-o", "a.csv", "--rule", "weight <"],
            "Rule 1 cannot be read",
        ),
        (
            ["synthesize", "real.csv", *ROLES, "-o", "a.csv", "--json", "j", "--formula", "y ~ x"],
            "formula cannot be computed",
        ),
        (["synthesize", "real.csv", "--id", "patient", "-o", "a.csv"], "--time"),
        (
            ["synthesize", "real.csv", "--id", "pat", "--time", "seen", "-o", "a.csv"],
            "no column 'pat'",
        ),
        (["synthesize", "none.csv", *ROLES, "-o", "a.csv"], "no file"),
        (["sample", "real.csv", "-o", "a.csv"], "not a synthlong model"),
        (["evaluate", "real.csv", "real.csv", *ROLES, "--report", "real.csv"], "is an input"),
    ],
)
def test_bad_input_gets_one_sentence_and_leaves_nothing(run, arguments, message):
    before = Path("real.csv").read_bytes()
    status, _ = run(*arguments)
    assert status.startswith("Error: ") and message in status and "\n" not in status
    assert [path.name for path in Path().iterdir()] == ["real.csv"] and Path(
        "real.csv"
    ).read_bytes() == before


def test_version_and_the_hint_for_a_table_of_doses(tmp_path):
    assert CliRunner().invoke(cli.app, ["--version"]).output == f"synthlong {sl.__version__}\n"
    sl.write_table(sl.simulate_trial(12), path := tmp_path / "pk.csv")
    shown = CliRunner().invoke(cli.app, ["inspect", str(path), "--id", "ID", "--time", "TIME"])
    assert "use --dosing" in shown.output


def test_demo(tmp_path):
    command = Path(sysconfig.get_path("scripts"), "synthlong")
    subprocess.run([command, "demo", "-o", tmp_path], check=True, capture_output=True)
    table = sl.read_table(tmp_path / "synthetic.csv")
    assert (
        table.pers_ID.nunique() == 1312
        and (table.EW_p + table.Fett_p + table.KH_p - 100).abs().max() < 1e-9
    )
    assert "simulated" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import synthlong.cli", "numpy"),
        ("import synthlong as sl; sl.synthesize(sl.simulate_nutrition(45), seed=0)", "torch"),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, absent):
    check = f"{code}; import sys; print({absent!r} in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", check], capture_output=True, text=True).stdout
        == "False\n"
    )


def test_three_linked_tables(run, shared):
    folder = shared / "data/cdisc"
    linked = ["--id", "USUBJID", "--subjects", str(folder / "adsl.xpt"), "--seed", "0"]
    linked += ["--risk", "none"]  # the guard of so wide a table blurs who has rows
    episodes = [
        "--start",
        "ASTDT",
        "--end",
        "AENDT",
        "--kind",
        "AEDECOD",
        "--kind",
        "SITEGR1=category",
    ]
    status, _ = run(
        "synthesize",
        str(folder / "adae.xpt"),
        *linked,
        *episodes,
        "-o",
        "adae.xpt",
        "--subjects-output",
        "adsl.xpt",
    )
    again, _ = run(
        "synthesize",
        str(folder / "adqscibc.xpt"),
        *linked,
        "--time",
        "ADT",
        "--given",
        "adsl.xpt",
        "-o",
        "adqscibc.xpt",
    )
    assert (status, again) == (0, 0)
    people = sl.read_table("adsl.xpt")
    for name, arm in [("adae.xpt", "TRTA"), ("adqscibc.xpt", "TRTP")]:
        real, fake = sl.read_table(folder / name), sl.read_table(name)
        assert (
            list(fake) == list(real) and fake.attrs["column_labels"] == real.attrs["column_labels"]
        )
        joined = fake.merge(people, on="USUBJID", validate="many_to_one", suffixes=("", " in adsl"))
        assert len(joined) == len(fake) and 0.8 < fake.USUBJID.nunique() / len(people) < 1
        assert (joined[arm] == joined.ARM).all() and joined.TRTSDT.equals(joined["TRTSDT in adsl"])


def test_a_log_with_its_subjects(run):
    diaries = sl.simulate_diaries(60)
    sl.write_table(diaries.table, "log.csv")
    sl.write_table(diaries.subjects, "people.csv")
    roles = [
        "--id",
        "person",
        "--start",
        "start",
        "--end",
        "end",
        "--kind",
        "activity",
        "--subjects",
        "people.csv",
    ]
    assert (
        run("synthesize", "log.csv", *roles, "--width", "120", "-o", "a.csv", "--save", "model")[0]
        == 0
    )
    assert run("sample", "model", "-o", "b.csv.gz", "-n", "30")[0] == 0
    assert len(sl.read_table("b-subjects.csv.gz")) == 30
    status, output = run("evaluate", "log.csv", "a.csv", *roles, "--json", "figures.json")
    assert status == 0 and json.loads(Path("figures.json").read_text())["events"]["gaps"] == 0
    assert "takes no --code" in run("inspect", "log.csv", "--dosing", "--code", "x")[0]
