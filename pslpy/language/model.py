"""The checked form of a model. Spans take no part in equality."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from pslpy.language.source import Source, Span


@dataclass(frozen=True)
class Variable:
    name: str
    span: Span = field(compare=False, repr=False)
    summed: bool = False  # written +T; false where a filter mentions T


@dataclass(frozen=True)
class Constant:
    text: str  # in the canonical spelling of its argument's kind
    span: Span = field(compare=False, repr=False)


@dataclass(frozen=True)
class Atom:
    predicate: str  # upper case: a key of CheckedModel.predicates
    arguments: tuple[Variable | Constant, ...]
    span: Span = field(compare=False, repr=False)

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The names of its variables, summed ones too, each once."""
        return tuple(dict.fromkeys(a.name for a in self.arguments if isinstance(a, Variable)))

    @cached_property
    def summed(self) -> tuple[str, ...]:
        return tuple(a.name for a in self.arguments if isinstance(a, Variable) and a.summed)


@dataclass(frozen=True)
class Comparison:
    operator: Literal["==", "!=", "<", ">="]
    left: Variable | Constant
    right: Variable | Constant
    span: Span = field(compare=False, repr=False)
    numeric: bool = False  # integer identifiers order by number, others by UTF-16 code unit

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(side.name for side in (self.left, self.right) if isinstance(side, Variable))


@dataclass(frozen=True)
class Not:
    atom: Atom


@dataclass(frozen=True)
class And:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class Or:
    parts: tuple["Condition", ...]


# A filter or a `where` query. An atom holds when its value is above 0.
Condition = Atom | Comparison | Not | And | Or


def leaves(condition: Condition) -> Iterator[Atom | Comparison]:
    if isinstance(condition, And | Or):
        for part in condition.parts:
            yield from leaves(part)
    else:
        yield condition.atom if isinstance(condition, Not) else condition


def atoms_in(condition: Condition) -> list[Atom]:
    return [leaf for leaf in leaves(condition) if isinstance(leaf, Atom)]


@dataclass(frozen=True)
class Cardinality:
    variable: str


@dataclass(frozen=True)
class Operation:
    operator: Literal["+", "-", "*", "/", "min", "max"]
    left: "Coefficient"
    right: "Coefficient"
    span: Span = field(compare=False, repr=False)


# A plain float wherever no cardinality is involved.
Coefficient = float | Cardinality | Operation


@dataclass(frozen=True)
class Term:
    coefficient: Coefficient
    atom: Atom
    binds: bool  # there is a grounding only where this atom is listed


@dataclass(frozen=True)
class Rule:
    """Any rule, as the linear form d = constant + the sum of coefficient * atom.

    Its distance to satisfaction is |d| for an equality, else max(0, d). In a logical rule a
    literal that is negated in the clause has coefficient 1, and any other -1.
    """

    terms: tuple[Term, ...]  # in the order written
    constant: Coefficient
    equality: bool
    logical: bool
    guards: tuple[Comparison, ...]  # there is a grounding only where all of these hold
    filters: tuple[tuple[str, Condition], ...]  # by summation variable
    weight: float | None  # None for a hard rule
    squared: bool
    span: Span = field(compare=False, repr=False)  # the whole statement
    weight_span: Span | None = field(default=None, compare=False, repr=False)
    fixed: bool = False
    per: tuple[str, ...] = ()
    repeats: int | None = None  # the earlier rule it equals; if so it has no groundings
    implied: bool = False  # not written: the sum-to-one rule of a `one` argument

    @property
    def hard(self) -> bool:
        return self.weight is None

    @property
    def atoms(self) -> list[Atom]:
        """Those of its terms, and then of its filters."""
        filtering = (atom for _, condition in self.filters for atom in atoms_in(condition))
        return [*(term.atom for term in self.terms), *filtering]

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """Its ordinary variables, in the order of their first use in an atom."""
        names = (n for t in self.terms for n in t.atom.variables if n not in t.atom.summed)
        return tuple(dict.fromkeys(names))


# How constants are spelt in an argument. Only Java PSL's formats ask for any but the first.
Kind = Literal["UniqueStringID", "UniqueIntID", "String", "Integer", "Long", "Double"]


@dataclass(frozen=True)
class Argument:
    name: str | None = None
    type: str | None = None
    one: bool = False
    kind: Kind = "UniqueStringID"


@dataclass(frozen=True)
class Cost:
    amount: float  # for all the atoms of one part
    position: int  # of the argument whose constants are the parts


@dataclass(frozen=True)
class Predicate:
    name: str  # as first written
    arguments: tuple[Argument, ...]
    role: Literal["observed", "target", "latent"] | None = None  # None: the data decide
    where: Condition | None = None  # its variables include argument names
    force_open: bool = False  # open even without targets, as Java PSL's formats can ask
    span: Span | None = field(default=None, compare=False, repr=False)  # declaration or first use
    function: "Mode | None" = None  # what computes it, if it has no data
    structure: "Mode | None" = None  # partition, tree or forest
    cost: Cost | None = None

    @property
    def key(self) -> str:
        return self.name.upper()

    @property
    def arity(self) -> int:
        return len(self.arguments)

    @property
    def inferred(self) -> bool:
        """Whether a `target` or `latent` statement declares it."""
        return self.role in ("target", "latent")

    @property
    def one(self) -> int | None:
        """The position of its `one` argument."""
        return next((i for i, argument in enumerate(self.arguments) if argument.one), None)

    @property
    def columns(self) -> tuple[str, ...]:
        """Distinct headings for its arguments: names, else types, else arg0, arg1, ..."""
        labels = [a.name or a.type or f"arg{i}" for i, a in enumerate(self.arguments)]
        uses = Counter([*map(str.lower, labels), "value"])
        return tuple(
            label if uses[label.lower()] == 1 else f"{label}_{i}" for i, label in enumerate(labels)
        )


def where_needs(predicates: Mapping[str, Predicate]) -> dict[str, list[str]]:
    """For each predicate with a `where` clause, those that it reads."""
    return {
        key: [atom.predicate for atom in atoms_in(predicate.where)]
        for key, predicate in predicates.items()
        if predicate.where
    }


Setting = bool | int | float | str


@dataclass(frozen=True)
class Mode:
    """`name(option=value, ...)`, before it is checked against the method's settings."""

    name: str
    options: Mapping[str, Setting] = field(default_factory=dict)
    span: Span | None = field(default=None, compare=False, repr=False)
    option_spans: Mapping[str, Span] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True)
class Evaluation:
    """Metrics asked for on one predicate, by an `evaluate` statement or a Java PSL evaluator."""

    predicate: str  # upper case
    metrics: tuple[Mode, ...]  # the first is the one that learning optimises
    primary: bool = False


@dataclass(frozen=True)
class CheckedModel:
    sources: tuple[Source, ...]
    rules: tuple[Rule, ...]  # in file order, then the implied ones
    predicates: Mapping[str, Predicate]  # by upper-case name
    domains: Mapping[str, tuple[str, ...]]  # by type
    modes: Mapping[str, Mode]  # by keyword: infer, learn, acquire
    evaluations: tuple[Evaluation, ...]
    weights_file: Constant | None = None  # a learned model's tables

    @property
    def costs(self) -> dict[str, Cost]:
        """By upper-case name, for the predicates that have to be bought."""
        return {key: p.cost for key, p in self.predicates.items() if p.cost}

    @property
    def searched(self) -> bool:
        """Whether it asks for an answer of 0s and 1s."""
        return "infer" in self.modes and self.modes["infer"].name == "rgs"
