"""Every combination of modes works and agrees with the plain run, or is refused before any work.

python -m tests.bench.modes          any two choices meet at least once
python -m tests.bench.modes 3        any three do
python -m tests.bench.modes all      the whole product, which takes days
"""

import sys
import tempfile
import traceback
import warnings
from collections import Counter
from contextlib import contextmanager
from itertools import combinations, product
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import pytest

import pslpy
from pslpy.learning.settings import LEARNERS
from tests.bench.example_data import clinic
from tests.bench.harness import print_table
from tests.dask_cluster import local_cluster
from tests.postgres_server import running_server


class Modes(NamedTuple):
    learner: str | None
    inference: str
    latent: bool
    per: bool
    function: bool
    structure: bool
    budget: str | None  # where the bought rows come from
    store: str = "memory"
    memory: str | None = None
    cluster: str | None = None  # what happens to a large component

    def plain(self):
        """The same model, in one process and in memory."""
        return self._replace(**self._field_defaults)


_EITHER = (False, True)
CHOICES = Modes(
    (None, *LEARNERS),
    ("admm(tolerance=1e-6)", "rgs(restarts=3)", "rgs(restarts=3, start=admm)"),
    *[_EITHER] * 4,
    budget=(None, "table", "provider"),
    store=("memory", "duckdb", "postgresql"),
    memory=(None, "400MB"),
    cluster=(None, "whole", "cut"),
)
_ALWAYS = """
observed Symptom(Patient, Illness)
observed Contact(Patient, Patient)
target Has(Patient, one Illness)
1: Symptom(P, I) -> Has(P, I) ^2
0.3: Contact(P, Q) & Has(P, I) -> Has(Q, I) ^2
2: Swab(P, I) -> Has(P, I) ^2
0.1: !Has(P, I) ^2
observed Swab(P: Patient, Illness)"""
_PARTS = {
    "budget": " cost 1 per P\nacquire anytime(budget=0.5)",
    "latent": """
latent Frail(Patient)
1: Symptom(P, 'flu') -> Frail(P) ^2
0.7: Frail(P) -> Has(P, 'flu') ^2
0.4: !Frail(P) ^2""",
    "per": "\n0.2 per(I, J): Symptom(P, I) -> Has(P, J) ^2",
    "function": """
observed Alike(Patient, Patient)
0.2: Contact(P, Q) & Alike(P, Q) & Has(P, I) -> Has(Q, I) ^2""",
    "structure": """
target Same(A: Patient, B: Patient) where Contact(A, B)
structure Same: partition
0.6: Contact(A, B) & Symptom(A, I) & Symptom(B, I) -> Same(A, B)
0.1: !Same(A, B)""",
}
_BRIEFLY = {"paired_dual": "rounds=2, refine=1", "em": "rounds=2, updates=2"}


def model_text(modes):
    parts = [text for name, text in _PARTS.items() if getattr(modes, name)]
    if modes.learner:
        parts.append(f"\nlearn {modes.learner}({_BRIEFLY.get(modes.learner, 'rounds=2')})")
    return "".join([_ALWAYS, *parts, f"\ninfer {modes.inference}\n"])


def refusals(modes):
    """A few words of each refusal in docs/limits.md that applies."""
    searched, structured = modes.inference.startswith("rgs"), modes.learner in ("dcd", "amortize")
    applies = {
        "cannot serve admm": structured and not searched,
        "admm cannot keep": modes.structure and not searched,
        "learner cannot keep": modes.structure and modes.learner and not structured,
        "cannot start from admm under a budget": modes.budget and "start=" in modes.inference,
        "store and a cluster": modes.store == "postgresql" and modes.cluster,
    }
    return tuple(words for words, does in applies.items() if does)


def alike(ones, others):
    return [1 / (1 + abs(int(a[1:]) - int(b[1:]))) for a, b in zip(ones, others, strict=True)]


class Outcome(NamedTuple):
    weights: list
    objective: float
    values: np.ndarray
    cost: float


