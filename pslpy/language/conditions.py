"""Literals, and the conditions that filters and `where` clauses build from them."""

from collections.abc import Iterator, Set

from pslpy.language.model import And, Atom, Comparison, Condition, Not, Or, Variable
from pslpy.language.scope import Scope, negated
from pslpy.language.syntax import Node, ungrouped

_LITERAL_KINDS = {"atom", "comparison", "negation", "group"}


def read_literal(node: Node) -> tuple[Node, bool]:
    """The atom or comparison under any negations, and whether it is left positive."""
    node, positive = ungrouped(node), True
    while node.kind == "negation":
        *signs, operand = node.children
        node, positive = ungrouped(operand), positive == (len(signs) % 2 == 0)
    if node.kind in ("conjunction", "disjunction"):
        raise node.error(
            "only a single atom or comparison can be negated",
            "write !(A & B) as !A | !B, and !(A | B) as !A & !B",
        )
    if node.kind == "negative" and node.children[1].kind == "atom":
        raise node.error("a minus does not negate an atom", "write ! before it")
    if node.kind == "product" and {each.kind for each in node.children} <= _LITERAL_KINDS:
        raise node.children[1].error("an operator is missing before this", "add & or |")
    if node.kind not in ("atom", "comparison"):
        raise node.error(
            "this is arithmetic, where an atom or a comparison is needed",
            "an arithmetic rule joins two sums with <=, >= or =, and has no &, | or arrow",
        )
    return node, positive


def read_condition(node: Node, scope: Scope) -> Condition:
    for atom in node.within("atom"):  # so that comparisons know the kinds of all variables
        scope.atom(atom)
    return _condition(node, scope)


def unbound_variables(condition: Condition, bound: Set[str]) -> Iterator[Variable]:
    """The uses of variables that neither `bound` nor a positive atom gives a value."""
    bound = bound | _bound_by(condition)
    if isinstance(condition, And | Or):
        for part in condition.parts:
            yield from unbound_variables(part, bound)
    else:
        leaf = condition.atom if isinstance(condition, Not) else condition
        yield from (variable for variable in variables_in(leaf) if variable.name not in bound)


def variables_in(leaf: Atom | Comparison) -> list[Variable]:
    terms = leaf.arguments if isinstance(leaf, Atom) else (leaf.left, leaf.right)
    return [term for term in terms if isinstance(term, Variable)]


def _bound_by(condition: Condition) -> set[str]:
    if isinstance(condition, And | Or):
        combine = set.union if isinstance(condition, And) else set.intersection
        return combine(*map(_bound_by, condition.parts))
    return set(condition.variables) if isinstance(condition, Atom) else set()


def _condition(node: Node, scope: Scope) -> Condition:
    node = ungrouped(node)
    if node.kind in ("conjunction", "disjunction"):
        parts = tuple(_condition(child, scope) for child in node.children[::2])
        return And(parts) if node.kind == "conjunction" else Or(parts)
    node, positive = read_literal(node)
    if node.kind == "atom":
        return scope.atom(node) if positive else Not(scope.atom(node))
    return scope.comparison(node) if positive else negated(scope.comparison(node))
