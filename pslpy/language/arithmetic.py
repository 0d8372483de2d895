"""An arithmetic rule, lowered to its linear form."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from pslpy.errors import suggest
from pslpy.language.conditions import variables_in
from pslpy.language.linear_form import LinearForm
from pslpy.language.model import Atom, Cardinality, Coefficient, Operation, Term
from pslpy.language.scope import Scope
from pslpy.language.source import Span
from pslpy.language.syntax import Node, bounded, read_number, ungrouped

MAX_OPERATIONS = 100  # in one coefficient that holds a cardinality

_Operator = Literal["+", "-", "*", "/", "min", "max"]
_TIMES: _Operator = "*"
_OPERATORS: dict[str, _Operator] = {
    "+": "+",
    "-": "-",
    "*": "*",
    "/": "/",
    "@Min": "min",
    "@Max": "max",
}
_FOLDS: dict[_Operator, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "min": min,
    "max": max,
}


def lower_arithmetic(formula: Node, scope: Scope) -> LinearForm:
    left, relation, right = formula.children
    total = _Sum()
    total.add(left, positive=relation.kind != "AT_LEAST")
    total.add(right, positive=relation.kind == "AT_LEAST")
    terms = tuple(
        Term(coefficient, scope.atom(node, sums=True), binds=True)
        for coefficient, node in total.operands
        if node.kind == "atom"
    )
    if not terms:
        raise formula.error("a rule needs at least one atom", "add one, or remove the rule")
    summed = _summed_variables([term.atom for term in terms])
    for node in total.counted:
        if node.text not in summed:
            fix = f"sum over it by writing +{node.text} in an atom"
            raise node.error(f"{node.text} is not a summation variable, so it has no count", fix)
    guards = tuple(scope.comparison(node) for _, node in total.operands if node.kind != "atom")
    for variable in (variable for guard in guards for variable in variables_in(guard)):
        name, span = variable.name, variable.span
        if name in summed:
            fix = f"move the comparison to a filter: {{{name}: ...}}"
            raise span.error(f"the summation variable {name} cannot be compared here", fix)
        if name not in scope.variables:
            fix = f"use {name} in an atom, or quote it as a constant"
            raise span.error(f"the variable {name} is unbound", fix)
    # As in Java PSL, the same operands in another order make another rule.
    identity = (relation.kind, terms, guards, total.constant)
    return LinearForm(terms, total.constant, relation.kind == "EQUALS", guards, identity)


@dataclass
class _Sum:
    """The operands of a rule, moved to one side."""

    operands: list[tuple[Coefficient, Node]] = field(default_factory=list)  # atoms, comparisons
    constant: Coefficient = 0.0
    counted: list[Node] = field(default_factory=list)  # the X of each |X|

    def add(self, node: Node, positive: bool) -> None:
        node = ungrouped(node)
        if not _has_operand(node):
            value = self._coefficient(node)
            self.constant = _combine("+" if positive else "-", self.constant, value, node.span)
        elif node.kind == "sum":
            for symbol, child in _chain(node):
                self.add(child, positive != (symbol == "-"))
        else:
            coefficient, operand = self._product(node)
            sign = 1.0 if positive else -1.0
            self.operands.append((_combine("*", sign, coefficient, node.span), operand))

    def _product(self, node: Node) -> tuple[Coefficient, Node]:
        """Split `coefficient * atom / divisor`."""
        coefficient: Coefficient = 1.0
        operand, divided = None, False
        for symbol, factor in _chain(node) if node.kind == "product" else [(_TIMES, node)]:
            if not _has_operand(factor):
                divided = divided or (operand is not None and symbol == "/")
                if operand and not divided:
                    fix = f"write {factor.span.text} * {operand.span.text}"
                    raise factor.error("a coefficient comes before its atom", fix)
                coefficient = _combine(symbol, coefficient, self._coefficient(factor), factor.span)
                continue
            found = _operand(factor)
            if operand or symbol == "/":
                raise factor.error(
                    "a rule is linear: it cannot multiply atoms or divide by one",
                    "join the atoms with + or -, or write a logical rule with &",
                )
            operand = found
        assert operand
        return coefficient, operand

    def _coefficient(self, node: Node) -> Coefficient:
        node = ungrouped(node)
        children = node.children
        if node.kind == "number" or (node.kind == "negative" and children[1].kind == "number"):
            return read_number(node)
        if node.kind == "cardinality":
            self.counted.append(children[1])
            return Cardinality(children[1].text)
        if node.kind == "extremum":
            name = children[0]
            if name.text not in _OPERATORS:
                fix = suggest(name.text, ("@Min", "@Max"))
                raise name.error(f"there is no function {name.text}", fix)
            first, second = self._coefficient(children[2]), self._coefficient(children[4])
            return _combine(_OPERATORS[name.text], first, second, node.span)
        _refuse_unless(node, "sum", "product")
        (_, head), *rest = _chain(node)
        value = self._coefficient(head)
        for symbol, child in rest:
            value = _combine(symbol, value, self._coefficient(child), child.span)
        return value


def _has_operand(node: Node) -> bool:
    return node.kind in ("atom", "comparison") or any(map(_has_operand, node.children))


def _chain(node: Node) -> list[tuple[_Operator, Node]]:
    """The parts of a sum or product, each with the operator before it: * where none is written."""
    parts: list[tuple[_Operator, Node]] = []
    symbol: _Operator | None = _TIMES
    for child in node.children:
        if child.kind in ("PLUS", "MINUS", "TIMES", "DIVIDED"):
            symbol = _OPERATORS[child.text]
        elif symbol or _has_operand(child):
            parts.append((symbol or _TIMES, child))
            symbol = None
        else:
            raise child.error("an operator is missing before this", "add * to multiply")
    return parts


def _operand(factor: Node) -> Node:
    inner = ungrouped(factor)
    if inner.kind == "extremum":
        raise factor.error("@Min and @Max take coefficients, not atoms", "write one rule for each")
    _refuse_unless(inner, "atom", "comparison", "sum", "product")
    if inner.kind in ("sum", "product"):
        raise factor.error(
            "atoms in parentheses cannot be multiplied or divided",
            "give each atom its own coefficient: 2 * A(X) + 2 * B(X)",
        )
    return inner


def _refuse_unless(node: Node, *kinds: str) -> None:
    if node.kind == "negative":
        fix = f"write -1 * {node.children[1].span.text}"
        raise node.error("only a number can have a minus of its own", fix)
    if node.kind == "negation":
        raise node.error("an arithmetic rule has no negation", "write 1 - A(X) for !A(X)")
    if node.kind not in kinds:
        symbol = node.children[1]
        fix = "write + between atoms, or write a logical rule with ->"
        raise symbol.error(f"an arithmetic rule has no `{symbol.text}`", fix)


def _combine(symbol: _Operator, left: Coefficient, right: Coefficient, span: Span) -> Coefficient:
    if symbol == "/" and right == 0:
        raise span.error("division by zero", "divide by another number")
    if isinstance(left, float) and isinstance(right, float):
        return bounded(_FOLDS[symbol](left, right), span) + 0.0  # never -0.0
    if (symbol, left) in (("*", 1.0), ("+", 0.0)):
        return right
    operation = Operation(symbol, left, right, span)
    if _operations(operation) > MAX_OPERATIONS:
        cause = f"a coefficient has more than the limit of {MAX_OPERATIONS} operations"
        raise span.error(cause, "simplify it")
    return operation


def _operations(value: Coefficient) -> int:
    if not isinstance(value, Operation):
        return 0
    return 1 + _operations(value.left) + _operations(value.right)


def _summed_variables(atoms: list[Atom]) -> set[str]:
    summed = {name for atom in atoms for name in atom.summed}
    seen = set()
    for variable in (variable for atom in atoms for variable in variables_in(atom)):
        if variable.name in summed and variable.name in seen:
            raise variable.span.error(
                f"the summation variable {variable.name} occurs more than once",
                "give each sum a variable of its own",
            )
        seen.add(variable.name)
    return summed
