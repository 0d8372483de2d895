"""Tiny models with Java PSL's answers: a config, and the values or the refusal expected of it."""

import json
from pathlib import Path

import pytest

from pslpy.cli.main import main

CASES = sorted(Path(__file__).with_name("conformance").glob("*.json"))


@pytest.mark.parametrize("store", ["default", "duckdb", "postgres"])
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case(path, store, tmp_path, request):
    options = ["--store", "duckdb:///:memory:"] if store == "duckdb" else []
    if store == "postgres":
        options = ["--store", request.getfixturevalue("postgres_server").url]
    case = json.loads(path.read_text())
    (tmp_path / "config.json").write_text(json.dumps(case["config"]))
    code = main(["infer", str(tmp_path / "config.json"), "-o", str(tmp_path / "out"), *options])
    if "error" in case["expect"]:
        assert code == 2
        assert not (tmp_path / "out").exists()
        return
    assert code == 0
    values = {}
    for file in (tmp_path / "out").iterdir():
        for *arguments, value in (line.split("\t") for line in file.read_text().splitlines()):
            values[f"{file.stem}({','.join(arguments)})"] = float(value)
    assert values == pytest.approx(case["expect"]["values"], abs=case["expect"]["tolerance"])