class Trial:
    """Runs combinations on one small ward. `postgres` is a URL, and `cluster` a Dask client."""

    def __init__(self, folder, postgres=None, cluster=None):
        self._folder, self._cluster, self._plain = Path(folder), cluster, {}
        file = f"duckdb:///{self._folder / 'store.duckdb'}"
        self._stores = {"memory": None, "duckdb": file, "postgresql": postgres}
        ward = clinic(Random(1), 4)
        self._swabs = ward["Swab"]
        for folder, left_out in (("all", {"Scan"}), ("free", {"Scan", "Swab"})):
            (self._folder / folder).mkdir()
            for name in ward.keys() - left_out:
                lines = ("\t".join(map(str, row)) + "\n" for row in ward[name])
                (self._folder / folder / f"{name}.tsv").write_text("".join(lines))

    def _swab(self, patients):
        return [row for row in self._swabs if row[0] in patients]

    def verdict(self, modes):
        """`agrees`, or the cause of a refusal. Any other ending raises."""
        phases, expected = [], refusals(modes)
        try:
            outcome = self._run(modes, lambda phase, *_: phases.append(phase))
        except pslpy.PSLError as error:
            if not any(words in error.cause for words in expected):
                raise
            assert set(phases) <= {"loading"}, f"refused only after {set(phases)}: {error.cause}"
            return error.cause
        assert not expected, f"it ran, though {expected} is listed as refused"
        if modes == modes.plain():
            self._plain[modes] = outcome
        elif modes.plain() not in self._plain:
            self._plain[modes.plain()] = self._run(modes.plain(), lambda *_: None)
        _compare(modes, outcome, self._plain[modes.plain()])
        return "agrees"

    def _run(self, modes, progress):
        shared = {
            "data": self._folder / ("free" if modes.budget == "provider" else "all"),
            "providers": {"Swab": self._swab} if modes.budget == "provider" else None,
            "functions": {"Alike": alike} if modes.function else None,
            "store": self._stores[modes.store],
            "memory": modes.memory,
            "cluster": self._cluster if modes.cluster else None,
            "threads": 1,
            "progress": progress,
        }
        path = self._folder / "model.psl"
        path.write_text(model_text(modes))
        with warnings.catch_warnings(), _as_if_large(modes):
            warnings.simplefilter("ignore", pslpy.PSLWarning)
            if modes.learner:
                learned = pslpy.load(path).learn(output=path, **shared)
                assert not learned.learning.failed, learned.learning.message
            model = pslpy.load(path)
            result = model.infer(**shared)
        assert result.status == "solved", result.message
        assert "Has(p0, flu)" in str(result.explain("Has(p0, flu)"))
        has = result["Has"].sort_values(["Patient", "Illness"]).value.to_numpy()
        assert np.allclose(has.reshape(-1, 3).sum(axis=1), 1, atol=1e-4)
        assert modes.inference.startswith("admm") or set(has) == {0, 1}
        assert not modes.budget or 0 < result.cost <= result.full_cost / 2
        return Outcome(model.weights, result.objective, has, getattr(result, "cost", 0))


@contextmanager
def _as_if_large(modes):
    """The ward is too small to be spilled or cut, unless the thresholds for that are lowered."""
    with pytest.MonkeyPatch.context() as patch:
        if modes.memory:
            patch.setattr("pslpy.room.Room._fits", lambda room, size, share: not size)
        if modes.cluster == "cut":
            patch.setattr("pslpy.cluster.partition._WORTH_CUTTING", 0)
        yield


def _compare(modes, outcome, plain):
    # Another order of the groundings changes the last digits, and a learner's solves stop early.
    close = {"rtol": 2e-2, "atol": 2e-2} if modes.learner else {"rtol": 2e-4, "atol": 2e-3}
    for name, ours, theirs in zip(Outcome._fields, outcome, plain, strict=True):
        np.testing.assert_allclose(ours, theirs, err_msg=name, **close)


def covering(strength, choices=CHOICES):
    """Few combinations, among which any `strength` choices that may go together do so.

    Each refusal comes up too, alone and with each learner.
    """
    every = [Modes(*chosen) for chosen in product(*choices)]
    Random(0).shuffle(every)
    refused = {(m.learner, why): m for m in every if len(why := refusals(m)) == 1}
    allowed = [modes for modes in every if not refusals(modes)]
    if strength < 3:  # a policy takes thousands of round trips to learn on a cluster
        allowed = [m for m in allowed if not (m.learner and m.budget and m.cluster)]
    codes = np.array([list(map(tuple.index, choices, modes)) for modes in allowed])
    groups, base = list(combinations(range(len(choices)), strength)), codes.max() + 1
    meetings = codes[:, groups] @ base ** np.arange(strength)
    meetings += np.arange(len(groups)) * base**strength
    unmet, chosen = np.bincount(meetings.ravel()) > 0, list(refused.values())
    while unmet.any():
        best = unmet[meetings].sum(axis=1).argmax()
        unmet[meetings[best]] = False
        chosen.append(allowed[best])
    return chosen


def main(extent="2"):
    wanted = (
        [Modes(*chosen) for chosen in product(*CHOICES)]
        if extent == "all"
        else covering(int(extent))
    )
    verdicts = Counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        running_server() as server,
        local_cluster(2) as dask,
    ):
        trial = Trial(folder, server.url, dask)
        for modes in wanted:
            try:
                verdicts[trial.verdict(modes)] += 1
            except Exception:
                verdicts["failed"] += 1
                print(modes, traceback.format_exc(-3), sep="\n", file=sys.stderr, flush=True)
    print_table(
        [{"outcome": name, "combinations": count} for name, count in verdicts.most_common()]
    )
    return "failed" in verdicts


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
