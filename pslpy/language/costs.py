"""The `cost` clause, and the places where an atom that may be unknown cannot stand."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pslpy.errors import PSLError, suggest
from pslpy.language.model import Cost, Mode, Predicate, Rule, Variable, atoms_in
from pslpy.language.scope import Vocabulary
from pslpy.language.syntax import Node, read_number

_CHEAPEST, _DEAREST = 1e-12, 1e12


def attach_cost(node: Node, vocabulary: Vocabulary) -> None:
    clause = node.first("cost")
    predicate = vocabulary.predicates.get(node.children[1].text.upper())
    if clause is None or predicate is None or predicate.span != node.span:
        return
    if predicate.inferred:
        raise clause.error("only an observed predicate can be bought", "declare it `observed`")
    number, names = clause.children[1], clause.all("NAME")
    if not _CHEAPEST <= (amount := read_number(number)) <= _DEAREST:
        fix = "give a number above 0; what is free needs no `cost`"
        raise number.error(f"a cost must lie between {_CHEAPEST:g} and {_DEAREST:g}", fix)
    labels = [label for a in predicate.arguments for label in (a.name, a.type) if label]
    if not names and predicate.arity > 1:
        cause = f"this does not say by which argument {predicate.name} is bought"
        raise clause.error(cause, f"write `cost {number.text} per {labels[0]}`")
    position = _position(predicate, names[0], labels) if names else 0
    vocabulary.predicates[predicate.key] = replace(predicate, cost=Cost(amount, position))


def _position(predicate: Predicate, name: Node, labels: Sequence[str]) -> int:
    arguments = list(enumerate(predicate.arguments))
    found = [at for at, a in arguments if a.name == name.text]
    found = found or [at for at, a in arguments if a.type == name.text]
    if not found:
        raise name.error(
            f"{predicate.name} has no argument {name.text}", suggest(name.text, labels)
        )
    if len(found) > 1:
        cause = f"{predicate.name} has several arguments that {name.text} could mean"
        raise name.error(cause, f"name one, as in `A: {name.text}`, and write `per A`")
    return found[0]


def cost_faults(
    predicates: Mapping[str, Predicate], rules: Sequence[Rule], acquire: Mode | None
) -> Iterator[PSLError]:
    costs = {key: p.cost for key, p in predicates.items() if p.cost}
    if acquire and acquire.span and not costs:
        fix = "mark what is bought, as in `observed Scan(P: Patient, Sign) cost 4 per P`"
        yield acquire.span.error("there is nothing to acquire: no predicate has a cost", fix)
    conditions = [p.where for p in predicates.values() if p.where]
    conditions += [condition for rule in rules for _, condition in rule.filters]
    for atom in (atom for condition in conditions for atom in atoms_in(condition)):
        if atom.predicate in costs:
            name = predicates[atom.predicate].name
            cause = f"{name} may be unbought, so a `where` clause or a filter cannot ask about it"
            yield atom.span.error(cause, "use it in the rules' own atoms, or remove its cost")
    for atom in (term.atom for rule in rules for term in rule.terms):
        part = atom.arguments[costs[atom.predicate].position] if atom.predicate in costs else None
        if isinstance(part, Variable) and part.summed:
            cause = "a sum cannot run over parts that are bought one by one"
            yield part.span.error(cause, "write the rule for one part, or remove the cost")
