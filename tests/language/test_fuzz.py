"""Damaged text gives a model or a PSLError, and nothing else."""

import random
import re

import pytest

from pslpy.errors import PSLError
from pslpy.language.check import read_model
from pslpy.language.model import Argument, Predicate
from pslpy.language.parser import parse_ground_atom, parse_mode
from pslpy.language.source import Source

LINES = r"""observed Knows(Person, Person) = alike(low=-1, name='x')
target Trusts(A: Person, B: Person) where Knows(A, C) & (!Knows(C, B) | A % B)
latent Member(Person, one Group)
domain Group = 1..5
domain Person = {1, '2', 007}
2.5 fixed: Knows(A, B) & (A != B) & !Member(A, 3) -> Trusts(A, B) | A == '1' ^2
-0.5 per(A): !Trusts(A, B) /* prior */
1: Member(P, 1) = 1
Trusts(A, +B) / |B| <= @Max[1, 2 * |B|] Member(A, '2') - (0.5 + 1e-1) . {B: Knows(A, B)}
Trusts(A, B) << (Knows(A, B) && ~Knows(B, A)) . # hard
2 Trusts(A, B) + (A - B) >= 1 / 2 .
infer admm(tolerance=1e-6, warm=true)
evaluate Trusts: auroc, f1(threshold=0.4)
weights 'a\'b.npz'""".splitlines()
PIECE = re.compile(r"\w+|->|[<>=!]=|\s|.")
PIECES = [*PIECE.findall("\n".join(LINES)), "\0", "é", "\ud800", "/*", "1e999", "9" * 5000, "\r"]
GIVEN = {
    name.upper(): Predicate(name, (Argument(kind="UniqueIntID"),) * 2)
    for name in ("Knows", "Trusts", "Member")
}


def damaged(rng, text):
    pieces = PIECE.findall(text)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(pieces) + 1)
        removed = rng.choice([0, 1, 1, 1, 4, 1000])
        pieces[at : at + removed] = rng.choices(PIECES, k=rng.randint(0, 2))
    return "".join(pieces)


def succeeds(function, *arguments):
    try:
        function(*arguments)
    except PSLError as error:
        assert all(fault.place and fault.excerpt and fault.fix for fault in error.faults), error
        return False
    return True


@pytest.mark.filterwarnings("ignore::pslpy.errors.PSLWarning")
@pytest.mark.parametrize("seed", range(4))
def test_damaged_text(seed):
    rng, outcomes = random.Random(seed), set()
    for _ in range(400):
        text = damaged(rng, "\n".join(rng.sample(LINES, rng.randint(1, 4))))
        outcomes.add(succeeds(read_model, [Source("m", text)], rng.choice([None, GIVEN])))
        succeeds(parse_mode, damaged(rng, "admm(tolerance=1e-6, name='x', steps=-3)"))
        succeeds(parse_ground_atom, damaged(rng, "Knows('1', 02)"), GIVEN)
    assert outcomes == {True, False}
