"""Seeded small models with data, and what the nested loops of `twin` make of them.

`pslpy.parse(case.text).infer(case.data)` and `pslpy.load(case.write(folder)).infer()` are the
same run, except that only the config can say what `options=True` adds.
"""

import json
import os
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, product
from random import Random

from tests import twin
from tests.spelling import spell
from tests.twin import COMPARISONS, Literal, Operand, Rule, World

# The last two sort one way by code point, and the other way by UTF-16 code unit.
_TEXTS = ["10", "9", "09", "Zoe", "amy", "a b", "é", "\U0001f600", "ｚ"]
_INTEGERS = ["0", "1", "2", "9", "10", "100", "-3", "70000"]
_VARIABLES = ["A", "B", "C", "a"]


@dataclass(frozen=True)
class Case:
    rules: list  # of twin.Rule
    lines: list  # each rule's text
    world: World

    @property
    def text(self):
        return "\n".join(self.lines) + "\n"

    @cached_property
    def groundings(self):
        """Those that can be violated. Raises twin.Refusal if the run must be refused."""
        return [g for g in twin.ground(self.rules, self.world) if g.violable]

    @cached_property
    def refusal(self):
        try:
            _ = self.groundings
        except twin.Refusal as refusal:
            return str(refusal)
        return None

    @property
    def broken(self):
        """The hard groundings that the observations alone break."""
        hard = [g for g in self.groundings if self.rules[g.rule].weight is None]
        return [g for g in hard if not g.coefficients]

    @property
    def data(self):
        """Lists of rows: observations under `Name`, and targets under `Name.targets`."""
        world, data = self.world, {}
        for name in world.arities:
            if world.observed[name] or not world.targets[name]:
                data[name] = [[*row, value] for row, value in world.observed[name].items()]
            if world.targets[name]:
                data[f"{name}.targets"] = [list(row) for row in world.targets[name]]
        return data

    @property
    def config(self):
        data = self.data
        return {
            "rules": self.lines,
            "options": {"runtime.db.intids": self.world.integers, "pam.throw": self.world.throw},
            "predicates": {
                f"{name}/{arity}": {
                    "observations": data.get(name, []),
                    "targets": data.get(f"{name}.targets", []),
                }
                for name, arity in self.world.arities.items()
            },
        }

    def values(self, result):
        """A result's values, keyed as the twin's variables are."""
        return {
            (name, tuple(row)): value
            for name, rows in self.world.targets.items()
            if rows
            for *row, value in result[name].itertuples(index=False)
        }

    def write(self, folder):
        """Save the config in `folder`, and return its path."""
        path = folder / "config.json"
        path.write_text(json.dumps(self.config, ensure_ascii=False), encoding="utf-8")
        return path


def seeds(quick):
    """The suite's few seeds, unless PSLPY_SEEDS=FIRST:END asks for others."""
    return range(*map(int, os.environ.get("PSLPY_SEEDS", f"0:{quick}").split(":")))


def random_case(seed, *, faulty=False, options=False, java=False, hard=0.15, per=0.1, wide=False):
    """A model with a weighted or hard grounding that holds a target.

    `faulty` allows one that must be refused, that has no such grounding, or whose observations
    break a hard rule; hard rules may contradict each other in any case. `options` allows integer
    identifiers and pam.throw=false. `java` keeps to what Java PSL reads rightly. `hard` and `per`
    are the shares of such rules, and `wide` draws weights from 1e-3 to 1e6.
    """
    for attempt in count():
        random = Random(f"{seed}/{attempt}")
        world = _world(random, options, java)
        rules = _Rules(random, world, java, hard, 0 if java else per, wide).some()
        used = {name for rule in rules for name in _names(rule)} - set(COMPARISONS)
        world = replace(
            world,
            **{
                part: {name: rows for name, rows in getattr(world, part).items() if name in used}
                for part in ("arities", "observed", "targets")
            },
        )
        case = Case(rules, [spell(rule, random, java) for rule in rules], world)
        if world.variables and (faulty or _is_sound(case)):
            return case


def _is_sound(case):
    return not case.refusal and not case.broken and any(g.coefficients for g in case.groundings)


