"""The language's meaning as nested loops, over rule objects of its own. It uses nothing of pslpy.

A term is text: `A` is a variable, `+S` a summation variable and `'x'` a constant. A coefficient is
a number, a summation variable's name (its cardinality), or (operator, left, right).
"""

import operator
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

ROUNDING = 1e-9  # what sums of a few decimals can be off by
_OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "@Min": min,
    "@Max": max,
}
COMPARISONS = ("==", "!=", "%")


class Literal(NamedTuple):
    name: str  # a predicate, or one of COMPARISONS
    terms: tuple
    negated: bool = False

    def __invert__(self):
        return self._replace(negated=not self.negated)


class Operand(NamedTuple):
    sign: int
    coefficient: object
    atom: Literal | None = None
    divisor: object = None


@dataclass(frozen=True)
class Rule:
    """A clause, or else `left relation right`."""

    weight: float | None
    squared: bool = False
    per: tuple = ()
    clause: tuple = ()
    left: tuple = ()
    relation: str = "<="
    right: tuple = ()
    comparisons: tuple = ()
    filters: dict = field(default_factory=dict)  # a Literal, or ("&" or "|", left, right)


@dataclass(frozen=True)
class World:
    constants: list
    arities: dict
    observed: dict  # by predicate: {arguments: value}
    targets: dict  # by predicate: [arguments]
    integers: bool = False
    throw: bool = True

    def listed(self, name):
        return [*self.observed[name], *self.targets[name]]

    @property
    def variables(self):
        return [(name, row) for name, rows in self.targets.items() for row in rows]


class Grounding(NamedTuple):
    """d = constant + coefficients . values; the distance is |d| if `equality`, else max(0, d)."""

    rule: int
    substitution: dict
    coefficients: dict  # by (predicate, arguments), without zeros
    constant: float
    equality: bool
    entries: list  # (atom, coefficient), before observations are folded and repeats merged

    @property
    def violable(self):
        highest = self.constant + sum(c for c in self.coefficients.values() if c > 0)
        lowest = self.constant + sum(c for c in self.coefficients.values() if c < 0)
        return highest > ROUNDING or (self.equality and lowest < -ROUNDING)

    def distance(self, values):
        d = self.constant + sum(c * values[atom] for atom, c in self.coefficients.items())
        return abs(d) if self.equality else max(0.0, d)


class Refusal(Exception):
    """The model is an error on these data: `unlisted` or `division`."""


def ground(rules, world):
    """Every grounding, with or without a target in it."""
    found, seen = [], set()
    for index, rule in enumerate(rules):
        identity = (frozenset(rule.clause), rule.squared, rule.weight is None, frozenset(rule.per))
        if rule.clause and identity in seen:
            continue
        seen.add(identity)
        literals = rule.clause or [o.atom for o in rule.left + rule.right if o.atom]
        for substitution in _substitutions(variables_of(literals), world):
            form = (_logical if rule.clause else _arithmetic)(rule, substitution, world)
            if form is not None:
                folded = _folded(*form, world)
                found.append(Grounding(index, substitution, *folded, rule.relation == "=", form[1]))
    return found


def variables_of(literals):
    return sorted({term for literal in literals for term in literal.terms if term[0].isalpha()})


def objective(rules, groundings, values):
    return sum(
        rule.weight * g.distance(values) ** (1 + rule.squared)
        for g in groundings
        if g.coefficients and (rule := rules[g.rule]).weight is not None
    )


def violation(rules, groundings, values):
    hard = [g for g in groundings if g.coefficients and rules[g.rule].weight is None]
    return max((g.distance(values) for g in hard), default=0.0)


def _substitutions(names, world):
    for constants in product(world.constants, repeat=len(names)):
        yield dict(zip(names, constants, strict=True))


def _row(literal, substitution):
    return tuple(t[1:-1] if t[0] == "'" else substitution[t.lstrip("+")] for t in literal.terms)


