"""What a rule's formula comes to, whether it was written as logic or as arithmetic."""

from collections.abc import Hashable
from dataclasses import dataclass

from pslpy.language.model import Coefficient, Comparison, Term


@dataclass(frozen=True)
class LinearForm:
    """The fields of a Rule that its formula decides."""

    terms: tuple[Term, ...]
    constant: Coefficient
    equality: bool
    guards: tuple[Comparison, ...]
    identity: Hashable  # equal for two formulas if one repeats the other
