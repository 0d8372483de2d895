"""What to tell the user about a token that the grammar does not allow."""

from collections.abc import Collection

from lark import Token

from pslpy.errors import PSLError, suggest
from pslpy.language.source import Source, Span
from pslpy.language.syntax import Node
from pslpy.language.tokens import END, STATEMENT_KEYWORDS, starts_keyword_statement, starts_line

_FORMS = {
    "ROLE": "a declaration looks like `target Trusts(A: Person, B: Person) where Knows(A, B)`",
    "DOMAIN": "a domain looks like `domain Group = 1..5` or `domain Colour = {red, 'sky blue'}`",
    "METHOD": "a method looks like `admm` or `admm(tolerance=1e-6)`",
    "STRUCTURE": "a structure looks like `structure Same: partition`",
    "EVALUATE": "an evaluation looks like `evaluate Trusts: auroc, f1(threshold=0.4)`",
    "WEIGHTS": "write `weights 'file.npz'`",
}
_RELATIONS = ("AT_MOST", "AT_LEAST", "EQUALS")
_ARROWS = ("IMPLIES", "IMPLIED_BY")
_TERMS = ("NAME", "STRING")
_COMPARISONS = ("SAME", "DIFFERENT", "MINUS", "BEFORE")
_WORDS = {"and": "&", "or": "|", "not": "!", "implies": "->"}
_Advice = tuple[Token, str, str]  # where, the cause, the fix


def explain(
    source: Source,
    tokens: list[Token],
    start: int,
    stuck: int,
    expected: Collection[str],
    symbol: str,
) -> PSLError:
    """The error for the `symbol` that begins at token `start` and cannot take token `stuck`."""
    token = tokens[stuck]
    cause = "unexpected end of the text" if token.type == END else f"unexpected `{token[:40]}`"
    if advice := _bad_text(tokens[start : stuck + 1]):
        token, cause, fix = advice
    elif symbol == "mode":
        fix = _FORMS["METHOD"]
    elif starts_keyword_statement(tokens, start):
        fix = _FORMS[STATEMENT_KEYWORDS[tokens[start].value]]
    elif _lacks_weight_and_period(tokens, start, stuck, expected):
        fix = "put a weight such as `1:` before it, or end it with `.` to make it hard"
        if tokens[start].type == "NUMBER" and any(t.type in _ARROWS for t in tokens[start:stuck]):
            fix = f"put a colon after the weight {tokens[start]}"
        elif not starts_line(tokens, start):
            fix = "if it continues the rule before it, an operator such as `&` is missing here"
        span = Span(source, tokens[start].start_pos or 0, tokens[stuck - 1].end_pos or 0)
        return span.error("this rule has neither a weight nor a period", fix)
    elif advice := (
        _misplaced_token(tokens, start, stuck)
        or _misused_word(tokens, start, stuck)
        or _unfinished(tokens, start, stuck, expected)
    ):
        token, cause, fix = advice
    else:
        fix = "a rule looks like `2: Ad(P) & Tie(P, Q) -> Buy(Q) ^2` or `Topic(D, +T) = 1 .`"
    return Node(token, source).error(cause, fix)


def _bad_text(seen: list[Token]) -> _Advice | None:
    token = seen[-1]
    if token.type == "UNCLOSED" and token.startswith("/*"):
        return token, "this comment is never closed", "end it with */"
    for each in seen:
        if each.type == "UNCLOSED" or (each.type == "STRING" and "\n" in each):
            return each, "this constant is not closed on its line", f"end it with {each[0]}"
    if token.type == "UNKNOWN" and not token.isascii():
        return (
            token,
            f"unexpected character `{token}` (U+{ord(token):04X})",
            "names and operators are ASCII; other text goes in straight quotes, as in 'Zoë'",
        )
    return None


def _lacks_weight_and_period(
    tokens: list[Token], start: int, stuck: int, expected: Collection[str]
) -> bool:
    seen = [token.type for token in tokens[start:stuck]]
    at_break = tokens[stuck].type in (END, "WEIGHT") or starts_line(tokens, stuck)
    if tokens[stuck].type == "EXPONENT":
        at_break = tokens[stuck + 1].type != "PERIOD"
    whole = "PERIOD" in expected and "WEIGHT" not in seen and "NAME" in seen
    return at_break and whole and seen.count("OPEN") == seen.count("CLOSE")


