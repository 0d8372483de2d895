"""Learned models on disk."""

import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import pslpy
from pslpy.learning.tables import packed, read_tables
from tests.learning.lessons import SHOP, TAGS, shop, tags

FORMAT_1 = Path(__file__).parent / "format1"


@pytest.fixture
def saved(tmp_path):
    pslpy.parse(TAGS).learn(tags()).save(tmp_path / "it's learned.psl")
    return tmp_path / "it's learned.psl"


def tables_beside(path):
    (tables,) = path.parent.glob("*.npz")
    return tables


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_only_the_weights_change(end, tmp_path):
    text = (SHOP + "2.50 fixed: /* 1: */ Buy(P) = 0.5 ^2\nBuy(P) <= 0.9 .").replace("\n", end)
    learned = pslpy.parse(text).learn(shop())
    learned.save(tmp_path / "a.psl")
    written = (tmp_path / "a.psl").read_bytes().decode()
    assert written != text
    assert re.sub(r"(?m)^[\d.e+-]+:", "1:", written) == text
    assert pslpy.load(tmp_path / "a.psl").weights == learned.weights
    assert [path.name for path in tmp_path.iterdir()] == ["a.psl"]


def test_a_moved_model_predicts_exactly_the_same(saved, tmp_path_factory):
    learned = pslpy.parse(TAGS).learn(tags())
    loaded = pslpy.load(
        shutil.move(saved.parent, tmp_path_factory.mktemp("moved")) / Path(saved.name)
    )
    data = {"Tag": [("q", "other"), *tags()["Tag"][::-1]]}
    assert loaded.table(0).equals(learned.table(0))
    assert loaded.infer(data)["Kind"].equals(learned.infer(data)["Kind"])


def test_format_1_still_loads():
    model = pslpy.load(FORMAT_1 / "tags.psl")
    assert model.table(0).to_numpy().tolist() == [["007", "x", 3.0], ["é", "y", 0.5]]
    result = model.infer({"Tag": [("item", "007")]})
    # 3 (1 - x)^2 + 1 (1 - y)^2 + 1 (x^2 + y^2), with y = 1 - x, is least at x = 2/3.
    assert result["Kind"].value.tolist() == pytest.approx([2 / 3, 1 / 3], abs=1e-4)


def test_saving_again_replaces_the_tables_unless_a_copy_needs_them(saved):
    first = saved.read_bytes()
    pslpy.load(saved).save(saved)
    assert saved.read_bytes() == first
    pslpy.load(saved).learn(tags(("a", "b"))).save(saved)
    assert saved.read_text().count("weights '") == 1
    assert tables_beside(saved).name in saved.read_text()
    copy = Path(shutil.copy(saved, saved.with_name("copy.psl")))
    pslpy.parse(TAGS).learn(tags(("c", "d"))).save(saved)
    assert "a" in set(pslpy.load(copy).table(0).W)
    assert set(pslpy.load(saved).table(0).W) == {"c", "d"}


@pytest.mark.parametrize("failing", [".npz", ".psl"])
def test_a_save_that_fails_half_way_leaves_the_earlier_model(saved, failing, monkeypatch):
    before, replace = pslpy.load(saved).table(0), Path.replace

    def fragile(draft, path):
        if path.suffix == failing:
            raise OSError("no space left")
        replace(draft, path)

    monkeypatch.setattr(Path, "replace", fragile)
    with pytest.raises(pslpy.PSLError, match="no space left"):
        pslpy.parse(TAGS).learn(tags(("a", "b"))).save(saved)
    assert pslpy.load(saved).table(0).equals(before)


def test_tables_follow_their_rule_through_harmless_edits(saved):
    before, text = pslpy.load(saved).table(0), saved.read_text()
    edited = "0.5: Tag(I, 'red') -> Kind(I, 'c0')\n2 fixed per(W,C):  # frozen\n  Tag(I,W)"
    saved.write_text(text.replace("1 per(W, C): Tag(I, W)", edited))
    assert pslpy.load(saved).table(1).equals(before)
    saved.write_text(text.replace("per(W, C)", "per(C, W)"))
    with pytest.raises(pslpy.PSLError, match=r"learned for a rule .* per\(W, C\)"):
        pslpy.load(saved)


def altered(path, **arrays):
    with np.load(path) as file:
        content = dict(file) | arrays
    np.savez(stream := io.BytesIO(), **content)
    return stream.getvalue()


def newer(path):
    return altered(path, manifest=np.frombuffer(json.dumps({"format": 2}).encode(), np.uint8))


def flipped(path):
    content = bytearray(path.read_bytes())
    content[100] ^= 255
    return content


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: b"", "damaged"),
        (lambda path: path.read_bytes()[:-30], "damaged"),
        (flipped, "damaged"),
        (lambda path: altered(path, code=np.array([print], object)), "damaged"),
        (lambda path: altered(path, numbers=np.array([np.nan])), "damaged"),
        (newer, "format 2.*\n.*upgrade"),
    ],
)
def test_spoilt_tables_are_refused(saved, spoil, message):
    tables_beside(saved).write_bytes(spoil(tables_beside(saved)))
    with pytest.raises(pslpy.PSLError, match=message):
        pslpy.load(saved)


def test_missing_tables_are_named(saved):
    (tables := tables_beside(saved)).unlink()
    with pytest.raises(pslpy.PSLError, match=f"{tables.name}: .*missing"):
        pslpy.load(saved)


def test_the_file_holds_any_named_arrays(tmp_path):
    tables = {"a.text": np.array([["", "\0 "], ["\n", "007"]], object), "b": -np.eye(2, dtype="f4")}
    (tmp_path / "t.npz").write_bytes(packed(tables, []))
    read = read_tables(tmp_path / "t.npz", [])
    assert {name: (a.dtype, a.tolist()) for name, a in read.items()} == {
        name: (a.dtype, a.tolist()) for name, a in tables.items()
    }


@pytest.mark.parametrize("name", [".", "config.json", "file/learned.psl"])
def test_a_bad_destination_is_refused_before_the_data_are_read(name, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(pslpy.PSLError, match=r"cannot write|config"):
        pslpy.parse(SHOP).learn({"Unknown": []}, output=tmp_path / name)
