from functools import cache
from random import Random
from unittest.mock import patch

import pytest

import pslpy
from pslpy.acquisition import training
from pslpy.locations import bundled
from tests.bench.example_data import clinic

CLINIC = (bundled("models") / "clinic" / "clinic.psl").read_text("utf-8")
TABLED = "0.5 per(I, J): Scan(P, I) -> Has(P, J)\n"
LINKED = "0.5: Contact(P, Q) & Swab(P, I) & !Scan(Q, I) & Has(P, I) -> !Has(Q, I)\n"
MODELS = {
    "admm": CLINIC + LINKED + "learn energy(rounds=5, refine=0)",
    "local": CLINIC + TABLED + "infer rgs\nlearn dcd(rounds=5)",
    "linked": CLINIC + LINKED + "infer rgs\nlearn dcd(rounds=5)",
}


def shallow(steps):
    """A short, narrow search teaches a poor policy, which must keep the same promises."""
    return patch.multiple(training, DEPTH=1, WIDTH=2, SHARES=training.SHARES[: steps + 2])


@cache
def _learned(kind):
    with shallow(steps=2):
        return pslpy.parse(MODELS[kind]).learn(clinic(Random(1), 3), threads=1)


@pytest.fixture(params=MODELS)
def kind(request):
    return request.param


@pytest.fixture
def text(kind):
    return MODELS[kind]


@pytest.fixture
def learned(kind):
    return _learned(kind)


@pytest.fixture
def ward():
    return clinic(Random(0), 8)


@pytest.fixture
def plain():
    """It has no policy, so it buys for the least confident first."""
    return pslpy.parse(CLINIC)
