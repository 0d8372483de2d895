"""Atoms and comparisons, checked against the model's predicates and against one another."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

from pslpy.errors import suggest
from pslpy.language.kinds import IDENTIFIER_KINDS, canonical
from pslpy.language.model import Argument, Atom, Comparison, Constant, Kind, Predicate, Variable
from pslpy.language.source import Span
from pslpy.language.syntax import Node, is_whole, read_text
from pslpy.spelling import counted

MAX_LITERALS = 256  # a statement is one join, and the work to plan it grows with its square
MAX_ARITY = 256
MAX_NAME = 200  # characters; a predicate names files

_Operator = Literal["==", "!=", "<", ">="]
_OPERATORS: dict[str, _Operator] = {"SAME": "==", "DIFFERENT": "!=", "MINUS": "!=", "BEFORE": "<"}
_OPPOSITES: dict[_Operator, _Operator] = {"==": "!=", "!=": "==", "<": ">=", ">=": "<"}


def find_predicate(
    predicates: Mapping[str, Predicate], name: Span, arity: int | None = None
) -> Predicate:
    predicate = predicates.get(name.text.upper())
    if predicate is None:
        fix = suggest(name.text, (each.name for each in predicates.values())) or "declare it"
        raise name.error(f"there is no predicate {name.text}", fix)
    if arity not in (None, predicate.arity):
        count = counted(predicate.arity, "argument")
        origin = f", as at {predicate.span.place}" if predicate.span else ""
        raise name.error(f"{predicate.name} takes {count}, not {arity}", f"give it {count}{origin}")
    return predicate


def check_shape(name: Node, arity: int) -> None:
    if len(name.text) > MAX_NAME:
        cause = f"this name is longer than the limit of {MAX_NAME} characters"
        raise name.error(cause, "shorten it")
    if arity > MAX_ARITY:
        cause = f"{name.text} has more than the limit of {MAX_ARITY} arguments"
        raise name.error(cause, "give each row a name, and each column a predicate")


def check_length(statement: Node) -> None:
    for extra in islice(statement.within("atom", "comparison"), MAX_LITERALS, None):
        cause = f"this statement has more than the limit of {MAX_LITERALS} atoms and comparisons"
        raise extra.error(cause, "list the cases as data, and use a variable or a sum over +X")


def negated(comparison: Comparison) -> Comparison:
    return replace(comparison, operator=_OPPOSITES[comparison.operator])


@dataclass
class Vocabulary:
    """The predicates and domains that a model has named so far."""

    predicates: dict[str, Predicate]
    complete: bool  # whether a config has listed all the predicates
    domains: dict[str, Collection[str]] = field(default_factory=dict)
    domain_values: int = 0  # in all of them

    def predicate_of(self, atom: Node) -> Predicate:
        name, arity = atom.children[0], len(atom.children) // 2 - 1
        if not self.complete and name.text.upper() not in self.predicates:
            check_shape(name, arity)
            first_use = Predicate(name.text, (Argument(),) * arity, span=atom.span)
            self.predicates[first_use.key] = first_use
        return find_predicate(self.predicates, name.span, arity)


@dataclass
class Scope:
    """The variables of one rule or `where` clause, each with the first argument it fills."""

    vocabulary: Vocabulary
    variables: dict[str, Argument] = field(default_factory=dict)

    def atom(self, node: Node, sums: bool = False) -> Atom:
        predicate = self.vocabulary.predicate_of(node)
        arguments: list[Variable | Constant] = []
        for child, argument in zip(node.children[2::2], predicate.arguments, strict=True):
            if child.kind in ("STRING", "signed"):
                arguments.append(self._constant(child, argument))
                continue
            if child.kind == "summed" and not sums:
                raise child.error(
                    "only the atoms of an arithmetic rule can be summed",
                    "remove the +, or write a rule such as `Topic(D, +T) <= 1 .`",
                )
            variable = _variable(child)
            kind = self.variables.setdefault(variable.name, argument).kind
            if kind != argument.kind:
                raise child.error(
                    f"{variable.name} is of type {argument.kind} here, but {kind} before",
                    "give both arguments one type, or use another variable",
                )
            arguments.append(variable)
        return Atom(predicate.key, tuple(arguments), node.span)

    def comparison(self, node: Node) -> Comparison:
        """Call this after `atom`, which learns the kinds of the variables."""
        left, symbol, right = node.children
        operator = _OPERATORS[symbol.kind]
        known = [self.variables[s.text] for s in (left, right) if s.text in self.variables]
        kinds: list[Kind] = [argument.kind for argument in known]
        for kind in kinds:
            if kind not in IDENTIFIER_KINDS:
                raise node.error(
                    f"only identifiers can be compared, and this has type {kind}",
                    "give the argument the type UniqueStringID or UniqueIntID",
                )
        if operator == "<" and len(set(kinds)) > 1:
            raise node.error(
                "an integer identifier and a string identifier have no order",
                "give both arguments one type",
            )
        argument = known[0] if known else Argument()
        if operator == "<":  # a bound need not be in the domain
            argument = replace(argument, type=None)
        first, second = (
            _variable(side) if side.kind == "NAME" else self._constant(side, argument)
            for side in (left, right)
        )
        return Comparison(operator, first, second, node.span, set(kinds) == {"UniqueIntID"})

    def _constant(self, node: Node, argument: Argument) -> Constant:
        if node.kind == "signed" and not is_whole(node.text):
            raise node.error("only a whole number needs no quotes", f"write '{node.text}'")
        text = canonical(read_text(node), argument.kind, node.span)
        domain = self.vocabulary.domains.get(argument.type or "")
        if domain is not None and text not in domain:
            fix = suggest(text[:100], islice(domain, 1000))
            raise node.error(f"{text[:40]!r} is not in the domain of {argument.type}", fix)
        return Constant(text, node.span)


def _variable(node: Node) -> Variable:
    name = node.text.removeprefix("+")
    if name.startswith("_"):
        raise node.error("a variable starts with a letter", "give it a name such as X")
    return Variable(name, node.span, summed=node.kind == "summed")
