"""The string similarities that a model can declare, as in `observed Alike(Name, Name) = jaro`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from pslpy.arrays import Floats
from pslpy.language.model import Predicate
from pslpy.language.modes import mode_error, settings_for

# Each one's place in RapidFuzz, and its score for equal strings.
_SCORERS = {
    "jaro": ("distance.Jaro.normalized_similarity", 1),
    "jaro_winkler": ("distance.JaroWinkler.normalized_similarity", 1),
    "levenshtein": ("distance.Levenshtein.normalized_similarity", 1),
    "damerau_levenshtein": ("distance.DamerauLevenshtein.normalized_similarity", 1),
    "indel": ("distance.Indel.normalized_similarity", 1),
    "token_sort": ("fuzz.token_sort_ratio", 100),
    "token_set": ("fuzz.token_set_ratio", 100),
    "partial": ("fuzz.partial_ratio", 100),
}


@dataclass(frozen=True)
class _Options:
    cutoff: float = field(default=0.0, metadata={"at_least": 0, "at_most": 1})  # below it, 0
    clean: bool = False  # first lower the case, and turn all but letters and digits into spaces


def similarity(predicate: Predicate) -> Callable[[Sequence[str], Sequence[str]], Floats]:
    """The batch function that a predicate's declaration names."""
    mode = predicate.function
    assert mode is not None
    options = settings_for(mode, dict.fromkeys(_SCORERS, _Options), "function")
    if predicate.arity != 2:
        cause = f"{mode.name} compares 2 arguments, and {predicate.name} has {predicate.arity}"
        raise mode_error(mode, cause, f"declare it as {predicate.name}(Name, Name)")
    path, full_score = _SCORERS[mode.name]

    def compare(left: Sequence[str], right: Sequence[str]) -> Floats:
        import rapidfuzz

        processor = rapidfuzz.utils.default_process if options.clean else None
        scores = pairwise(attrgetter(path)(rapidfuzz), left, right, processor) / full_score
        # A score of exactly the cutoff must not fall below it by rounding.
        return np.where(scores >= options.cutoff - 1e-12, scores, 0.0)

    return compare


def pairwise(
    scorer: Callable, left: Sequence[str], right: Sequence[str], processor: Callable | None = None
) -> Floats:
    """One of RapidFuzz's scorers, on each pair of strings."""
    from rapidfuzz.process import cpdist

    return np.asarray(cpdist(left, right, scorer=scorer, processor=processor, dtype=np.float64))
