import os

from pslpy.atomic import replacing


def test_only_old_drafts_of_ours_are_swept(tmp_path):
    old, young, theirs = (tmp_path / f".{name}.part" for name in ("a" * 16, "b" * 16, "notes"))
    for path in (old, young, theirs):
        path.write_text("x")
    for path in (old, theirs):
        os.utime(path, (0, 0))
    with replacing([tmp_path / "out"]) as (draft,):
        draft.write_text("y")
    assert set(tmp_path.iterdir()) == {young, theirs, tmp_path / "out"}