def _names(part):
    """The predicates anywhere in a rule."""
    if isinstance(part, Rule):
        return _names((part.clause, part.left, part.right, *part.filters.values()))
    if isinstance(part, Literal):
        return [part.name]
    return [name for inner in part for name in _names(inner)] if isinstance(part, tuple) else []


def _world(random, options, java):
    integers = options and random.random() < 0.4
    # Java PSL sorts those two by code point in its queries, and by code unit elsewhere.
    texts = [*_TEXTS[:-1], "ü"] if java else _TEXTS
    constants = random.sample(_INTEGERS if integers else texts, random.choice([2, 3, 3, 4]))
    arities, observed, targets = {}, {}, {}
    for name in ("Ad", "Pal", "Saw", "Buy", "Likes", "Tag"):
        arities[name] = 1 if name in ("Ad", "Buy") else random.choice([1, 2, 2, 2, 3])
        is_open = name in ("Buy", "Likes", "Tag")
        density = random.choice([1, 1, 1, 1, 0.8, 0.5] if is_open else [0, 0.3, *[0.6, 0.8, 1] * 3])
        unknown = random.choice([1, 0.8, 0.5]) * is_open
        rows = [r for r in product(constants, repeat=arities[name]) if random.random() < density]
        random.shuffle(rows)
        values = random.choice(
            [[1.0], [0.0, 1.0], *[[0.0, 1.0, 1.0, 0.1, 0.25, 0.5, 0.7, 0.9]] * 3]
        )
        targets[name] = [row for row in rows if random.random() < unknown]
        observed[name] = {row: random.choice(values) for row in rows if row not in targets[name]}
    throw = not options or random.random() < 0.7
    return World(constants, arities, observed, targets, integers, throw)


