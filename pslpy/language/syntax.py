"""Parsed text before it has a meaning: Lark's trees with their spans, and their simple values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from lark import Token, Tree

from pslpy.errors import PSLError
from pslpy.language.model import Mode, Setting
from pslpy.language.source import Source, Span

MAX_NUMBER = 1e50  # so that a weight times a squared coefficient cannot overflow
_ESCAPES = {"\\": "\\", "'": "'", '"': '"', "t": "\t", "n": "\n", "r": "\r"}


@dataclass(frozen=True)
class Node:
    item: Tree[Token] | Token
    source: Source

    @property
    def kind(self) -> str:
        """Its name in the grammar."""
        return self.item.type if isinstance(self.item, Token) else str(self.item.data)

    @property
    def children(self) -> list["Node"]:
        items = () if isinstance(self.item, Token) else self.item.children
        return [Node(item, self.source) for item in items]

    @property
    def text(self) -> str:
        """Its tokens, without the space and comments between them."""
        if isinstance(self.item, Token):
            return self.item.value
        return "".join(child.text for child in self.children)

    @property
    def span(self) -> Span:
        first = last = self.item
        while isinstance(first, Tree):
            first = first.children[0]
        while isinstance(last, Tree):
            last = last.children[-1]
        return Span(self.source, first.start_pos or 0, last.end_pos or 0)

    def all(self, *kinds: str) -> list["Node"]:
        return [child for child in self.children if child.kind in kinds]

    def within(self, *kinds: str) -> Iterator["Node"]:
        """Its parts of these kinds, at any depth, in the order written."""
        trees = () if isinstance(self.item, Token) else self.item.iter_subtrees_topdown()
        return (Node(tree, self.source) for tree in trees if tree.data in kinds)

    def first(self, kind: str) -> "Node | None":
        return next(iter(self.all(kind)), None)

    def error(self, cause: str, fix: str = "") -> PSLError:
        return self.span.error(cause, fix)


def ungrouped(node: Node) -> Node:
    while node.kind == "group":
        node = node.children[1]
    return node


def refuse_repeats(nodes: list[Node], what: str) -> None:
    seen = set()
    for node in nodes:
        if node.text in seen:
            raise node.error(f"the {what} {node.text} is given twice", "keep one")
        seen.add(node.text)


def unquote(span: Span) -> str:
    """The text of a quoted constant."""

    def unescape(found: re.Match[str]) -> str:
        if found[1] not in _ESCAPES:
            start = span.start + 1 + found.start()
            raise Span(span.source, start, start + 2).error(
                "unknown escape in a constant",
                r"write \\ for a backslash; the other escapes are \' \" \t \n \r",
            )
        return _ESCAPES[found[1]]

    return re.sub(r"(?s)\\(.)", unescape, span.text[1:-1])


def read_text(node: Node) -> str:
    return unquote(node.span) if node.kind == "STRING" else node.text


def read_number(node: Node) -> float:
    """A weight or a coefficient."""
    if "+" in node.text:
        raise node.error("a number's exponent has no plus", f"write {node.text.replace('+', '')}")
    return bounded(float(node.text), node.span)


def bounded(number: float, span: Span) -> float:
    if not abs(number) <= MAX_NUMBER:
        raise span.error("this number is too large", "keep numbers below 1e50")
    return number


def is_whole(text: str) -> bool:
    return text.removeprefix("-").isdigit()


def read_mode(node: Node) -> Mode:
    name, options = node.children[0], node.all("option")
    refuse_repeats([option.children[0] for option in options], "option")
    by_name = {option.children[0].text: option for option in options}
    return Mode(
        name.text,
        {key: _read_setting(option.children[2]) for key, option in by_name.items()},
        node.span,
        {key: option.span for key, option in by_name.items()},
    )


def _read_setting(node: Node) -> Setting:
    if node.kind == "signed":
        number = bounded(float(node.text), node.span)
        # Decimal digits beyond 4300 are too many for int(), and only zeros can pad so far.
        return int(re.sub(r"^(-?)0+\B", r"\1", node.text)) if is_whole(node.text) else number
    if node.kind == "NAME" and node.text.lower() in ("true", "false"):
        return node.text.lower() == "true"
    return read_text(node)
