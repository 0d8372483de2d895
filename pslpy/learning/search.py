"""Tries random changes to the weights, and keeps those that improve the metric itself."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from pslpy.learning.settings import Search
from pslpy.learning.task import Round, Task

_REACH = 0.01
_RULES_CHANGED = 3  # in a trial, on average


def search(task: Task, settings: Search) -> Iterator[Round]:
    """Each trial scales a few rules. A `per` rule's table is scaled as a whole."""
    own, sign = task.learnable, task.judge.metric.sign
    done = int(task.recalled.get("trials", 0))
    random = np.random.default_rng([task.seed, done])
    sizes = np.diff(task.problem.offsets)
    rules, rule_of = np.unique(np.repeat(np.arange(len(sizes)), sizes)[own], return_inverse=True)
    best, reach = task.recalled.get("best", task.first_weights()), _REACH * task.scale
    record, solution = task.judge(best)
    iterations, total, move, won = solution.iterations, best[own].sum(), np.zeros(len(rules)), False
    for trials in count(done + 1):
        if not won:  # else go on in the direction that helped
            chosen = random.random(len(rules)) < _RULES_CHANGED / (len(rules) + _RULES_CHANGED)
            chosen[random.integers(len(rules))] = True
            # Mixing short and long moves crosses the plateaus of metrics such as accuracy.
            move = chosen * random.normal(0, settings.step * random.lognormal(0, 0.7), len(rules))
        trial = best.copy()
        trial[own] = np.maximum((best[own] + reach) * np.exp(move.clip(-9, 9))[rule_of] - reach, 0)
        won = False
        if trial[own].any():
            trial[own] *= 1 if task.anchored else total / trial[own].sum()
            score, tried = task.judge(trial, start=solution.restart)
            iterations, won = iterations + tried.iterations, sign * score > sign * record
            if sign * score >= sign * record:
                best, record, solution = trial, score, tried
        yield Round(best, -sign * record, iterations, {"best": best, "trials": trials})
