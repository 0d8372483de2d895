"""Input at a limit of docs/limits.md works, and input past it is refused by that limit."""

import zipfile
from functools import partial

import pytest

import pslpy
from pslpy.language import tokens
from tests.bench import limits
from tests.bench.limits import MIB, written

AT_MOST = [
    (limits.nested, 50, "deeper than the limit of 50"),
    (limits.long_rule, 256, "limit of 256 atoms"),
    (limits.many_tokens, 10_000, "limit of 10,000 tokens"),
    (limits.wide, 256, "limit of 256 arguments"),
    (limits.long_name, 200, "limit of 200 characters"),
]
PAST = [
    (partial(limits.large_model, 5 * MIB), "limit of 4 MiB"),
    (partial(limits.large_config, 5 * MIB, "yaml"), "limit of 4 MiB"),
    (partial(limits.domain, 10**6 + 1), "limit of 1,000,000 values"),
    (partial(limits.nested_config, 10**5), "nested too deeply"),
    (partial(limits.nested_config, 10**3, "yaml"), "deeper than the limit of 50"),
    (partial(limits.aliases, 60), "aliases make it larger"),
    (lambda: {"model.yaml": "rules: &self [*self]"}, "aliases make it larger"),
    (partial(limits.tables, 800, stated=9 * 2**30), "limit of 8 GiB"),
    (partial(limits.tables, 8 * MIB, stated=1000), "damaged"),
    (partial(limits.tables, 800, zipfile.ZIP_BZIP2), "damaged"),
    (partial(limits.product, 3), "too large to ground|substitutions"),
    (partial(limits.wide, 3, rows=100_000), "1,000,000,000,000,000|too large|too many"),
]


@pytest.mark.filterwarnings("ignore::pslpy.errors.PSLWarning")
@pytest.mark.parametrize(("make", "most", "message"), AT_MOST, ids=[case[2] for case in AT_MOST])
def test_a_limit_can_be_reached_and_not_passed(make, most, message, tmp_path):
    result = pslpy.load(written(tmp_path, make(most))).infer(output=tmp_path / "out")
    assert result.status == "solved"
    with pytest.raises(pslpy.PSLError, match=message):
        pslpy.load(written(tmp_path, make(most + 1)))


@pytest.mark.parametrize(("make", "message"), PAST, ids=[case[1] for case in PAST])
def test_what_is_past_a_limit_is_refused(make, message, tmp_path):
    with pytest.raises(pslpy.PSLError, match=message):
        pslpy.load(written(tmp_path, make())).infer()


def test_a_large_json_file_is_not_read(tmp_path):
    with (tmp_path / "model.json").open("wb") as file:
        file.truncate(256 * MIB + 1)
    with pytest.raises(pslpy.PSLError, match="limit of 256 MiB"):
        pslpy.load(tmp_path / "model.json")


def test_tables_that_would_not_fit_are_not_unpacked(tmp_path, monkeypatch):
    path = written(tmp_path, limits.tables(MIB))
    assert pslpy.load(path).rules
    monkeypatch.setattr("pslpy.learning.tables.available_memory", lambda: MIB)
    with pytest.raises(pslpy.PSLError, match="GB of memory"):
        pslpy.load(path)


@pytest.mark.parametrize("filling", ["(", ":", "T(X) & ", ";"])
def test_reading_stops_soon_after_a_limit(filling, monkeypatch):
    cut = []
    monkeypatch.setattr(tokens.Tokens, "append", lambda own, t: cut.append(list.append(own, t)))
    with pytest.raises(pslpy.PSLError):
        pslpy.parse("1: " + filling * (4 * MIB // len(filling) - 3))
    assert len(cut) < 4 * tokens.MAX_STATEMENT_TOKENS


@pytest.mark.parametrize("ending", ["json", "yaml"])
def test_a_key_given_twice_is_not_dropped_in_silence(ending, tmp_path):
    text = '{"predicates": {"A/1": {}}, "rules": ["1: !A(X)"], "rules": ["2: !A(X)"]}'
    with pytest.warns(pslpy.PSLWarning, match="given twice.*'rules'"):
        assert pslpy.load(written(tmp_path, {f"model.{ending}": text})).weights == [2]