def _misplaced_token(tokens: list[Token], start: int, stuck: int) -> _Advice | None:
    token, after = tokens[stuck], tokens[min(stuck + 1, len(tokens) - 1)]
    seen = [each.type for each in tokens[start:stuck]]
    before = seen[-1] if seen else None
    touching = token.end_pos == after.start_pos
    if token.type == "PERIOD" and after.type in ("NUMBER", "WEIGHT") and touching:
        return token, "a number starts with a digit", f"write 0.{after}"
    if token.type == "COLON" and seen == ["NUMBER", "PERIOD"]:
        return tokens[start], "a number does not end in a point", f"write {tokens[start]}"
    if token.type == "EXPONENT" and "WEIGHT" not in seen:
        return token, "a hard rule has no exponent", f"remove {token}, or give the rule a weight"
    if token.type == "EXPONENT" and before == "RBRACE":
        return token, "filters come last", f"move {token} before the first filter"
    if token.type == "LBRACE" and seen and "WEIGHT" not in seen:
        return token, "filters come last", "put the rule's period before the first filter"
    if token.value == "^" and before not in _TERMS:
        return token, "an exponent is ^1 or ^2", "write ^2, with no space, to square the rule"
    if before in _TERMS and token.value in ("=", "<", ">", "<=", ">=") and after.type != "NUMBER":
        if token.value == "=":
            return token, "a single `=` does not compare terms", "write =="
        return token, f"`{token}` does not compare terms", "write `A % B` for A sorts before B"
    if token.value in ("<", ">", "==") and before in ("CLOSE", "NUMBER", "BAR", "RSQB"):
        return token, f"an arithmetic rule cannot use `{token}`", "write <=, >= or ="
    if token.type == "NUMBER" and before in _COMPARISONS and seen[-2:-1] != ["CLOSE"]:
        return token, "a constant in a comparison is quoted", f"write '{token}'"
    if token.value == ">" and before == "EQUALS":
        return tokens[stuck - 1], "`=>` is not an operator", "write -> for implies, or >="
    if token.value == ";":
        return token, "a statement does not end with `;`", "remove it"
    if token.type == "CLOSE" and seen[-2:] == ["NAME", "OPEN"]:
        return token, "an atom needs at least one argument", "add a variable or a constant"
    if token.type in _RELATIONS + _ARROWS and any(kind in _RELATIONS + _ARROWS for kind in seen):
        return (
            token,
            f"a rule has only one arrow or relation, and `{token}` is a second",
            ("write two rules; a hard one ends with `.`"),
        )
    if token.type == "COMMA" and before == "CLOSE" and "FUNCTION" not in seen:
        return token, "a comma does not join atoms", "write & for and, or | for or"
    return None


def _misused_word(tokens: list[Token], start: int, stuck: int) -> _Advice | None:
    token, word = tokens[stuck], tokens[stuck - 1]
    if stuck == start:
        return None
    if token.type == "COLON" and tokens[start].type in ("NUMBER", "MINUS"):
        for modifier in tokens[start:stuck]:
            if modifier.type == "NAME" and modifier.value not in ("fixed", "per"):
                fix = suggest(modifier, ("fixed", "per"))
                return modifier, f"`{modifier}` cannot follow a weight", fix
    if word.type != "NAME":
        return None
    if word.lower() in _WORDS:
        return word, f"`{word}` is not an operator", f"write {_WORDS[word.lower()]}"
    if token.type in _TERMS and starts_line(tokens, stuck - 1):
        return word, f"no statement begins with `{word}`", suggest(word, STATEMENT_KEYWORDS)
    if stuck - 1 == start and not starts_line(tokens, start):
        return word, f"unexpected `{word}`", "join atoms with an operator such as &, | or +"
    if _open_bracket(tokens[start:stuck], of_atom=True) is None and token.type != "COLON":
        fix = f"write an atom, {word}(X), or a comparison, {word} != Y"
        return word, f"`{word}` cannot stand alone", fix
    return None


def _unfinished(
    tokens: list[Token], start: int, stuck: int, expected: Collection[str]
) -> _Advice | None:
    token, seen = tokens[stuck], tokens[start:stuck]
    bracket = _open_bracket(seen, of_atom=False)
    if bracket is not None and token.type in _TERMS and not starts_line(tokens, stuck):
        return token, f"unexpected `{token[:40]}`", "put a comma or an operator before it"
    if bracket is not None and seen[-1].type in ("NAME", "STRING", "NUMBER", "CLOSE"):
        if any(each.type == "FUNCTION" for each in seen) and token.value in (",", "]", ")"):
            return token, "@Min and @Max take exactly two arguments", "write @Min[a, b]"
        if token.type in _RELATIONS + _ARROWS and _open_bracket(seen, of_atom=True) is None:
            return token, f"`{token}` cannot stand inside brackets", "close or remove them"
        closer = {"(": ")", "[": "]", "{": "}"}[bracket.value]
        where = "" if token.type == END else f" before `{token[:40]}`"
        return bracket, f"this `{bracket}` is not closed{where}", f"add `{closer}`"
    if seen and "NOT" in expected and END not in expected:
        return seen[-1], f"nothing follows `{seen[-1]}`", "add an atom after it, or remove it"
    if token.type == "PERIOD" and seen and seen[0].type == "WEIGHT":
        fix = "remove the period, or remove the weight to make the rule hard"
        return token, "a rule has a weight or a period, not both", fix
    return None


def _open_bracket(seen: list[Token], of_atom: bool) -> Token | None:
    """The innermost bracket left open; with `of_atom`, only one that follows a name."""
    opened = []
    for at, token in enumerate(seen):
        if token.value in ("(", "[", "{"):
            opened.append(at)
        elif token.value in (")", "]", "}"):
            opened.pop()
    if not opened or (of_atom and (opened[-1] == 0 or seen[opened[-1] - 1].type != "NAME")):
        return None
    return seen[opened[-1]]
