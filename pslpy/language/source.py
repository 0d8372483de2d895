"""Model text, and positions in it that errors can point at."""

import os
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

from pslpy.errors import PSLError

MAX_MODEL_BYTES = 4 * 2**20
_EXCERPT_REACH = 100


@dataclass(frozen=True)
class Source:
    name: str
    text: str

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]


@dataclass(frozen=True)
class Span:
    source: Source
    start: int
    end: int

    def __repr__(self) -> str:
        return f"Span({self.place})"

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return bisect_right(self.source.line_starts, self.start)

    @property
    def column(self) -> int:
        return self.start - self.source.line_starts[self.line - 1] + 1

    @property
    def place(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def error(self, cause: str, fix: str = "") -> PSLError:
        """An error that shows this span's first line, with carets under the span."""
        text = self.source.text
        before = text[self.start - min(self.column - 1, _EXCERPT_REACH) : self.start]
        after = text[self.start : self.start + _EXCERPT_REACH].split("\n")[0].rstrip()
        carets = "^" * max(1, min(self.end - self.start, len(after)))
        shown = (before + after).replace("\t", " ")
        excerpt = f"    {shown}\n    {' ' * len(before)}{carets}"
        return PSLError(cause, place=self.place, excerpt=excerpt, fix=fix)


def read_source(path: str | os.PathLike[str]) -> Source:
    """Read a model file, keeping its line ends."""
    name = os.fspath(path)
    try:
        with open(name, "rb") as file:
            content = file.read(MAX_MODEL_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise PSLError(f"cannot read the model: {cause}", place=name) from error
    check_size(name, len(content))
    try:
        return Source(name, content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise PSLError(
            "the model is not UTF-8 text", place=f"{name}:{line}", fix="save it as UTF-8"
        ) from error


def check_size(name: str, size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise PSLError(
            f"the model is larger than the limit of {MAX_MODEL_BYTES // 2**20} MiB",
            place=name,
            fix="put facts in data files, and write a family of rules as one rule with per(...)",
        )
