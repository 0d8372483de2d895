"""A file's bytes as DuckDB can read them: unpacked, in UTF-8, and with one kind of line end."""

import codecs
import gzip
import re
import tempfile
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from pslpy.data.dialect import line_at
from pslpy.data.staging import unreadable
from pslpy.data.store import literal
from pslpy.errors import PSLError
from pslpy.room import scratch_folder

_PIECE = 1 << 18  # bytes; what is made of so few stays in the cache
_AS_TAB_OR_BREAK = bytes.maketrans(b" \r", b"\t\n")
_LARGEST_UNZIPPED = 4 * 1024**3


def read_text(path: Path, *, trimmed: bool) -> tuple[bytes, bool]:
    """The text as DuckDB can read it, and whether that differs from the file."""
    zipped = path.suffix.lower() == ".gz"
    try:
        data = _unzip(path) if zipped else path.read_bytes()
        _check_utf8(data)
    except (OSError, EOFError, zlib.error, ValueError) as error:
        if not isinstance(error, UnicodeDecodeError):
            raise unreadable(str(path), error) from None
        raise PSLError(
            "this is not UTF-8 text",
            place=f"{path}:{line_at(error.object, error.start)}",
            fix='save the file as UTF-8 ("CSV UTF-8" in a spreadsheet)',
        ) from None
    if trimmed and _has_loose_ends(data):
        return b"\n".join(map(bytes.strip, data.splitlines())), True
    if b"\r" in data and not data.count(b"\r") == data.count(b"\r\n") == data.count(b"\n"):
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n"), True
    return data, zipped or not path.is_file()


def _check_utf8(data: bytes) -> None:
    pieces = (data[at : at + _PIECE] for at in range(0, len(data), _PIECE))
    try:
        deque(() if data.isascii() else codecs.iterdecode(pieces, "utf-8"), maxlen=0)
    except UnicodeDecodeError:
        data.decode()  # the same error, with its place in the whole


def _unzip(path: Path) -> bytes:
    with gzip.open(path) as stream:
        pieces = list(islice(iter(partial(stream.read, 1 << 20), b""), _LARGEST_UNZIPPED >> 20))
        if stream.read(1):
            raise PSLError("it unpacks to more than 4 GiB", place=str(path), fix="unpack it first")
    return b"".join(pieces)


def _has_loose_ends(data: bytes) -> bool:
    """Whether any line starts or ends with a space or a tab."""
    if {data[:1], data[-1:]} & {b" ", b"\t"}:
        return True
    return any(_has_loose_pair(data[at : at + _PIECE + 1]) for at in range(0, len(data), _PIECE))


def _has_loose_pair(data: bytes) -> bool:
    # With spaces as tabs and every line break as one mark, a loose end is one of two byte pairs.
    marks = data.translate(_AS_TAB_OR_BREAK) if b" " in data or b"\r" in data else data
    pairs = (np.frombuffer(marks, "<u2", (len(marks) - i) // 2, i) for i in (0, 1))
    return any((found == 0x0A09).any() or (found == 0x090A).any() for found in pairs)


@contextmanager
def scannable(path: Path, data: bytes | None) -> Iterator[str]:
    """SQL for a path at which DuckDB finds this file, or `data` in its stead."""
    name = path.absolute().as_posix()
    # DuckDB takes some names for patterns, and cannot spell others.
    if data is None and not re.search(r"[*?\[\\\ud800-\udfff]", name):
        yield literal(name)
        return
    try:
        with tempfile.TemporaryDirectory(prefix="pslpy-", dir=scratch_folder()) as folder:
            copy = Path(folder, "table")
            copy.write_bytes(path.read_bytes() if data is None else data)
            yield literal(copy.as_posix())
    except OSError as error:
        raise unreadable(str(path), error) from None
