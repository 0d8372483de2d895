"""What rules mean, shown as their linear form."""

import itertools
import random

import pytest

from pslpy.errors import PSLError, PSLWarning
from pslpy.language.check import read_model
from pslpy.language.model import And, Atom, Cardinality, Comparison, Constant, Not, Operation, Or
from pslpy.language.source import Source


def rules(text):
    return read_model([Source("m.psl", text)]).rules


def show(thing):
    match thing:
        case float():
            return f"{thing:g}"
        case Constant():
            return repr(thing.text)
        case Atom():
            return f"{thing.predicate}({','.join(map(show, thing.arguments))})"
        case Cardinality():
            return f"|{thing.variable}|"
        case Operation() | Comparison():
            return f"({show(thing.left)} {thing.operator} {show(thing.right)})"
        case Not():
            return f"!{show(thing.atom)}"
        case And() | Or():
            return f"{type(thing).__name__}[{', '.join(map(show, thing.parts))}]"
    return "+" * thing.summed + thing.name


def form(rule):
    """An atom that is only looked up is marked with a question mark."""
    terms = [f"{show(t.coefficient)} {show(t.atom)}{'?' * (not t.binds)}" for t in rule.terms]
    guards = "".join(f" if {show(guard)}" for guard in rule.guards)
    filters = "".join(f" {name}: {show(condition)}" for name, condition in rule.filters)
    return ", ".join([*terms, show(rule.constant)]) + " =" * rule.equality + guards + filters


FORMS = [
    ("A(X) & B(X) -> C(X) | D(X)", "1 A(X), 1 B(X), -1 C(X)?, -1 D(X)?, -1"),
    ("a(X) && B(X) >> c(X) || ~D(X)", "1 A(X), 1 B(X), -1 C(X)?, 1 D(X), -2"),
    ("B(X) <- A(X)", "-1 B(X)?, 1 A(X), 0"),
    ("B(X) << A(X)", "-1 B(X)?, 1 A(X), 0"),
    ("!A(X)", "1 A(X), 0"),
    ("!A(X) -> !B(X)", "-1 A(X)?, 1 B(X), 0"),
    ("(!(!A(X)) & (B(X) & !!C(X))) -> (D(X))", "1 A(X), 1 B(X), 1 C(X), -1 D(X)?, -2"),
    ("A(X) & A(X) -> B(X) | !A(X)", "1 A(X), -1 B(X)?, 0"),
    ("A(X) -> A(X)", "1 A(X), -1 A(X)?, 0"),
    ("A('x') -> B(\"y\")", "1 A('x'), -1 B('y')?, 0"),
    ("!A(From, p, P, 019, -3)", "1 A(From,p,P,'019','-3'), 0"),
    (r"!A('\\ \' \" \t # //', '')", r"""1 A('\\ \' " \t # //',''), 0"""),
    ("A(X) /* & B(X) */ -> // C(X)\n # D(X)\n E(X)", "1 A(X), -1 E(X)?, 0"),
    ("A(X, Y) & X != Y & X ~= Y & (X - Y) -> B(X)", "1 A(X,Y), -1 B(X)?, 0 if (X != Y)"),
    ("A(X, Y) & X % Y & !Y ^ X -> B(X)", "1 A(X,Y), -1 B(X)?, 0 if (X < Y) if (Y >= X)"),
    ("A(X, Y) -> X == Y | X % 'O\\'N'", '1 A(X,Y), 0 if (X != Y) if (X >= "O\'N")'),
    ("A(X) = 1", "1 A(X), -1 ="),
    ("A(X) >= 0.5 B(X) + 0.25", "-1 A(X), 0.5 B(X), 0.25"),
    ("A(X) + A(X) >= 0.6", "-1 A(X), -1 A(X), 0.6"),
    ("3 * A(X) / 4 <= 1 - 0.5 * B(X)", "0.75 A(X), 0.5 B(X), -1"),
    ("A(X) / 2 + 0.1 <= B(X) - 0.1 + 0.3", "0.5 A(X), -1 B(X), -0.1"),
    ("A(X) / 2 / 4 <= 1 / 2 B(X)", "0.125 A(X), -0.5 B(X), 0"),
    ("1 - (A(X) - (B(X) + 2)) <= -25e-1", "-1 A(X), 1 B(X), 5.5"),
    ("2 (A(X)) + (B(X)) / 2 <= 002 - -0.3E1", "2 A(X), 0.5 B(X), -5"),
    ("@Min[2, 1 + 2] A(X) <= @Max(2, 3)", "2 A(X), -3"),
    ("A(X) + A(Y) + (X != Y) <= 0.7", "1 A(X), 1 A(Y), -0.7 if (X != Y)"),
    ("A(X, Y) - 2 (X % Y) <= 0", "1 A(X,Y), 0 if (X < Y)"),
    ("A(X, +S) / |S| <= B(X)", "(1 / |S|) A(X,+S), -1 B(X), 0"),
    ("A(+S, +T) >= @Max[1, |T|]", "-1 A(+S,+T), (1 max |T|)"),
    (
        "A(X, +S) <= 1 ^2 {S: B(S) | !C(X, S) & !S == 'a'}",
        "1 A(X,+S), -1 S: Or[B(S), And[!C(X,S), (S != 'a')]]",
    ),
    ("A(X) target A(T)", "-1 A(X), 1"),
    ("K(X) -> A(X) | A(Y) latent A(T)", "1 K(X), -1 A(X)?, -1 A(Y), 0"),
    ("!A(X) -> K(X) target A(T)", "-1 A(X), -1 K(X)?, 1"),
]