@dataclass
class _Rules:
    random: Random
    world: World
    java: bool
    hard: float
    per: float
    wide: bool

    def chance(self, share):
        return self.random.random() < share

    def some(self):
        rules, shapes = [], []
        for _ in range(self.random.randint(1, 5)):
            if rules and rules[-1].clause and self.chance(0.4):
                shape = {"clause": self.sibling(rules[-1].clause)}
            else:
                shape = {"clause": self.clause()} if self.chance(0.5) else self.arithmetic()
            if "clause" in shape or shape not in shapes:
                shapes.append(shape)
                rules.append(self.weighted(shape))
        return rules

    def weighted(self, shape):
        if self.chance(self.hard):
            return Rule(None, **shape)
        weight = 10 ** self.random.uniform(-3, 6) if self.wide else self.random.uniform(0.1, 5)
        rule = Rule(float(f"{weight:.4g}"), self.chance(0.5), **shape)
        names = twin.variables_of(rule.clause or [o.atom for o in rule.left + rule.right if o.atom])
        if names and self.chance(self.per):
            size = self.random.randint(1, min(len(names), 2))
            return replace(rule, per=tuple(self.random.sample(names, size)))
        return rule

    def term(self, variables, constants=0.12):
        if variables and not self.chance(constants):
            return self.random.choice(variables)
        return f"'{self.random.choice([*self.world.constants * 4, '77'])}'"

    def atom(self, variables, names=None):
        name = self.random.choice(names or [*self.world.arities, "Buy", "Likes"])
        return Literal(name, tuple(self.term(variables) for _ in range(self.world.arities[name])))

    def comparison(self, variables):
        first = self.random.choice(variables)
        # Java PSL does not convert a compared constant to an integer.
        unconverted = self.java and self.world.integers
        others = [v for v in variables if v != first or self.chance(0.1)] or [first] * unconverted
        terms = [first, self.term(others, 0 if unconverted else 0.25)]
        self.random.shuffle(terms)
        return Literal(self.random.choice([*COMPARISONS, "!=", "%"]), tuple(terms))

    def pool(self):
        return _VARIABLES[: self.random.choice([1, 2, 2, 3, 3, 4])]

    def clause(self):
        pool, long = self.pool(), self.chance(0.08)
        names = ["Buy", "Likes", "Tag"] if long else None
        size = self.random.randint(5, 7) if long else self.random.randint(1, 3)
        clause = [~self.atom(pool, names) for _ in range(size)]
        bound = twin.variables_of(clause)
        if self.java and not bound:
            return self.clause()
        clause += [self.atom(bound, names) for _ in range(self.random.choice([0, 1, 1, 2]) + long)]
        for _ in range(self.random.choice([0, 0, 0, 1, 1, 2]) if bound else 0):
            comparison = self.comparison(bound)
            clause.append(~comparison if self.chance(0.7) else comparison)
        if self.chance(0.08) and not self.java:
            clause.append(self.random.choice(clause))
        self.random.shuffle(clause)
        return tuple(dict.fromkeys(clause) if self.java else clause)

    def sibling(self, clause):
        """The same atoms with other signs, or another head."""
        bound, changed = twin.variables_of(clause), list(clause)
        for at in self.random.sample(range(len(clause)), min(len(clause), 2))[self.chance(0.5) :]:
            changed[at] = ~changed[at] if self.chance(0.8) else self.atom(bound)
        binding = [each for each in changed if each.negated and each.name not in COMPARISONS]
        if not binding or twin.variables_of(binding) != bound:
            return self.clause()
        return tuple(dict.fromkeys(changed) if self.java else changed)

    def coefficient(self, counted, depth=2):
        if depth and self.chance(0.25):
            symbol = self.random.choice(["+", "-", "*", "/", "@Min", "@Max"])
            right = self.divisor(counted) if symbol == "/" else self.coefficient(counted, depth - 1)
            return symbol, self.coefficient(counted, depth - 1), right
        if counted and self.chance(0.35):
            return self.random.choice(counted)
        return self.random.choice([1, 1, 2, 0.5, 0.3, 1.5, -1, -0.25, 0.75, 0])

    def divisor(self, counted):
        if counted and self.chance(0.7):
            name = self.random.choice(counted)
            return name if self.chance(0.6) else ("@Max", 1, name)
        return self.random.choice([2, 4, 3, -2])

    def condition(self, summed, ordinary, depth=2):
        if depth and self.chance(0.35):
            parts = [self.condition(summed, ordinary, depth - 1) for _ in range(2)]
            return ("&" if self.java else self.random.choice("&|"), *parts)
        variables = [summed, summed, *ordinary]
        closed = [name for name, rows in self.world.targets.items() if not rows]
        literal = self.comparison(variables) if self.chance(0.3) else self.atom(variables, closed)
        return ~literal if self.chance(0.35) else literal

    def summing(self, atom, free):
        terms = [f"+{free.pop()}" if free and self.chance(0.45) else t for t in atom.terms]
        return atom._replace(terms=tuple(terms))

    def arithmetic(self):
        pool, free = self.pool()[:3], ["V", "U", "T", "S"] * self.chance(0.65)
        size = self.random.choice([1, 1, 2, 2, 2, 3, 3, 4, 8])
        atoms = [self.summing(self.atom(pool), free) for _ in range(size)]
        atoms = list(dict.fromkeys(atoms)) if self.java else atoms
        sums = [[t[1:] for t in atom.terms if t[0] == "+"] for atom in atoms]
        # Java PSL miscounts the variables of an atom that has several.
        counted = [v for names in sums for v in names if len(names) == 1 or not self.java]
        ordinary, sides = twin.variables_of(atoms), ([], [])
        for atom in atoms:
            side = sides[self.chance(0.4)]
            sign = -1 if side and self.chance(0.3) else 1
            coefficient = self.coefficient(counted) if self.chance(0.4) else 1
            divisor = self.divisor(counted) if self.chance(0.25) else None
            side.append(Operand(sign, coefficient, atom, divisor))
        for side in sides:
            if not side or (not self.java and self.chance(0.25)):
                sign = -1 if side and self.chance(0.4) else 1
                side.append(Operand(sign, self.coefficient(counted)))
        compared = ordinary and self.chance(0.2)
        return {
            "left": tuple(sides[0]),
            "relation": self.random.choice(["<=", ">=", "="]),
            "right": tuple(sides[1]),
            "comparisons": (self.comparison(ordinary),) if compared else (),
            "filters": {
                v: self.condition(v, ordinary) for names in sums for v in names if self.chance(0.5)
            },
        }
