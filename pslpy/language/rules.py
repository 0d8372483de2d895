"""A whole rule: its formula with its weight, exponent and filters."""

from collections.abc import Hashable
from dataclasses import replace

from pslpy.errors import suggest
from pslpy.language.arithmetic import lower_arithmetic
from pslpy.language.conditions import read_condition, variables_in
from pslpy.language.logical import lower_logical
from pslpy.language.model import Atom, Condition, Predicate, Rule, Term, Variable, leaves
from pslpy.language.scope import Scope, Vocabulary, check_length
from pslpy.language.syntax import Node, read_number, refuse_repeats


def read_rule(node: Node, vocabulary: Vocabulary) -> tuple[Rule, Hashable]:
    """The rule, and a value that it shares only with the rules that repeat it."""
    check_length(node)
    scope, weight, exponent = Scope(vocabulary), node.first("WEIGHT"), node.first("EXPONENT")
    kinds = [child.kind for child in node.children]
    formula = node.children[kinds.index("COLON") + 1 if weight else 0]
    logical = formula.kind != "relation"
    form = (lower_logical if logical else lower_arithmetic)(formula, scope)
    rule = Rule(
        form.terms,
        form.constant,
        form.equality,
        logical,
        form.guards,
        filters=(),
        weight=read_number(weight) if weight else None,
        squared=exponent is not None and exponent.text == "^2",
        span=node.span,
        weight_span=weight.span if weight else None,
        fixed="FIXED" in kinds,
    )
    refuse_repeats([*node.all("FIXED"), *(per.children[0] for per in node.all("per"))], "word")
    refuse_repeats([each.children[1] for each in node.all("filter")], "filter on")
    filters = tuple(_read_filter(each, rule, scope) for each in node.all("filter"))
    rule = replace(rule, filters=filters, per=_read_per(node, rule))
    return rule, (form.identity, frozenset(filters), frozenset(rule.per), rule.hard, rule.squared)


def sum_to_one_rule(predicate: Predicate) -> Rule:
    """The hard rule that a `one` argument implies."""
    span = predicate.span
    assert span
    arguments = tuple(
        Variable(name, span, summed=at == predicate.one)
        for at, name in enumerate(predicate.columns)
    )
    return Rule(
        (Term(1.0, Atom(predicate.key, arguments, span), binds=True),),
        constant=-1.0,
        equality=True,
        logical=False,
        guards=(),
        filters=(),
        weight=None,
        squared=False,
        span=span,
        implied=True,
    )


def _read_per(node: Node, rule: Rule) -> tuple[str, ...]:
    names = [name for per in node.all("per") for name in per.all("NAME")]
    refuse_repeats(names, "variable")
    variables = rule.variables
    for name in names:
        if name.text not in variables:
            cause = f"{name.text} is not an ordinary variable of this rule"
            raise name.error(cause, suggest(name.text, variables) or "remove per(...)")
    return tuple(name.text for name in names)


def _read_filter(node: Node, rule: Rule, scope: Scope) -> tuple[str, Condition]:
    _, name, _, body, _ = node.children
    summed = [variable for term in rule.terms for variable in term.atom.summed]
    if name.text not in summed:
        fix = suggest(name.text, summed) or f"write +{name.text} in an arithmetic rule's atom"
        raise name.error(f"{name.text} is not a summation variable, so it has no filter", fix)
    condition = read_condition(body, scope)
    allowed = {name.text, *rule.variables}
    for leaf in leaves(condition):
        if isinstance(leaf, Atom):
            predicate = scope.vocabulary.predicates[leaf.predicate]
            if predicate.inferred or predicate.force_open:
                cause = f"a filter cannot use {predicate.name}, which is open"
                raise leaf.span.error(cause, "filter by an observed predicate")
        for variable in variables_in(leaf):
            if variable.name not in allowed:
                raise variable.span.error(
                    f"the filter on {name.text} cannot use the variable {variable.name}",
                    f"use only {', '.join(sorted(allowed))} and quoted constants",
                )
    return name.text, condition
