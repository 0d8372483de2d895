"""The statements that declare predicates and domains."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Literal, cast

from pslpy.errors import suggest
from pslpy.language.conditions import read_condition, unbound_variables
from pslpy.language.kinds import canonical
from pslpy.language.model import Argument, Mode, Predicate, where_needs
from pslpy.language.scope import Scope, Vocabulary, check_length, check_shape, find_predicate
from pslpy.language.syntax import Node, is_whole, read_mode, read_text, refuse_repeats

MAX_RANGE_VALUES = 1_000_000  # in all of a model's domains
STRUCTURES = ("partition", "tree", "forest")

_Role = Literal["observed", "target", "latent"]


def declare_predicate(node: Node, vocabulary: Vocabulary) -> None:
    """Everything but the `where` clause, which may use predicates declared later."""
    role, name = node.children[:2]
    parameters, computed = node.all("parameter"), node.first("computed")
    check_shape(name, len(parameters))
    predicate = Predicate(name.text, (Argument(),) * len(parameters))
    if vocabulary.complete:
        predicate = find_predicate(vocabulary.predicates, name.span, len(parameters))
    earlier = vocabulary.predicates.get(predicate.key)
    if earlier and earlier.role and earlier.span:
        cause = f"{name.text} is already declared at {earlier.span.place}"
        raise name.error(cause, "keep one declaration; predicate names ignore case")
    # Known from here on, so that a fault below does not spread to the rules that use it.
    vocabulary.predicates[predicate.key] = replace(
        predicate,
        arguments=tuple(map(_read_parameter, parameters, predicate.arguments)),
        role=cast(_Role, role.text),
        span=node.span,
        function=read_mode(computed.children[1]) if computed else None,
    )
    refuse_repeats([p.all("NAME")[0] for p in parameters if p.first("COLON")], "argument name")
    ones = [one for parameter in parameters for one in parameter.all("ONE")]
    if len(ones) > 1:
        raise ones[1].error("a predicate has at most one `one` argument", "remove this `one`")
    if computed and role.text != "observed":
        raise computed.error("only an observed predicate can be computed", "declare it `observed`")


def attach_where(node: Node, vocabulary: Vocabulary) -> None:
    where = node.first("where")
    predicate = vocabulary.predicates.get(node.children[1].text.upper())
    if where is None or predicate is None or predicate.span != node.span:
        return
    if not predicate.inferred:
        raise where.error(
            "`where` chooses the atoms to infer, and an observed predicate has none",
            "remove the clause, or declare the predicate with `target`",
        )
    check_length(where)
    used = set(_variable_names(where))
    arguments = tuple(_named(argument, predicate, used, where) for argument in predicate.arguments)
    named = {argument.name: argument for argument in arguments if argument.name}
    condition = read_condition(where.children[1], Scope(vocabulary, dict(named)))
    if used.isdisjoint(named):
        raise where.error(
            f"this `where` uses none of the arguments of {predicate.name}",
            f"use {', '.join(named)}"
            if named
            else "name them, as in `Trusts(A: Person, B: Person)`",
        )
    for variable in unbound_variables(condition, named.keys()):
        raise variable.span.error(
            f"the variable {variable.name} is unbound",
            "use an argument's name, or bind it with an atom that is not negated",
        )
    vocabulary.predicates[predicate.key] = replace(predicate, arguments=arguments, where=condition)


def attach_structure(node: Node, vocabulary: Vocabulary) -> None:
    _, name, _, shape = node.children
    predicate = find_predicate(vocabulary.predicates, name.span)
    if shape.text not in STRUCTURES:
        raise shape.error(f"there is no structure {shape.text}", suggest(shape.text, STRUCTURES))
    if predicate.structure:
        raise name.error(f"{predicate.name} has a second `structure` statement", "keep one")
    pairs = shape.text == "partition"
    if not predicate.inferred or predicate.arity != 2 or (predicate.one is None) != pairs:
        needed = "two arguments and no `one`" if pairs else "two arguments, of which one is `one`"
        raise name.error(
            f"a {shape.text} needs an inferred predicate with {needed}",
            f"declare `target {predicate.name}({'Item, Item' if pairs else 'Node, one Node'})`",
        )
    structure = Mode(shape.text, span=shape.span)
    vocabulary.predicates[predicate.key] = replace(predicate, structure=structure)


def refuse_where_cycles(predicates: Mapping[str, Predicate]) -> None:
    try:
        TopologicalSorter(where_needs(predicates)).prepare()
    except CycleError as error:
        cycle = [predicates[key] for key in reversed(error.args[1])]
        assert cycle[0].span
        raise cycle[0].span.error(
            f"`where` clauses form a cycle: {' needs '.join(each.name for each in cycle[:20])}",
            "choose the atoms of one of them by observed predicates alone",
        ) from None


def declare_domain(node: Node, vocabulary: Vocabulary, kinds: Mapping[str, Argument]) -> None:
    """`kinds` has an argument of each type that the declarations use."""
    _, name, _, body = node.children
    if name.text in vocabulary.domains:
        raise name.error(f"the domain of {name.text} is given twice", "keep one")
    if name.text not in kinds:
        fix = suggest(name.text, kinds) or f"declare one, as in `target Member(Item, {name.text})`"
        raise name.error(f"no declared predicate has an argument of type {name.text}", fix)
    if body.kind == "range":
        room = MAX_RANGE_VALUES - vocabulary.domain_values
        members = [(str(number), body) for number in _read_range(body, room)]
    else:
        members = [(read_text(each), each) for each in body.all("NAME", "STRING", "signed")]
    domain: dict[str, None] = {}
    kind = kinds[name.text].kind
    for text, member in members:
        if kind != "UniqueStringID":
            text = canonical(text, kind, member.span)
        if text in domain:
            raise member.error(f"{text[:40]!r} is in this domain twice", "keep one")
        domain[text] = None
    vocabulary.domains[name.text] = domain
    vocabulary.domain_values += len(domain)


def _read_parameter(node: Node, given: Argument) -> Argument:
    *names, type_ = (each.text for each in node.all("NAME"))
    return replace(given, name=names[0] if names else None, type=type_, one=bool(node.all("ONE")))


def _variable_names(node: Node) -> Iterator[str]:
    if node.kind == "NAME":
        yield node.text
    for child in node.children[node.kind == "atom" :]:
        yield from _variable_names(child)


def _named(argument: Argument, predicate: Predicate, used: set[str], where: Node) -> Argument:
    """An argument with no name answers to its type, if the `where` clause calls it that."""
    type_ = argument.type
    if argument.name or type_ not in used or any(a.name == type_ for a in predicate.arguments):
        return argument
    if sum(a.type == type_ and not a.name for a in predicate.arguments) > 1:
        cause = f"{predicate.name} has several arguments that {type_} could mean"
        raise where.error(cause, f"name them: {predicate.name}(A: {type_}, B: {type_})")
    return replace(argument, name=type_)


def _read_range(node: Node, room: int) -> range:
    ends = node.all("signed")
    for end in ends:
        if not is_whole(end.text) or len(end.text) > 18 or str(int(end.text)) != end.text:
            raise end.error(
                "a range runs between whole numbers of up to 18 digits, with no leading zeros",
                "list other constants in braces: {01, 02, 03}",
            )
    low, high = (int(end.text) for end in ends)
    if low > high:
        raise node.error("this range is empty", f"write {high}..{low}")
    if high - low >= room:
        cause = f"the domains have more than the limit of {MAX_RANGE_VALUES:,} values"
        raise node.error(cause, "leave the domain out, and the data will supply it")
    return range(low, high + 1)
