"""Files that appear whole or not at all."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pslpy.errors import PSLError

_ABANDONED_SECONDS = 24 * 3600


@contextmanager
def replacing(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Give a scratch path for each of `paths`, and move them all into place if nothing fails."""
    drafts = [path.with_name(f".{os.urandom(8).hex()}.part") for path in paths]
    try:
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir():
                raise PSLError(f"cannot write {path}: it is a folder")
        for folder in {path.parent for path in paths}:
            _remove_abandoned(folder)
        yield drafts
        for draft, path in zip(drafts, paths, strict=True):
            draft.replace(path)
    except OSError as error:
        raise PSLError(f"cannot write {paths[0]}: {error.strerror or error}") from error
    finally:
        for draft in drafts:
            if os.path.exists(draft):
                draft.unlink()


def _remove_abandoned(folder: Path) -> None:
    """Drafts that a killed run left behind. A younger one may belong to a run that is writing."""
    for draft in folder.glob(f".{'[0-9a-f]' * 16}.part"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                draft.unlink()
