"""Messages about faults that only show once the rules meet the data."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from pslpy.arrays import Flags
from pslpy.errors import PSLError, warn
from pslpy.grounding.conditions import matches
from pslpy.grounding.database import Database
from pslpy.grounding.folding import fold
from pslpy.grounding.idle import why_idle
from pslpy.grounding.joins import needs_unlisted, whole_join
from pslpy.grounding.names import atom_texts, rule_text
from pslpy.grounding.program import Block, GroundProgram
from pslpy.grounding.provenance import find_groundings
from pslpy.grounding.sql import ABSENT
from pslpy.language.model import Variable
from pslpy.spelling import atom_text, constant_text, some

_EXAMPLES = 3
_ATOMS_SHOWN = 8
_RULES_SHOWN = 5


def unlisted_error(database: Database, index: int) -> PSLError:
    """Names an open atom that rule `index` needs, and that is neither observed nor a target."""
    rule, shared = database.model.rules[index], whole_join(database, index)
    (member,) = shared.members
    for found in matches(shared.join, database.store, pinned=False):
        if (needed := needs_unlisted(database, member, found.ids)) is not None:
            break
    assert needed is not None
    row = int(needed.argmax())
    codes = np.array([column[row] for column in found.substitution], np.int32)
    bound = dict(zip(rule.variables, database.store.decode(codes), strict=True))
    atom = next(
        term.atom
        for column, term in member.terms
        if found.ids[column][row] == ABSENT and database.atoms[term.atom.predicate].open
    )
    name = database.model.predicates[atom.predicate].name
    constants = [bound[a.name] if isinstance(a, Variable) else a.text for a in atom.arguments]
    return atom.span.error(
        f"{atom_text(name, constants)} is needed{_given(bound)},"
        " but it is neither observed nor a target",
        f"list it among the targets or observations of {name}, or add an atom to the rule's body"
        " that holds only where it is listed",
    )


def broken_message(program: GroundProgram) -> str:
    """Names the hard rules that the observations alone break, with examples."""
    counts: Counter[int] = Counter()
    for block in program.broken:
        counts[block.rule] += block.size
    return "\n".join(str(broken_error(program.database, *pair)) for pair in sorted(counts.items()))


def broken_error(database: Database, index: int, count: int) -> PSLError:
    rule = database.model.rules[index]
    times = "once" if count == 1 else f"{count:,} times"
    return PSLError(
        f"the observations alone break this hard rule, {times}",
        place=rule.span.place,
        excerpt="\n".join([f"    {rule_text(rule)}", *_broken_examples(database, index)]),
    )


def _broken_examples(database: Database, index: int) -> list[str]:
    rule = database.model.rules[index]
    groundings, rows = next(
        (groundings, rows)
        for groundings in find_groundings(database, index)
        for block, rows in fold(database, index, groundings)
        if not block.variables.shape[1]
    )
    examples = []
    for row in rows[:_EXAMPLES]:
        ids = groundings.atoms[(groundings.rows == row) & (groundings.atoms != ABSENT)]
        ids = ids[np.argsort(-database.known[ids], kind="stable")]
        shown = ids[:_ATOMS_SHOWN].tolist()
        facts = [
            f"{text} = {database.known[atom]:g}" if atom >= database.variable_count else text
            for text, atom in zip(atom_texts(database, shown), shown, strict=True)
        ]
        constants = database.store.decode(groundings.substitution[:, row])
        bound = {} if rule.implied else dict(zip(rule.variables, constants, strict=True))
        examples.append(f"  broken{_given(bound)} by {some(facts, len(ids))}")
    return examples


def _given(bound: Mapping[str, str]) -> str:
    pairs = ", ".join(f"{name} = {constant_text(text)}" for name, text in bound.items())
    return f" for {pairs}" if pairs else ""


def conflict_message(database: Database, blocks: Sequence[Block], headline: str = "") -> str:
    """Names hard groundings that contradict each other."""
    lines = [headline or "these hard rules cannot all hold, given the observations"]
    for index in sorted({block.rule for block in blocks}):
        rule = database.model.rules[index]
        ids = np.unique(np.concatenate([b.variables.ravel() for b in blocks if b.rule == index]))
        atoms = some(atom_texts(database, ids[:_ATOMS_SHOWN].tolist()), len(ids))
        lines += [f"  {rule.span.place}: {rule_text(rule)}", f"      on {atoms}"]
    return "\n".join(lines)


def warn_of_idle_parts(program: GroundProgram) -> None:
    warn_of_idle_rules(program.database, program.counts, {b.rule for b in program.broken})
    warn_of_idle_targets(program.database, program.mentioned)


def warn_of_idle_rules(database: Database, counts: Sequence[int], told: Collection[int]) -> None:
    """Say why rules have no groundings, but for those whose fault is `told` elsewhere."""
    rules = database.model.rules
    idle = [
        index
        for index, rule in enumerate(rules)
        if not counts[index] and index not in told and rule.repeats is None and not rule.implied
    ]
    if not idle:
        return
    lines = [
        "a rule has no groundings" if len(idle) == 1 else f"{len(idle):,} rules have no groundings"
    ]
    for index in idle[:_RULES_SHOWN]:
        rule = rules[index]
        lines += [f"  {rule.span.place}: {rule_text(rule)}", f"      {why_idle(database, index)}"]
    if rest := [str(index) for index in idle[_RULES_SHOWN:]]:
        lines += [f"  and so for the rules numbered {some(rest[:20], len(rest))}"]
    warn("\n".join(lines))


def warn_of_idle_targets(database: Database, mentioned: Flags) -> None:
    idle = np.flatnonzero(~mentioned)
    if len(idle):
        examples = some(atom_texts(database, idle[:_EXAMPLES]), len(idle))
        outcome = "keep the value in their row, or 0" if database.dataset.java else "get 0"
        warn(
            f"{len(idle):,} of {len(mentioned):,} targets are in no grounding that can be"
            f" violated, and {outcome}: {examples}"
        )