def _holds(condition, substitution, world):
    if not isinstance(condition, Literal):
        joiner, *parts = condition
        return (all if joiner == "&" else any)(_holds(p, substitution, world) for p in parts)
    row = _row(condition, substitution)
    if condition.name not in COMPARISONS:
        return (world.observed[condition.name].get(row, 0) > 0) != condition.negated
    a, b = (int(c) if world.integers else c.encode("utf-16-be") for c in row)
    return {"==": a == b, "!=": a != b, "%": a < b}[condition.name] != condition.negated


def _folded(constant, entries, world):
    totals = defaultdict(float)
    for (name, row), coefficient in entries:
        if row in world.targets[name]:
            totals[name, row] += coefficient
        else:
            constant += coefficient * world.observed[name].get(row, 0.0)
    return {atom: c for atom, c in totals.items() if abs(c) > ROUNDING}, constant


def _logical(rule, substitution, world):
    constant, entries, unlisted, true = 1.0, [], False, False
    for literal in set(rule.clause):
        name, row = literal.name, _row(literal, substitution)
        if name in COMPARISONS:
            true |= _holds(literal, substitution, world)
            continue
        if row not in world.observed[name] and row not in world.targets[name]:
            if literal.negated:
                return None
            unlisted |= bool(world.targets[name])
        true |= world.observed[name].get(row) == (0 if literal.negated else 1)
        constant -= literal.negated
        entries.append(((name, row), 1 if literal.negated else -1))
    if unlisted and not true and world.throw:
        raise Refusal("unlisted")
    return None if unlisted or true else (constant, entries)


def _matches(atom, substitution, world):
    """The listed rows that agree with the atom's constants, and with the substitution."""
    wanted = [t[1:-1] if t[0] == "'" else substitution.get(t) for t in atom.terms]
    return [
        row
        for row in world.listed(atom.name)
        if all(w in (None, c) for w, c in zip(wanted, row, strict=True))
    ]


def _summands(atom, rule, substitution, world):
    """The substitutions, summation variables included, that an atom's sum runs over."""
    ranges = {
        term[1:]: sorted({row[at] for row in _matches(atom, {}, world)})
        for at, term in enumerate(atom.terms)
        if term[0] == "+"
    }
    for constants in product(*ranges.values()):
        full = substitution | dict(zip(ranges, constants, strict=True))
        if world.targets[atom.name] and _row(atom, full) not in world.listed(atom.name):
            continue
        if all(_holds(rule.filters[v], full, world) for v in ranges if v in rule.filters):
            yield full


def _value(coefficient, counts):
    if isinstance(coefficient, tuple):
        symbol, left, right = coefficient
        try:
            return _OPERATORS[symbol](_value(left, counts), _value(right, counts))
        except ZeroDivisionError:
            raise Refusal("division") from None
    return counts[coefficient] if isinstance(coefficient, str) else coefficient


def _arithmetic(rule, substitution, world):
    atoms = [operand.atom for operand in rule.left + rule.right if operand.atom]
    if not all(_matches(atom, substitution, world) for atom in atoms):
        return None
    if not all(_holds(comparison, substitution, world) for comparison in rule.comparisons):
        return None
    sums = {atom: list(_summands(atom, rule, substitution, world)) for atom in atoms}
    if not any(sums.values()):
        return None
    counts = {
        term[1:]: len({full[term[1:]] for full in sums[atom]})
        for atom in atoms
        for term in atom.terms
        if term[0] == "+"
    }
    constant, entries, direction = 0.0, [], -1 if rule.relation == ">=" else 1
    for side, operands in ((direction, rule.left), (-direction, rule.right)):
        for sign, coefficient, atom, divisor in operands:
            scaled = coefficient if divisor is None else ("/", coefficient, divisor)
            factor = side * sign * _value(scaled, counts)
            if atom is None:
                constant += factor
            for full in sums.get(atom, ()):
                entries.append(((atom.name, _row(atom, full)), factor))
    return constant, entries
