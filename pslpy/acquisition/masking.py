"""An unbought atom is unknown, not false: no grounding may mention it.

Its rows are left out, which is enough wherever it binds. Any other use, such as a negation, gets a
guard: one more atom in the rule's body, which holds for the parts that have been bought.
"""

from dataclasses import replace

from pslpy.data.dataset import Dataset, Listing
from pslpy.language.model import Argument, Atom, CheckedModel, Operation, Predicate, Rule, Term


def guard_of(key: str) -> str:
    """No predicate can be given this name."""
    return f"BOUGHT {key}"


def costed_atoms(model: CheckedModel, rule: Rule) -> list[Atom]:
    return [term.atom for term in rule.terms if model.predicates[term.atom.predicate].cost]


def guarded(model: CheckedModel) -> CheckedModel:
    guards = {
        guard_of(key): Predicate(f"bought {model.predicates[key].name}", (Argument(),), "observed")
        for key in model.costs
    }
    rules = tuple(_guarded_rule(model, rule) for rule in model.rules)
    return replace(model, rules=rules, predicates={**model.predicates, **guards})


def hidden(model: CheckedModel, dataset: Dataset) -> Dataset:
    """The data with nothing bought."""
    empty = {name: Listing() for key in model.costs for name in (key, guard_of(key))}
    return replace(dataset, listings={**dataset.listings, **empty})


def _guarded_rule(model: CheckedModel, rule: Rule) -> Rule:
    costs = model.costs
    guards = {
        Atom(guard_of(atom.predicate), (atom.arguments[cost.position],), atom.span): None
        for term in rule.terms
        if (cost := costs.get((atom := term.atom).predicate)) and (atom.summed or not term.binds)
    }
    if not guards:
        return rule
    # A guard is 1 wherever there is a grounding, so the constant takes it out again.
    constant, count = rule.constant, float(len(guards))
    plain = isinstance(constant, int | float)
    return replace(
        rule,
        terms=(*rule.terms, *(Term(1.0, atom, binds=True) for atom in guards)),
        constant=constant - count if plain else Operation("-", constant, count, rule.span),  # type: ignore[operator]
    )
