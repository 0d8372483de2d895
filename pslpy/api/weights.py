"""Weights as a caller gives them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from pslpy.api.calls import whole_number
from pslpy.arrays import Floats
from pslpy.errors import PSLError
from pslpy.language.model import Rule


def with_overrides(rules: Sequence[Rule], own: list[Floats], given: Any) -> list[Floats]:
    """`own`, changed by a list for the weighted rules or for all rules, or a dict by rule."""
    if given is None:
        return own
    weights = list(own)
    for index, weight in _by_rule(rules, given).items():
        rule = rules[index]
        if rule.hard and (weight is None or weight == math.inf):
            continue
        if rule.hard:
            raise rule.span.error(f"rule {index} is hard, so it takes no weight", "give it None")
        if isinstance(weight, bool) or not isinstance(weight, Real) or not math.isfinite(weight):
            raise PSLError(f"the weight of rule {index} must be a finite number, not {weight!r}")
        # Passing back a `per` rule's written weight leaves its table alone.
        if weight != rule.weight:
            weights[index] = np.full(len(own[index]), float(weight))
    return weights


def _by_rule(rules: Sequence[Rule], given: Any) -> dict[int, Any]:
    written = [index for index, rule in enumerate(rules) if not rule.implied]
    if isinstance(given, Mapping):
        return {
            whole_number("a rule's number", k, 0, len(written) - 1): w for k, w in given.items()
        }
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise PSLError(f"the weights must be a list or a dict, not {given!r}")
    listed, weighted = list(given), [index for index in written if not rules[index].hard]
    if len(listed) not in (len(weighted), len(written)):
        raise PSLError(
            f"{len(listed)} weights were given for {len(weighted)} weighted rules",
            fix="give one for each, in file order, or a dict from rule numbers to weights",
        )
    return dict(zip(weighted if len(listed) == len(weighted) else written, listed, strict=True))
