"""What a learned model keeps for search, beside its weights, as named arrays."""

import numpy as np

from pslpy.arrays import Floats
from pslpy.errors import PSLError
from pslpy.grounding.program import GroundProgram
from pslpy.inference.search.guide import COMMON_FEATURES, Guide, untrained
from pslpy.inference.search.restarts import VARIED
from pslpy.learning.slots import rule_weights, weight_tables
from pslpy.learning.tables import Tables, rule_name

_ALPHA, _GUIDE, _CLASSIFIER = "rgs.alpha", "rgs.guide", "classifier"


def classifier_tables(program: GroundProgram, weights: list[Floats], earlier: Tables) -> Tables:
    """They share their keys with the rules' own tables."""
    unused = {f"{rule_name(program.rules[at])}." for at in program.keys if not weights[at].any()}
    keyed = weight_tables(program, weights, earlier, _CLASSIFIER)
    tables = {
        name: own for name, own in keyed.items() if name.removesuffix(_CLASSIFIER) not in unused
    }
    for at, name in _names(program, _CLASSIFIER).items():
        if at not in program.keys:
            tables[name] = weights[at]
    return {**tables, **alpha_tables(VARIED)}


def saved_classifier(program: GroundProgram, tables: Tables) -> list[Floats] | None:
    if _ALPHA not in tables:
        return None
    weights = rule_weights(program, tables, _CLASSIFIER)
    for at, name in _names(program, _CLASSIFIER).items():
        if at not in program.keys and name in tables:
            weights[at] = saved_numbers(tables, name, 1)
    return weights


def alpha_tables(alpha: float) -> Tables:
    return {_ALPHA: np.array([alpha])}


def saved_alpha(tables: Tables) -> float:
    alpha = float(saved_numbers(tables, _ALPHA, 1)[0]) if _ALPHA in tables else VARIED
    return alpha if 0 <= alpha <= 1 else VARIED


def guide_tables(program: GroundProgram, guide: Guide) -> Tables:
    tables = {
        name: np.array([guide.surface[at], guide.forecast[at]])
        for at, name in _names(program, "guide").items()
    }
    common = [guide.steps, guide.surface[-1], *guide.forecast[-COMMON_FEATURES:]]
    return {**tables, _GUIDE: np.array(common)}


def saved_guide(program: GroundProgram, tables: Tables) -> Guide | None:
    if _GUIDE not in tables:
        return None
    guide, common = (
        untrained(len(program.rules)),
        saved_numbers(tables, _GUIDE, 2 + COMMON_FEATURES),
    )
    guide.surface[-1], guide.forecast[-COMMON_FEATURES:] = common[1], common[2:]
    for at, name in _names(program, "guide").items():
        if name in tables:
            guide.surface[at], guide.forecast[at] = saved_numbers(tables, name, 2)
    return guide._replace(steps=max(int(common[0]), 0)).bounded()


def _names(program: GroundProgram, ending: str) -> dict[int, str]:
    return {
        at: f"{rule_name(rule)}.{ending}"
        for at, rule in enumerate(program.rules)
        if not rule.hard and rule.repeats is None
    }


def saved_numbers(tables: Tables, name: str, count: int) -> Floats:
    if (tables[name].dtype, tables[name].shape) != (float, (count,)):
        raise PSLError(f"the model's table {name} is damaged", fix="learn the model again")
    return tables[name]
