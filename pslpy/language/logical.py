"""A logical rule, read as one clause and lowered to its linear form."""

from collections.abc import Iterator

from pslpy.errors import PSLError
from pslpy.language.conditions import read_literal, variables_in
from pslpy.language.linear_form import LinearForm
from pslpy.language.model import Atom, Comparison, Term, Variable
from pslpy.language.scope import Scope, negated
from pslpy.language.syntax import Node, ungrouped


def lower_logical(formula: Node, scope: Scope) -> LinearForm:
    literals = list(_clause(formula))
    atoms = dict.fromkeys((scope.atom(n), sign) for n, sign in literals if n.kind == "atom")
    tests = dict.fromkeys((scope.comparison(n), sign) for n, sign in literals if n.kind != "atom")
    if not atoms:
        raise formula.error("a rule needs at least one atom", "add one, or remove the rule")

    bound = {name for atom, positive in atoms if not positive for name in atom.variables}

    def binds(atom: Atom, positive: bool) -> bool:
        inferred = scope.vocabulary.predicates[atom.predicate].inferred
        return not positive or (inferred and not bound.issuperset(atom.variables))

    terms = tuple(Term(-1.0 if sign else 1.0, atom, binds(atom, sign)) for atom, sign in atoms)
    bound |= {name for term in terms if term.binds for name in term.atom.variables}
    leaves: list[tuple[Atom | Comparison, bool]] = [*atoms, *tests]
    for leaf, _ in leaves:
        for variable in variables_in(leaf):
            if variable.name not in bound:
                raise _unbound(variable, formula, bound)
    return LinearForm(
        terms,
        constant=1.0 - sum(not positive for _, positive in atoms),
        equality=False,
        guards=tuple(dict.fromkeys(negated(test) if sign else test for test, sign in tests)),
        identity=frozenset(leaves),
    )


def _clause(formula: Node) -> Iterator[tuple[Node, bool]]:
    """The literals in the order written, each with whether it is positive in the clause."""
    if formula.kind != "implication":
        return _literals(formula, in_body=False)
    left, arrow, right = formula.children
    forward = arrow.kind == "IMPLIES"
    return iter([*_literals(left, in_body=forward), *_literals(right, in_body=not forward)])


def _literals(node: Node, in_body: bool) -> Iterator[tuple[Node, bool]]:
    node = ungrouped(node)
    if node.kind == ("conjunction" if in_body else "disjunction"):
        for child in node.children[::2]:
            yield from _literals(child, in_body)
    elif node.kind == "conjunction":
        raise node.children[1].error(
            "& can join only the atoms of a rule's body",
            "write one rule for each part: A -> B & C is A -> B and A -> C",
        )
    elif node.kind == "disjunction":
        raise node.children[1].error(
            "| cannot join the atoms of a rule's body",
            "write one rule for each part: A | B -> C is A -> C and B -> C",
        )
    else:
        leaf, positive = read_literal(node)
        yield leaf, positive != in_body


def _unbound(variable: Variable, formula: Node, bound: set[str]) -> PSLError:
    name = variable.name
    twin = next((other for other in sorted(bound) if other.lower() == name.lower()), None)
    if twin:
        fix = f"did you mean {twin}? Variables are case-sensitive"
    elif formula.kind == "atom":
        predicate = formula.children[0].text
        fix = f"write `{formula.span.text} = 1`, or declare {predicate} with `target`"
    else:
        fix = f"use {name} in an atom of the body that is not negated, or quote it as a constant"
    return variable.span.error(f"the variable {name} is unbound", fix)
