"""Model text, and positions in it that errors can point at."""

from dataclasses import dataclass

from pslpy.errors import PSLError

_EXCERPT_REACH = 100


@dataclass(frozen=True)
class Source:
    name: str
    text: str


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
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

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
