"""Cutting model text into tokens, and recognising weights and keywords among them."""

from collections.abc import Container, Iterator

from lark import Token

from pslpy.language.grammar import load_parser
from pslpy.language.source import Source, check_size

END = "$END"
MAX_STATEMENT_TOKENS = 10_000
STATEMENT_KEYWORDS = {
    "observed": "ROLE",
    "target": "ROLE",
    "latent": "ROLE",
    "domain": "DOMAIN",
    "infer": "METHOD",
    "learn": "METHOD",
    "acquire": "METHOD",
    "evaluate": "EVALUATE",
    "weights": "WEIGHTS",
    "structure": "STRUCTURE",
}
_AMOUNTS = ("NUMBER", "MINUS", "NAME")  # a word is no amount, but was meant as one
_KEYWORDS = STATEMENT_KEYWORDS | {"one": "ONE", "where": "WHERE", "cost": "COST", "per": "PER"}


class Tokens(list[Token]):
    """Cut only as far as they are read, so that a fault early in a large text costs little."""

    def __init__(self, source: Source) -> None:
        check_size(source.name, len(source.text))
        self._rest = _lexed(source.text)

    def reach(self, at: int) -> None:
        """Settle the tokens up to `at`. The colon that makes a weight can be a statement away."""
        while len(self) <= at + MAX_STATEMENT_TOKENS:
            if (token := next(self._rest, None)) is None:
                return
            if token.type == "COLON":
                _mark_weight(self)
            self.append(token)


def tokenize(source: Source) -> list[Token]:
    """The tokens of `source`, and then one of type END."""
    tokens = Tokens(source)
    tokens.reach(len(source.text))
    return tokens


def _lexed(text: str) -> Iterator[Token]:
    end = 0
    for token in load_parser().parse_interactive(text, "statement").lexer_thread.lex(None):
        end = token.end_pos
        yield token
    yield Token(END, "", start_pos=end, end_pos=end)


def in_context(tokens: list[Token], at: int, expected: Container[str]) -> Token:
    """The token at `at`, made a keyword if it stands where one can."""
    token = tokens[at]
    keyword = _KEYWORDS.get(token.value) if token.type == "NAME" else None
    if keyword is None or keyword not in expected:
        return token
    if keyword == "COST":
        return token.update(type=keyword) if tokens[at + 1].type in _AMOUNTS else token
    # No rule has two words in a row, so `target(X)` and `target != Y` stay what they were.
    if keyword == "WHERE" or tokens[at + 1].type in ("NAME", "STRING"):
        return token.update(type=keyword)
    return token


def starts_line(tokens: list[Token], at: int) -> bool:
    return at == 0 or tokens[at].line != tokens[at - 1].end_line


def starts_keyword_statement(tokens: list[Token], at: int) -> bool:
    return in_context(tokens, at, STATEMENT_KEYWORDS.values()).type != tokens[at].type


def _mark_weight(tokens: list[Token]) -> None:
    """If the tokens before a colon end in `-? NUMBER (fixed | per(...))*`, mark them as such."""
    at, modifiers = len(tokens) - 1, []
    while at > 0 and tokens[at].type != "NUMBER":
        if tokens[at].type == "CLOSE":
            at -= 1
            while at > 0 and tokens[at].type not in ("OPEN", "CLOSE", "COLON"):
                at -= 1
            at -= 1
            if at < 0 or tokens[at].value != "per":
                return
        elif tokens[at].value != "fixed":
            return
        modifiers.append(tokens[at])
        at -= 1
    if at < 0 or tokens[at].type != "NUMBER":
        return
    for modifier in modifiers:
        modifier.type = modifier.value.upper()
    weight = tokens[at]
    weight.type = "WEIGHT"
    if at > 0 and tokens[at - 1].type == "MINUS":
        sign = tokens.pop(at - 1)
        weight.value, weight.start_pos, weight.line = f"-{weight}", sign.start_pos, sign.line
