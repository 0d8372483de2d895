"""Model text in, a CheckedModel or all of its faults out."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from pslpy.errors import PSLError, raise_any, warn
from pslpy.language.costs import attach_cost, cost_faults
from pslpy.language.declarations import (
    attach_structure,
    attach_where,
    declare_domain,
    declare_predicate,
    refuse_where_cycles,
)
from pslpy.language.model import CheckedModel, Constant, Evaluation, Mode, Predicate, Rule
from pslpy.language.rules import read_rule, sum_to_one_rule
from pslpy.language.scope import Vocabulary, find_predicate
from pslpy.language.source import Source, check_size
from pslpy.language.statements import Unreadable, parse_statements
from pslpy.language.syntax import Node, read_mode, read_text

MAX_REPORTS = 20  # of faults, and of repeated rules


def read_model(
    sources: Sequence[Source], given: Mapping[str, Predicate] | None = None
) -> CheckedModel:
    """Read `sources` as one model. `given`, if any, holds all the predicates that it may use."""
    if sources:
        check_size(sources[0].name, sum(len(source.text) for source in sources))
    vocabulary = Vocabulary(dict(given or {}), complete=given is not None)
    reader = _Reader(vocabulary)
    reader.parse(sources)
    reader.each(partial(declare_predicate, vocabulary=vocabulary), "declaration")
    predicates = vocabulary.predicates
    kinds = {a.type: a for p in predicates.values() for a in p.arguments if a.type}
    reader.each(partial(declare_domain, vocabulary=vocabulary, kinds=kinds), "domain")
    reader.each(partial(attach_where, vocabulary=vocabulary), "declaration")
    reader.each(partial(attach_cost, vocabulary=vocabulary), "declaration")
    reader.each(partial(attach_structure, vocabulary=vocabulary), "structure")
    reader.each(reader.rule, "weighted_rule", "hard_rule")
    reader.each(reader.method, "method")
    reader.each(reader.weights, "weights_file")
    reader.each(reader.evaluation, "evaluation")
    try:
        refuse_where_cycles(predicates)
    except PSLError as fault:
        reader.faults[len(reader.statements)] = fault
    reader.raise_faults()
    raise_any(cost_faults(predicates, reader.rules, reader.modes.get("acquire")))
    _warn_of_repeats(reader.rules)
    implied = [sum_to_one_rule(p) for p in predicates.values() if p.one is not None]
    return CheckedModel(
        tuple(sources),
        (*reader.rules, *implied),
        predicates,
        {name: tuple(members) for name, members in vocabulary.domains.items()},
        reader.modes,
        tuple(reader.evaluations.values()),
        reader.weights_file,
    )


@dataclass
class _Reader:
    """A model as far as it has been read. Each statement can add one fault."""

    vocabulary: Vocabulary
    statements: list[Node | Unreadable] = field(default_factory=list)
    faults: dict[int, PSLError] = field(default_factory=dict)  # by statement
    rules: list[Rule] = field(default_factory=list)
    first_of: dict[Hashable, int] = field(default_factory=dict)
    modes: dict[str, Mode] = field(default_factory=dict)
    evaluations: dict[str, Evaluation] = field(default_factory=dict)
    weights_file: Constant | None = None

    def parse(self, sources: Sequence[Source]) -> None:
        for statement in (each for source in sources for each in parse_statements(source)):
            if isinstance(statement, Unreadable):
                self._record(len(self.statements), statement.fault)
            self.statements.append(statement)
        # Without a declaration, sound rules would look faulty too.
        if any(isinstance(each, Unreadable) and not each.is_rule for each in self.statements):
            self.raise_faults()

    def each(self, read: Callable[[Node], None], *kinds: str) -> None:
        for at, statement in enumerate(self.statements):
            if isinstance(statement, Node) and statement.kind in kinds and at not in self.faults:
                try:
                    read(statement)
                except PSLError as fault:
                    self._record(at, fault)

    def raise_faults(self) -> None:
        raise_any(self.faults[at] for at in sorted(self.faults))

    def rule(self, node: Node) -> None:
        rule, identity = read_rule(node, self.vocabulary)
        first = self.first_of.setdefault(identity, len(self.rules))
        self.rules.append(rule if first == len(self.rules) else replace(rule, repeats=first))

    def method(self, node: Node) -> None:
        keyword, mode = node.children
        if keyword.text in self.modes:
            raise keyword.error(f"the model has a second `{keyword.text}` statement", "keep one")
        self.modes[keyword.text] = read_mode(mode)

    def weights(self, node: Node) -> None:
        keyword, path = node.children
        if self.weights_file:
            raise keyword.error("the model has a second `weights` statement", "keep one")
        self.weights_file = Constant(read_text(path), path.span)

    def evaluation(self, node: Node) -> None:
        name, predicates = node.children[1], self.vocabulary.predicates
        if self.faults and not self.vocabulary.complete and name.text.upper() not in predicates:
            return  # a faulty rule may be the one that uses it
        predicate = find_predicate(predicates, name.span)
        if predicate.role in ("observed", "latent"):
            cause = f"{predicate.name} is {predicate.role}, so it has no truth to be scored on"
            raise name.error(cause, "evaluate a target predicate")
        if predicate.key in self.evaluations:
            cause = f"{predicate.name} has a second `evaluate` statement"
            raise name.error(cause, "list all its metrics in one, with commas between them")
        metrics = tuple(map(read_mode, node.all("mode")))
        self.evaluations[predicate.key] = Evaluation(predicate.key, metrics)

    def _record(self, at: int, fault: PSLError) -> None:
        if len(self.faults) >= MAX_REPORTS:
            self.faults[len(self.statements)] = PSLError(f"stopped after {MAX_REPORTS} faults")
            self.raise_faults()
        self.faults[at] = fault


def _warn_of_repeats(rules: list[Rule]) -> None:
    repeats = [(rule, rules[rule.repeats]) for rule in rules if rule.repeats is not None]
    for rule, first in repeats[:MAX_REPORTS]:
        warn(f"{rule.span.place}: this rule repeats the one at {first.span.place}, and is skipped")
    if len(repeats) > MAX_REPORTS:
        warn(f"{len(repeats) - MAX_REPORTS} more repeated rules are skipped")
