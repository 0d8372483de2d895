"""Methods and atoms as users write them on the command line."""

from dataclasses import dataclass, field
from typing import Literal

import pytest

from pslpy.errors import PSLError
from pslpy.language.model import Argument, Mode, Predicate
from pslpy.language.modes import settings_for
from pslpy.language.parser import parse_ground_atom, parse_mode


@dataclass(frozen=True)
class Search:
    steps: int = field(default=10, metadata={"at_least": 1})
    alpha: float = field(default=0.5, metadata={"above": 0, "below": 2})
    warm: bool = False
    loss: Literal["hamming", "f1"] = "f1"
    rate: float | Literal["auto"] | None = field(default=1.0, metadata={"at_most": 1})
    label: str = ""


@dataclass(frozen=True)
class Budget:
    share: float


METHODS = {"search": Search, "budget": Budget}
PREDICATES = {
    "TRUSTS": Predicate("Trusts", (Argument(), Argument())),
    "AGE": Predicate("Age", (Argument(kind="UniqueIntID"),)),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("search", Search()),
        (" search ( ) ", Search()),
        ("search(steps=1e+4, alpha=1, warm=True,)", Search(10_000, 1.0, True)),
        ("search(loss=hamming, rate=auto)", Search(loss="hamming", rate="auto")),
        ("search(rate=none, label='a, b')", Search(rate=None, label="a, b")),
        ("budget(share=-002)", Budget(-2.0)),
    ],
)
def test_settings(text, expected):
    assert repr(settings_for(parse_mode(text), METHODS)) == repr(expected)


@pytest.mark.parametrize(
    ("text", "place", "fix"),
    [
        ("serch(steps=1)", "1:1", "did you mean search?"),
        ("search(step=1)", "1:8", "did you mean steps?"),
        ("search(warm=true, steps=1.5)", "1:19", "give it a whole number at least 1"),
        ("search(steps=true)", "1:8", "give it a whole number at least 1"),
        ("search(steps=1e30)", "1:8", "give it a whole number at least 1"),
        ("search(alpha=2)", "1:8", "give it a number above 0 and below 2"),
        ("search(warm=1)", "1:8", "give it true or false"),
        ("search(loss=haming)", "1:8", "did you mean hamming?"),
        ("search(rate=3)", "1:8", "give it a number at most 1 or none or auto"),
        ("budget", "1:1", "write budget(share=...)"),
        ("search(steps=1", "1:15", "a method looks like `admm` or `admm(tolerance=1e-6)`"),
        ("search budget", "1:8", "a method looks like `admm` or `admm(tolerance=1e-6)`"),
        ("", "1:1", "a method looks like `admm` or `admm(tolerance=1e-6)`"),
    ],
)
def test_bad_settings(text, place, fix):
    with pytest.raises(PSLError) as caught:
        settings_for(parse_mode(text), METHODS)
    assert (caught.value.place, caught.value.fix) == (f"method:{place}", fix)


def test_a_mode_built_in_python_reports_all_its_faults():
    with pytest.raises(PSLError) as caught:
        settings_for(Mode("search", {"alpha": float("nan"), "steps": [1], "x": 1}), METHODS)
    assert [fault.place for fault in caught.value.faults] == ["", "", ""]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("trusts(ann,Bob)", ("TRUSTS", ("ann", "Bob"))),
        (r"Trusts('O\'Neil, Zoë', 007)", ("TRUSTS", ("O'Neil, Zoë", "007"))),
        (" Trusts ( a-b.c , Zoë O'Neil ) ", ("TRUSTS", ("a-b.c", "Zoë O'Neil"))),
        ("Trusts('', \" (x) \")", ("TRUSTS", ("", " (x) "))),
        ("Age(007)", ("AGE", ("7",))),
    ],
)
def test_ground_atom(text, expected):
    assert parse_ground_atom(text, PREDICATES) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Trusts", "not an atom"),
        ("Trust(a, b)", "did you mean Trusts"),
        ("Trusts(a)", "takes 2 arguments"),
        ("Trusts(a, )", "expected a constant"),
        ("Trusts('a, b)", "expected a constant"),
        ("Age(x)", "not a whole number"),
    ],
)
def test_bad_ground_atom(text, message):
    with pytest.raises(PSLError, match=message):
        parse_ground_atom(text, PREDICATES)
