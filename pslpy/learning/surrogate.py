"""The default stand-in for entropy, without which weights of 0 would explain any data."""

import re
from statistics import median

from pslpy.grounding.database import Database
from pslpy.language.model import CheckedModel, Rule
from pslpy.language.source import Source
from pslpy.learning.saving import weight_text

_HEADING = "# Added by learning, in place of entropy. Predictions need these too."
_PRIOR = re.compile(r"[^:]+: \S+\(X1[X\d, ]*\) = [\d.]+ \^2")


def default_surrogate(database: Database, weight: float | None, *, plain: bool) -> Source | None:
    """A fixed squared prior on every inferred predicate, if the model has no fixed rule.

    With `plain` they lack the word `fixed`, so that Java PSL can read them.
    """
    model = database.model
    if weight == 0 or any(rule.fixed and rule.weight for rule in model.rules):
        return None
    if any(_HEADING in source.text for source in model.sources):
        return None
    if weight is None:
        weight = median([abs(rule.weight) for rule in model.rules if rule.weight] or [1.0])
    label = weight_text(weight) + ("" if plain else " fixed")
    lines = ["", _HEADING]
    for key, predicate in model.predicates.items():
        if database.atoms[key].variables:
            atom = f"{predicate.name}({', '.join(f'X{at + 1}' for at in range(predicate.arity))})"
            lines.append(f"{label}: {atom} = {_rest(model, key):g} ^2")
    return Source("<entropy surrogate>", "\n".join(lines) + "\n")


def is_surrogate(rule: Rule) -> bool:
    """Whether learning added this rule, now or before. It stays fixed even without the word."""
    return bool(_PRIOR.fullmatch(rule.span.text)) and (
        _HEADING in rule.span.source.text[: rule.span.start]
    )


def _rest(model: CheckedModel, key: str) -> float:
    """Where a prior must pull for the rules to have the whole range: against them, or to 0.5."""
    raises = lowers = False
    for rule in model.rules:
        for term in (term for term in rule.terms if term.atom.predicate == key):
            if rule.equality or not isinstance(term.coefficient, int | float):
                return 0.5
            push = term.coefficient * (-1 if (rule.weight or 0) < 0 else 1)
            raises, lowers = raises or push < 0, lowers or push > 0
    return 0.5 if raises == lowers else float(lowers)