@pytest.mark.parametrize(("text", "expected"), FORMS)
def test_linear_form(text, expected):
    (rule,) = rules(f"1: {text}")
    assert form(rule) == expected


@pytest.mark.parametrize(
    ("text", "weight", "written", "squared", "fixed", "per"),
    [
        ("!A(X, Y) .", None, None, False, False, ()),
        ("25e-1: !A(X, Y)^1", 2.5, "25e-1", False, False, ()),
        ("- 0.5 /* c */ : !A(X, Y) ^2", -0.5, "- 0.5", True, False, ()),
        ("0 fixed per(Y, X): !A(X, Y)", 0, "0", False, True, ("Y", "X")),
        ("1 per(X) fixed: !A(X, Y)", 1, "1", False, True, ("X",)),
    ],
)
def test_weights(text, weight, written, squared, fixed, per):
    (rule,) = rules(text)
    assert (rule.weight, rule.squared, rule.fixed, rule.per) == (weight, squared, fixed, per)
    assert (rule.weight_span and rule.weight_span.text) == written
    assert rule.span.text == text


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1: A(X) -> B(X)", "2: b(X) | !A(X) ^1"),
        ("1: A(X, Y) & X != Y -> B(X)", "1: X - Y & A(X, Y) -> B(X)"),
        ("A(X) <= B(X) .", "A(X) - 0.5 * 2 B(X) <= 0 ."),
    ],
)
def test_a_repeat_keeps_its_place_and_warns(first, second):
    with pytest.warns(PSLWarning, match="m.psl:3:1: this rule repeats the one at m.psl:2:1"):
        assert [rule.repeats for rule in rules(f"1: !Z(X)\n{first}\n{second}")] == [None, None, 1]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1: A(X) -> B(X)", "1: A(Y) -> B(Y)"),
        ("1: A(X) -> B(X)", "1: A(X) -> B(X) ^2"),
        ("1: A(X) -> B(X)", "A(X) -> B(X) ."),
        ("1: A(X) -> B(X)", "1 per(X): A(X) -> B(X)"),
        ("1: A(X) -> B(X)", "1: A(X) <= B(X)"),
        ("1: A(X) <= B(X)", "1: B(X) >= A(X)"),
        ("1: A(X) + B(X) <= 1", "1: B(X) + A(X) <= 1"),
        ("1: A(+X) <= 1", "1: A(+X) <= 1 {X: B(X)}"),
        ("1: A(X, Y) & X != Y -> B(X)", "1: A(X, Y) -> B(X) | X == Y"),
    ],
)
def test_rules_that_only_look_alike_both_count(first, second):
    assert [rule.repeats for rule in rules(f"{first}\n{second}")] == [None, None]


