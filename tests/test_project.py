"""The notebooks run, and imports follow the layers."""

import ast
import subprocess
import sys
import sysconfig
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = [
    "errors",
    "panel",
    "files",
    "saving",
    "columns",
    "stats",
    "plots",
    "rules",
    "kinds",
    "pk",
    "datasets",
    "generators",
    "analysis",
    "evaluation",
    "release",
    "options",
    "cli",
]


def test_notebooks_run():
    command = [Path(sysconfig.get_path("scripts"), "nbdev-test"), "--n-workers", "2"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]


def test_no_layer_imports_a_later_one():
    wrong = []
    for path in (ROOT / "synthlong").rglob("[!_]*.py"):
        parts = path.relative_to(ROOT).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                module = resolve_name(
                    "." * node.level + (node.module or ""), ".".join(parts[:-1])
                ).split(".")
                if (
                    module[0] == "synthlong"
                    and module[1:]
                    and LAYERS.index(module[1]) > LAYERS.index(parts[1])
                ):
                    wrong.append((parts, module))
    assert wrong == []


WITHOUT_PYTORCH = """
import sys
from importlib.machinery import PathFinder

find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name == "torch" else find(name, *rest)

import synthlong as sl
from synthlong.cli import main

real = sl.Cohort(sl.simulate_nutrition(40).table[["pers_ID", "visit", "bmi"]], "pers_ID", "visit")
assert len(sl.VisitChain().fit(real).sample(5)) == 5
assert len(sl.load("tests/models/healthgan-format-2.synthlong").sample(5)) == 5
saved = sl.load("tests/models/vambn-format-1.synthlong")
for work in (lambda: sl.Vambn().fit(real), lambda: sl.HealthGan().fit(real), saved.sample):
    try:
        work()
    except sl.InputError as error:
        print(error)
sys.argv[1:] = "synthesize absent.csv --id a --time b -o out.csv --method vambn".split()
main()
"""


def test_without_pytorch_only_the_networks_stop_and_say_what_to_install():
    command = [sys.executable, "-c", WITHOUT_PYTORCH]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.stdout.count('pip install ".[neural]"') == 3, result.stderr
    assert result.returncode == 1 and 'pip install ".[neural]"' in result.stderr
