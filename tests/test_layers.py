"""Imports point one way, down the pipeline, and the command line starts light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "pslpy"
LAYERS = ["native", "language", "data", "grounding", "inference", "learning", "acquisition"]
LAYERS += ["reporting", "cluster", "api", "cli"]


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("pslpy."))


def test_every_package_has_its_place():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_no_import_points_up(layer):
    later = set(LAYERS[LAYERS.index(layer) + 1 :])
    files = (PACKAGE / layer).rglob("*.py")
    assert {file.name: up for file in files if (up := later & set(imported_packages(file)))} == {}


def modules_after(*arguments):
    script = (
        "import sys; from pslpy.cli.main import main\n"
        "try: main(sys.argv[1:])\n"
        "finally: print(*{name.partition('.')[0] for name in sys.modules})"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_help_imports_no_library():
    assert not modules_after("--help") & {"numpy", "duckdb", "lark", "sqlalchemy"}


def test_infer_imports_no_slow_library(tmp_path):
    arguments = "infer", PACKAGE.parent / "models/karate/karate.psl", "-o", tmp_path
    modules_after(*arguments)  # may compile
    assert not modules_after(*arguments) & {"numba", "pandas", "scipy", "networkx", "pyarrow"}
