"""The notebooks run, and the code keeps its architecture."""

import ast
import re
import subprocess
import sys
import sysconfig
from collections import Counter
from graphlib import TopologicalSorter
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import synthlong
from synthlong.kinds.data import Data, Shape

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
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text("utf-8"))
    for path in (ROOT / "synthlong").rglob("[!_]*.py")
}


def test_notebooks_run():
    command = [Path(sysconfig.get_path("scripts"), "nbdev-test"), "--n-workers", "2"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]


def imports(module):
    """The package's modules that it imports, also inside functions and for type checking."""
    found = set()
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.ImportFrom):
            name = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            found |= {name, *(f"{name}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
    return found & MODULES.keys()


def test_no_layer_imports_a_later_one():
    layer = {module: LAYERS.index(module.split(".")[1]) for module in MODULES}
    assert [(a, b) for a in MODULES for b in imports(a) if layer[b] > layer[a]] == []


def test_there_is_no_import_circle():
    order = TopologicalSorter({module: imports(module) for module in MODULES}).static_order()
    assert len(list(order)) == len(MODULES)


def test_nothing_outside_kinds_asks_which_kind_it_has():
    def below(cls):
        return {name for own in cls.__subclasses__() for name in (own.__name__, *below(own))}

    inside = [module for module in MODULES if module.startswith("synthlong.kinds.")]
    for module in inside:
        import_module(module)
    kinds = below(Data) | below(Shape)
    assert {"Cohort", "Events", "Measurements", "Dosing", "DosingShape"} <= kinds
    asked = []
    for module in MODULES.keys() - inside:
        for node in ast.walk(MODULES[module]):
            match node:
                case ast.Call(ast.Name("isinstance" | "issubclass"), [_, cls]) | ast.MatchClass(
                    cls
                ):
                    if kinds & set(re.findall(r"\w+", ast.unparse(cls))):
                        asked.append((module, node.lineno))
    assert asked == []


def test_no_two_classes_share_a_name():
    nodes = [node for tree in MODULES.values() for node in tree.body]
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
    names = Counter(node.name for node in classes)
    saved = Counter(re.findall(r"@saved\('(\w+)'", "".join(map(ast.unparse, classes))))
    assert [name for count in (names, saved) for name in count if count[name] > 1] == []


def test_notebooks_have_their_own_numbers_and_their_links_lead_somewhere():
    notebooks = list((ROOT / "nbs").rglob("*.ipynb"))
    numbers = Counter((path.parent, path.name[:2]) for path in notebooks)
    assert [number for number in numbers if numbers[number] > 1] == []
    links = [
        (ROOT if link.startswith("nbs/") else path.parent) / link
        for path in notebooks
        for link in re.findall(r"\]\(([\w./]+\.ipynb)", path.read_text("utf-8"))
    ]
    assert links and [link for link in links if not link.exists()] == []


def test_the_reference_page_has_every_public_name():
    page = (ROOT / "nbs" / "reference.ipynb").read_text("utf-8")
    assert [name for name in synthlong.__all__ if f"`{name}`" not in page] == []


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
