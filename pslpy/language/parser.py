"""The small pieces of the language that users also write outside a model."""

import re
from collections.abc import Mapping

from pslpy.language.kinds import canonical
from pslpy.language.model import Mode, Predicate
from pslpy.language.scope import find_predicate
from pslpy.language.source import Source, Span
from pslpy.language.statements import parse_fragment
from pslpy.language.syntax import read_mode, unquote
from pslpy.spelling import counted

_ATOM = r"(?s)\s*(\w+)\s*\((.*)\)\s*"
_ARGUMENT = r"""(?sx) \s*+ (?: ( '(?:[^'\\]|\\.)*+' | "(?:[^"\\]|\\.)*+" ) \s*+
                             | ( [^,'"()] [^,()]*+ ) ) (,|\Z)"""


def parse_mode(text: str, name: str = "method") -> Mode:
    """Read `admm(tolerance=1e-6)`. Errors give `name` as its place."""
    return read_mode(parse_fragment(Source(name, text), "mode"))


def parse_ground_atom(
    text: str, predicates: Mapping[str, Predicate]
) -> tuple[str, tuple[str, ...]]:
    """The predicate's key and the constants of `Trusts(ann, 'Lee, Bo')`; no word is a variable."""
    source = Source("atom", text)
    atom = re.fullmatch(_ATOM, text)
    if not atom:
        raise Span(source, 0, len(text)).error("this is not an atom", "write Trusts(ann, bob)")
    constants: list[tuple[str, Span]] = []
    (at, end), more = atom.span(2), True
    while more:
        found = re.compile(_ARGUMENT).match(text, at, end)
        if not found:
            raise Span(source, at, end).error(
                "expected a constant", "quote one that is empty or has a comma or parenthesis"
            )
        start = found.start(1 if found[1] else 2)
        span = Span(source, start, start + len(found[1] or found[2].rstrip()))
        constants.append((unquote(span) if found[1] else span.text, span))
        at, more = found.end(), bool(found[3])
    name = Span(source, *atom.span(1))
    if len(constants) > (known := find_predicate(predicates, name)).arity:
        cause = f"{known.name} takes {counted(known.arity, 'argument')}, not {len(constants)}"
        raise name.error(cause, "put a constant that holds a comma in quotes")
    predicate = find_predicate(predicates, name, len(constants))
    return predicate.key, tuple(
        canonical(constant, argument.kind, span)
        for (constant, span), argument in zip(constants, predicate.arguments, strict=True)
    )