NEIGHBOURS = [
    "1: Buy(P) = 1",
    "-0.5: !Buy(P)",
    "-2 fixed per(P): Ad(P) -> Buy(P)",
    "1: Buy(P) <= 0.5\nAd(P)",
    "1: Tie(P, target) -> P == target",
    "2: Saw(P, +S) <= |S| ^2 {S: Ad(S)}",
    "1: Saw(P, +S) <= |S|",
    "Topic(D, +T) = 1 .",
    "Topic(D, +T)\n+ Ad(D)\n<= 1.",
    "Topic(D, +T)\n- Ad(D)\n= 0 .",
    "target Old(A: Place)\nwhere Near(A)",
    "(Ad(X) & Buy(X)) -> Keep(X) .",
    "(Keep(X) | !Buy(X)) .",
    "Keep(X) | !Ad(X) .",
    "!Keep(X) .",
    "-1 * Keep(P) <= 0 .",
    "0.5 Keep(P) <= 1 .",
    "|S| Saw(P, +S) <= 1 .",
    "@Min[1, 2] Keep(P) <= 1 .",
    "observed != Q & Tie(observed, Q) -> Buy(Q) .",
    "where(X) -> target(X) .",
    "observed Near(Place)",
    "target Far(A: Place) where Near(A)",
    "infer admm",
    "weights 'w.npz'",
]


@pytest.mark.parametrize("gap", ["\n", "\r\n  # note\r\n\r\n"])
def test_any_two_statements_split_at_the_line_break(gap):
    alone = {text: rules(text) for text in NEIGHBOURS}
    for first, second in itertools.permutations(NEIGHBOURS, 2):
        assert rules(first + gap + second) == alone[first] + alone[second], (first, second)


def test_an_atom_after_an_atom_starts_a_rule():
    texts = ["1: A(X) -> B(X)", "C(X)\n- 2 * B(X) <= 0 ."]
    assert [rule.span.text for rule in rules("\n".join(texts))] == texts


def test_rules_may_share_a_line():
    texts = ["1: A(X) = 1", "-1: !A(X)", "A(X) -> B(X) .", "1: B(X) = 1", "C(+X) = 1 .", "2: !C(X)"]
    assert [rule.span.text for rule in rules(" ".join(texts))] == texts


def random_sum(rng, depth):
    """A linear expression that is also Python, once its atoms are given values."""
    parts = []
    for _ in range(rng.randint(1, 3)):
        number, atom = rng.choice(["2", "-3", "0.5", "(1 + 4)"]), f"{rng.choice('ABC')}(X)"
        shapes = [number, atom, f"{number} * {atom}", f"{atom} / {number}", f"3 / {number} * 2"]
        part = rng.choice(shapes + [f"({random_sum(rng, depth - 1)})"] * 2 if depth else shapes)
        parts += [rng.choice("+-"), part]
    return " ".join(parts[1:])


@pytest.mark.parametrize("seed", range(40))
def test_arithmetic_agrees_with_python(seed):
    rng = random.Random(seed)
    left, right = f"A(X) + {random_sum(rng, 2)}", random_sum(rng, 2)
    values = {name: rng.random() for name in "ABC"}
    names = dict.fromkeys(values, values.get)
    python = f"({left}) - ({right})"
    for name in values:
        python = python.replace(f"{name}(X)", f"{name}('{name}')")
    for relation, sign in [("<=", 1), (">=", -1), ("=", 1)]:
        (rule,) = rules(f"{left} {relation} {right} .")
        total = rule.constant + sum(t.coefficient * values[t.atom.predicate] for t in rule.terms)
        assert total == pytest.approx(sign * eval(python, names))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1: " + "(" * 51 + "!A(X)" + ")" * 51, "nest deeper than the limit"),
        ("1: " + "!" * 20_001 + "A(X)", "longer than the limit"),
        ("1: A(+X) <= " + " + ".join(["|X|"] * 1500), "limit of 100 operations"),
        ("1: A(+X) <= A(Y)" + " / |X|" * 1500, "limit of 100 operations"),
        ("1: A(\n" * 5000, "stopped after 20 faults"),
        (" " * 2**22 + "1: !A(X)", "limit of 4 MiB"),
    ],
    ids=range(6),
)
def test_limits(text, cause):
    with pytest.raises(PSLError, match=cause):
        rules(text)


def test_rules_just_within_the_limits():
    nested = "1: A(+X) <= " + "(1 + 2 * " * 49 + "|X|" + ")" * 49
    nested += " {X: " + "(B(X) | C(X) & " * 48 + "B(X)" + ")" * 48 + "}"
    long = "1: " + " | ".join(f"!A(X{i})" for i in range(256))
    assert [len(rule.terms) for rule in rules(f"{nested}\n{long}")] == [1, 256]
