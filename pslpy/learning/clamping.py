"""The potentials that a chain iterates on: all of a part's, or those left by fixing the truth."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, Ints, compact
from pslpy.inference.knots import Knots, find_knots
from pslpy.inference.rows import Potentials, add_penalties
from pslpy.learning.hosts import Part

_PIECE = 1 << 18  # rows that are folded at once


class Share(NamedTuple):
    """A part's potentials, over its variables that are `free`."""

    free: Flags
    tied: list[Potentials]  # those that need local copies
    lone: list[Potentials]  # the others, if this part counts them
    knots: Knots  # of the others that every holder of their variable has
    unbent: Knots | None  # of those that only this one has; they have no knot inside (0, 1)
    settled: Floats  # by weight: the penalties of the potentials that have no free variable


def unclamped(part: Part) -> Share:
    problem, own = part.problem, part.counted.potentials
    tied, lone = [p for p in own if not _is_lone(p)], [p for p in own if _is_lone(p)]
    free = np.ones(problem.program.variable_count, bool)
    return Share(free, tied, lone, problem.knots, None, np.zeros(problem.offsets[-1]))


def clamped(part: Part, truth: Floats) -> Share:
    """`truth` is over the part's variables, and NaN for those that stay free."""
    free, known, room = np.isnan(truth), np.nan_to_num(truth), part.problem.room
    numbers = np.where(free, np.cumsum(free) - 1, -1).astype(np.int32)
    settled, shared = np.zeros(part.problem.offsets[-1]), np.zeros(int(free.sum()), bool)
    shared[numbers[part.boundary][free[part.boundary]]] = True

    def folded(potentials: Iterable[Potentials], sums: Floats) -> Iterator[Potentials]:
        for piece in _pieces(potentials):
            widths = free[piece.variables].sum(axis=1) if len(shared) else np.zeros(1, int)
            if not piece.hard and not widths.all():
                fixed = piece.take(np.flatnonzero(widths == 0)) if widths.any() else piece
                add_penalties(fixed, known, sums)
            yield from _folded(piece, widths, known, numbers)

    def kept(potentials: Iterable[Potentials]) -> list[Potentials]:
        return [own.held(room.shelve) for own in potentials if own.size]

    own = part.counted.potentials
    tied, newly_lone, unbent = (list[Potentials]() for _ in range(3))
    for piece in folded((p for p in own if not _is_lone(p)), settled):
        if not _is_lone(piece):
            tied += kept([piece])
        elif (copied := shared[piece.variables[:, 0]]).any():
            # Other holders lack these rows. Polynomials add up across parts, but bends do not.
            places = -piece.constants / piece.coefficients[:, 0]
            bent = copied & (places > 0) & (places < 1)
            for kind, rows in ((tied, bent), (unbent, copied & ~bent), (newly_lone, ~copied)):
                kind += kept([piece.take(np.flatnonzero(rows))])
        else:
            newly_lone += kept([piece])
    lone = curved = kept(folded(filter(_is_lone, own), settled))
    if part.problem is not part.counted:
        curved = kept(folded(filter(_is_lone, part.problem.potentials), np.zeros_like(settled)))
    knots = find_knots(newly_lone + curved, len(shared), room)
    summed = find_knots(unbent, len(shared), room) if shared.any() else None
    return Share(free, tied, newly_lone + lone + unbent, knots, summed, settled)


def _is_lone(potentials: Potentials) -> bool:
    return not potentials.hard and potentials.variables.shape[1] == 1


def _pieces(potentials: Iterable[Potentials]) -> Iterator[Potentials]:
    for whole in potentials:
        yield from (whole.take(slice(at, at + _PIECE)) for at in range(0, whole.size, _PIECE))


def _folded(
    whole: Potentials, widths: np.ndarray, known: Floats, numbers: Ints
) -> Iterator[Potentials]:
    """The rows that hold latent variables and can still be violated, by their new width."""
    for width in np.flatnonzero(np.bincount(widths)[1:]) + 1:
        part = whole.take(np.flatnonzero(widths == width))
        renumbered = numbers[part.variables]
        latent = renumbered >= 0
        coefficients = np.broadcast_to(part.coefficients, latent.shape)[latent].reshape(-1, width)
        constants = part.constants + (part.coefficients * known[part.variables]).sum(axis=1)
        shared = (coefficients == coefficients[0]).all()
        part = part._replace(
            variables=renumbered[latent].reshape(-1, width),
            coefficients=coefficients[:1].copy() if shared else coefficients,
            constants=constants,
        )
        worst = constants + np.maximum(part.coefficients, 0).sum(axis=1)
        if (rows := np.flatnonzero((worst > 0) | part.equality)).size:
            part = part.take(rows)
            yield part._replace(constants=compact(part.constants))
