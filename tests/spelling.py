"""Writes the twin's rules as text, in a random one of their spellings."""

from tests.twin import COMPARISONS, Literal

_SYMBOLS = {"==": ["=="], "!=": ["!=", "~=", "-"], "%": ["%", "^"]}


def spell(rule, random, java):
    """With `java`, sums are bracketed so that Java PSL reads their coefficients rightly."""
    formula = _clause(rule.clause, random) if rule.clause else _relation(rule, random, java)
    filters = "".join(f" {{{v}: {_condition(c, random)}}}" for v, c in rule.filters.items())
    if rule.weight is None:
        return f"{formula} .{filters}"
    per = f" per({', '.join(rule.per)})" if rule.per else ""
    exponent = " ^2" if rule.squared else random.choice(["", "", " ^1"])
    return f"{rule.weight!r}{per}: {formula}{exponent}{filters}"


def _literal(literal, random, doubled=0.05):
    terms = [t.replace("'", '"') if random.random() < 0.3 else t for t in literal.terms]
    negations = literal.negated + 2 * (random.random() < doubled)
    if literal.name in COMPARISONS:
        text = f" {random.choice(_SYMBOLS[literal.name])} ".join(terms)
        text = f"({text})" if negations or random.random() < 0.5 else text
    else:
        name = random.choice([str, str, str, str.upper, str.lower])(literal.name)
        text = f"{name}({', '.join(terms)})"
    return "".join(random.choices("!~", k=negations)) + text


def _joined(literals, symbol, random):
    text = f" {symbol * random.randint(1, 2)} ".join(_literal(each, random) for each in literals)
    return f"({text})" if random.random() < 0.15 else text


def _clause(clause, random):
    body, head = [], []
    for literal in clause:
        in_body = random.random() < (0.85 if literal.negated else 0.2)
        body.append(~literal) if in_body else head.append(literal)
    if not head:
        head.append(~body.pop())
    if len(set(body)) == 1:
        head += [~literal for literal in body[1:]]
        del body[1:]
    if not body:
        return _joined(head, "|", random)
    body, head = _joined(body, "&", random), _joined(head, "|", random)
    return random.choice(
        [f"{body} -> {head}", f"{body} >> {head}", f"{head} <- {body}", f"{head} << {body}"]
    )


def _condition(condition, random, inside="|"):
    if isinstance(condition, Literal):
        return _literal(condition, random)
    joiner, *parts = condition
    text = f" {joiner * random.randint(1, 2)} ".join(_condition(p, random, joiner) for p in parts)
    return f"({text})" if (inside, joiner) == ("&", "|") or random.random() < 0.2 else text


def _coefficient(coefficient, random):
    if not isinstance(coefficient, tuple):
        return f"|{coefficient}|" if isinstance(coefficient, str) else repr(coefficient)
    symbol, left, right = coefficient[0], *(_coefficient(c, random) for c in coefficient[1:])
    if symbol.startswith("@"):
        return symbol + random.choice([f"[{left}, {right}]", f"({left}, {right})"])
    return f"({left} {symbol} {right})"


def _operand(operand, random, java):
    text = _coefficient(operand.coefficient, random)
    if operand.atom is None:
        return text
    before = "" if operand.coefficient == 1 else text + random.choice([" ", " * "])
    after = "" if operand.divisor is None else f" / {_coefficient(operand.divisor, random)}"
    text = before + _literal(operand.atom, random, doubled=0) + after
    return f"({text})" if (java and after) or random.random() < 0.05 else text


def _side(operands, random, java):
    texts = [f"{'+' if o.sign > 0 else '-'} {_operand(o, random, java)}" for o in operands]
    return " ".join(texts).removeprefix("+ ")


def _relation(rule, random, java):
    left = _side(rule.left, random, java)
    for name, (a, b), _ in rule.comparisons:
        left += f" + ({a} {random.choice(_SYMBOLS[name])} {b})"
    return f"{left} {rule.relation} {_side(rule.right, random, java)}"
