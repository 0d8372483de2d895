"""Learning through latent variables: paired-dual learning, and the two methods it speeds up.

All minimise the energy with the truth clamped, less the energy with every variable free
(Bach, Huang, Boyd-Graber and Getoor, ICML 2015). They differ in how well they solve the two
inner problems before they move the weights.
"""

from collections.abc import Iterator
from functools import partial
from itertools import count

from pslpy.arrays import Floats
from pslpy.learning.chain import Chain
from pslpy.learning.settings import Em, Latent, PairedDual, Primal
from pslpy.learning.steps import Steps
from pslpy.learning.task import Round, Task

_REACH = 0.1
_MOMENTUM = 0.0  # the chains already lag behind the weights


def paired_dual(task: Task, settings: PairedDual) -> Iterator[Round]:
    pair, iterations = _Pair(task, settings, local=True), settings.iterations + settings.warmup
    while True:
        jobs = (partial(chain.advance, pair.steps.weights, iterations) for chain in pair.chains)
        yield pair.update(*task.host.side_by_side(*jobs))
        iterations = settings.iterations


def primal(task: Task, settings: Primal) -> Iterator[Round]:
    pair = _Pair(task, settings)
    jobs = [partial(chain.solve, pair.steps.weights, settings.precision) for chain in pair.chains]
    while True:
        yield pair.update(*task.host.side_by_side(*jobs))


def em(task: Task, settings: Em) -> Iterator[Round]:
    pair = _Pair(task, settings)
    clamped, free = pair.chains
    for done in count():
        if done % settings.updates == 0:
            guessed = clamped.solve(pair.steps.weights, settings.precision)
        yield pair.update(guessed, free.solve(pair.steps.weights, settings.precision))


class _Pair:
    def __init__(self, task: Task, settings: Latent, *, local: bool = False) -> None:
        self.chains = Chain(task, clamped=True, local=local), Chain(task, local=local)
        self.steps = Steps(task, settings.step, _REACH, rescale=True, momentum=_MOMENTUM)
        if not settings.level:
            self.steps.states.clear()
        self._task, self._regularization = task, settings.regularization

    def update(self, clamped: Floats, free: Floats) -> Round:
        objective, gradient = contrast(
            self._task, self.steps.weights, clamped - free, self._regularization
        )
        self.steps.take(gradient)
        return self.steps.round(objective, sum(chain.iterations for chain in self.chains))


def contrast(
    task: Task, weights: Floats, excess: Floats, regularization: float
) -> tuple[float, Floats]:
    """The objective for each labelled target, and its gradient, from the `excess` of penalties.

    The regulariser counts once for each weight, so it matters less where there are more data.
    """
    pull = regularization / task.scale * task.learnable * weights
    labelled = task.labelled.sum()
    return float((weights * (excess + pull / 2)).sum() / labelled), (excess + pull) / labelled
