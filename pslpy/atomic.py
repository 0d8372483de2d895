"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pslpy.errors import PSLError


@contextmanager
def replacing(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Give a scratch path for each of `paths`, and move them all into place if nothing fails."""
    drafts = [path.with_name(f".{os.urandom(8).hex()}.part") for path in paths]
    try:
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir():
                raise PSLError(f"cannot write {path}: it is a folder")
        yield drafts
        for draft, path in zip(drafts, paths, strict=True):
            draft.replace(path)
    except OSError as error:
        raise PSLError(f"cannot write {paths[0]}: {error.strerror or error}") from error
    finally:
        for draft in drafts:
            if os.path.exists(draft):
                draft.unlink()
