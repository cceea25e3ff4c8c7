"""Input past a limit is refused early, and a failed run leaves no file."""

import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import synthlong as sl
from synthlong.rules.core import breakers
from synthlong.rules.text import parse_rule, rule_text

posix = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

PAST_THE_LIMITS = """
import resource, numpy as np, pandas as pd, synthlong as sl

visits = pd.DataFrame({"id": np.arange(100) // 2, "t": [1, 2] * 50, "x": np.arange(100) / 7})
many = pd.DataFrame(np.ones((100, 2000)), columns=[f"v{i // 2}x_{i % 2}" for i in range(2000)])
labels = pd.DataFrame({"id": range(125_000), "t": 1, "l": [f"k{i}" for i in range(25_000)] * 5})
codes = labels[:50_000].assign(id=lambda d: d.id // 5000, l=[f"k{i}" for i in range(5000)] * 10)
trial = sl.simulate_trial(12, days=1)
model = sl.VisitChain().fit(sl.Cohort(visits, "id", "t"), seed=0)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**30,) * 2)
for attempt in [
    lambda: sl.Cohort(visits[:18], "id", "t"),
    lambda: sl.Cohort(visits.join(many), "id", "t"),
    lambda: sl.Cohort.from_wide(many.assign(id=range(100)), "id"),
    lambda: sl.Dosing(trial.join(many)),
    lambda: sl.Cohort(labels, "id", "t"),
    lambda: sl.Measurements(codes.assign(v=1.5), "id", "t", "l", "v").cohort,
    lambda: sl.Events(visits.assign(t=visits.t * 1e9), "id", "t").to_intervals(width=1),
    lambda: sl.Dosing(trial.assign(ADDL=trial.EVID * 10**9, II=trial.EVID)),
    lambda: model.sample(10**9),
]:
    try:
        attempt()
    except sl.InputError as error:
        print(error)
"""


def python(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


@posix
def test_limits_are_named_under_a_memory_cap(tmp_path):
    limits = [
        "least 10",
        "500",
        "500",
        "500",
        "20,000",
        "500",
        "100,000",
        "5,000,000",
        "10,000,000",
    ]
    result = python(PAST_THE_LIMITS, tmp_path)
    assert result.returncode == 0, result.stderr
    for limit, message in zip(limits, result.stdout.splitlines(), strict=True):
        assert limit in message


def test_a_file_with_too_many_columns(tmp_path):
    (tmp_path / "a.csv").write_text(",".join(f"column{i}" for i in range(20_001)))
    with pytest.raises(sl.InputError, match="20,000 columns"):
        sl.read_table(tmp_path / "a.csv")


FULL_DISK = """
import resource, numpy as np, pandas as pd, synthlong as sl, openpyxl, pyreadstat

table = pd.DataFrame(np.random.default_rng(0).random((3000, 3)), columns=list("abc"))
for size in (2000, 2003):  # SAS transport files end at a multiple of 80 bytes
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size + 3 * (size == 2000)))
    for suffix in "csv csv.gz parquet xlsx sav zsav dta xpt".split():
        try:
            sl.write_table(table, f"out.{suffix}")
        except OSError:
            print(suffix)
"""


@posix
def test_a_full_disk_leaves_no_file(tmp_path):
    result = python(FULL_DISK, tmp_path)
    assert len(result.stdout.split()) == 16 and not list(tmp_path.iterdir()), result.stderr


@posix
@pytest.mark.parametrize("number", [2, 15], ids=["interrupt", "terminate"])
def test_a_stopped_command_leaves_no_file(clinic, tmp_path, number):
    real = sl.Cohort(clinic[["patient", "seen", "weight"]], "patient", "seen")
    sl.VisitChain().fit(real, seed=0).save(tmp_path / "model")
    # A test runner in the background passes on a deaf ear for interrupts.
    code = "import signal; signal.signal(2, signal.default_int_handler); "
    code += "from synthlong.cli import main; main()"
    command = [sys.executable, "-c", code, "sample", "model", "-n", "9000000", "-o", "a.csv"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not list(tmp_path.rglob("a.csv")):
            time.sleep(0.05)
        process.send_signal(number)
        assert "Traceback" not in process.communicate()[1] and process.returncode
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.fixture(scope="module")
def cohort(clinic):
    return sl.Cohort(clinic, "patient", "seen", discover=False)


def test_any_text_is_a_rule_or_an_input_error(cohort):
    words = """weight height bmi packs stage smoker seen born zip unused nobody `weight`
    step(weight) previous(stage) spread(bmi) blank(crp) filled(falls) step( ) ( , 'II' '2020-06-01'
    0 1 2.5 1e999 -1 True None [] () 1j + - * / ** < <= == != > >= in not and or if then fixes
    ` ' \\ \0 é __import__('os') weight.real lambda:0""".split()
    values, tests = [*words[:17], *words[21:33]], "< <= == != > >= in".split()
    rng, parsed = np.random.default_rng(0), 0

    def side():
        first, second = rng.choice(values, 2)
        return rng.choice([first, f"{first} {rng.choice(['+', '-', '*', '/', '**'])} {second}"])

    def comparison():
        return f"{side()} {rng.choice(tests)} {side()}"

    for _ in range(700):
        for text in (
            " ".join(rng.choice(words, rng.integers(1, 7))),
            comparison(),
            f"if {comparison()} then {comparison()}",
            f"no visit after {comparison()}",
        ):
            try:
                rule = parse_rule(text, cohort.schema, cohort.panel)
            except sl.InputError:
                continue
            parsed += 1
            again = parse_rule(rule_text(rule, cohort.schema), cohort.schema, cohort.panel)
            assert (breakers([rule], cohort.panel) == breakers([again], cohort.panel)).all(), text
    assert parsed > 50


def test_a_rule_means_what_pandas_computes(cohort):
    rng, table = np.random.default_rng(0), cohort.long.astype({"packs": float})
    for _ in range(100):
        a, b, c = rng.choice(["weight", "height", "bmi", "packs"], 3, replace=False)
        left = f"{rng.integers(1, 4)} * {a} {rng.choice(['+', '-'])} {b} / {rng.integers(1, 4)}"
        shift = table.eval(f"{left} - {c}").quantile(rng.random()).round(1) + 0.0123
        text = f"{left} {rng.choice(['<=', '>='])} {c} + {shift:.4f}"
        wanted = pd.Series(~table.eval(text)).groupby(cohort.panel.subject).any()
        rule = parse_rule(text, cohort.schema, cohort.panel)
        assert breakers([rule], cohort.panel).tolist() == wanted.tolist(), text
