"""Finding and parsing the statements of a model, which have no terminator.

A statement runs as far as the grammar lets it. It then ends at the latest point, a line's start
if possible, that leaves it whole and lets the next statement get past the same token.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from lark import Token, Tree, UnexpectedToken

from pslpy.errors import PSLError
from pslpy.language.grammar import load_parser
from pslpy.language.source import Source
from pslpy.language.syntax import Node
from pslpy.language.syntax_errors import explain
from pslpy.language.tokens import (
    END,
    MAX_STATEMENT_TOKENS,
    Tokens,
    in_context,
    starts_keyword_statement,
    starts_line,
)

MAX_NESTING = 50
_SPLITS_TRIED = 8  # of each sort; bounds the work for one statement
_NESTING = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


@dataclass(frozen=True)
class Unreadable:
    """A statement with a syntax error."""

    fault: PSLError
    is_rule: bool


@dataclass
class _Attempt:
    stop: int  # the first token not taken
    tree: Tree[Token] | None = None  # if the tokens taken make a whole
    expected: frozenset[str] = frozenset()
    pauses: list[int] = field(default_factory=list)  # earlier points where it might have ended
    limit: str = ""  # the limit that stopped it


def parse_statements(source: Source) -> Iterator[Node | Unreadable]:
    tokens = Tokens(source)
    start: int | None = 0
    tokens.reach(0)
    while start is not None and tokens[start].type != END:
        attempt = _attempt(tokens, start)
        cut = None if attempt.limit else _split(tokens, start, attempt)
        attempt = cut or attempt
        if cut and cut.tree:
            yield Node(cut.tree, source)
            start = cut.stop
        else:
            fault = _fault(source, tokens, start, attempt)
            yield Unreadable(fault, is_rule=not starts_keyword_statement(tokens, start))
            start = cut.stop if cut else _resume(tokens, max(attempt.stop, start + 1))


def parse_fragment(source: Source, symbol: str) -> Node:
    """Parse all of `source` as one `symbol` of the grammar."""
    tokens = Tokens(source)
    tokens.reach(0)
    attempt = _attempt(tokens, 0, symbol=symbol)
    if attempt.tree is None or tokens[attempt.stop].type != END:
        raise _fault(source, tokens, 0, attempt, symbol)
    return Node(attempt.tree, source)


def _attempt(
    tokens: Tokens, start: int, stop: int | None = None, symbol: str = "statement"
) -> _Attempt:
    """Take as many of tokens[start:stop] as the grammar allows."""
    parser = load_parser().parse_interactive("", symbol)
    attempt, depth = _Attempt(start), 0
    unlimited = tokens[start].value == "domain" and starts_keyword_statement(tokens, start)
    for at in count(start):
        tokens.reach(at)
        choices = parser.choices()
        token = in_context(tokens, at, choices)
        attempt.stop = at
        if at == stop or token.type == END or token.type not in choices:
            break
        if depth == 0 and (END in choices or "PERIOD" in choices):
            attempt.pauses.append(at)
        depth += _NESTING.get(token.value, 0)
        if depth > MAX_NESTING:
            attempt.limit = f"brackets nest deeper than the limit of {MAX_NESTING}"
            return attempt
        if at - start >= MAX_STATEMENT_TOKENS and not unlimited:
            attempt.limit = f"this is longer than the limit of {MAX_STATEMENT_TOKENS:,} tokens"
            return attempt
        try:
            parser.feed_token(token)
        except UnexpectedToken:
            break
    attempt.expected = frozenset(choices)
    try:
        attempt.tree = parser.feed_eof()
    except UnexpectedToken as error:
        attempt.expected &= error.expected
    return attempt


def _split(tokens: Tokens, start: int, attempt: _Attempt) -> _Attempt | None:
    """The statement up to where the next begins. It is whole, or lacks only its period."""
    stuck = attempt.stop
    if tokens[stuck].type == END:
        return attempt if attempt.tree else None
    points = [at for at in [*attempt.pauses, stuck] if at > start and _can_start(tokens, at)]
    at_lines = [at for at in points if starts_line(tokens, at)]
    within_lines = sorted(set(points) - set(at_lines))
    if tokens[stuck].type == "PERIOD":
        # `1: A(X) <= 0.5 B(X) .` has both a weight and a period. It is not two rules.
        within_lines = [at for at in within_lines if _follows_atom(tokens, at)]
    plain = [at for at in at_lines if _follows_atom(tokens, at)]
    choices = (plain, at_lines[::-1], within_lines[::-1])
    for at in (at for sort in choices for at in sort[:_SPLITS_TRIED]):
        if at == stuck:
            first = attempt
        elif _attempt(tokens, at, stuck + 1).stop > stuck:
            first = _attempt(tokens, start, at)
        else:
            continue
        if first.tree or (
            at in at_lines and "PERIOD" in first.expected and tokens[start].type != "WEIGHT"
        ):
            return first
    return None


def _follows_atom(tokens: list[Token], at: int) -> bool:
    """Whether only a new statement explains this token: no operator joins it to an atom before."""
    closed = tokens[at - 1].type == "CLOSE" and tokens[at - 2].type in ("NAME", "STRING")
    return closed and tokens[at].type != "MINUS"


def _can_start(tokens: list[Token], at: int) -> bool:
    if tokens[at].type == "MINUS":
        return tokens[at + 1].type == "NUMBER"
    return tokens[at].type in load_parser().parse_interactive("", "statement").choices()


def _resume(tokens: Tokens, first: int) -> int | None:
    """The next token that surely starts a statement, if it is no more than a statement away."""
    for at in range(first, first + MAX_STATEMENT_TOKENS):
        tokens.reach(at)
        if tokens[at].type in (END, "WEIGHT"):
            return at
        if starts_line(tokens, at) and (
            starts_keyword_statement(tokens, at)
            or (tokens[at - 1].type in ("PERIOD", "EXPONENT") and _can_start(tokens, at))
        ):
            return at
    return None


def _fault(
    source: Source, tokens: list[Token], start: int, attempt: _Attempt, symbol: str = "statement"
) -> PSLError:
    if attempt.limit:
        return Node(tokens[attempt.stop], source).error(attempt.limit, "split it into parts")
    return explain(source, tokens, start, attempt.stop, attempt.expected, symbol)
