"""The notebooks run, and imports follow the layers."""

import ast
import subprocess
import sysconfig
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = [
    "data",
    "stats",
    "pk",
    "plots",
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
