"""The one spelling of a constant in each kind of argument."""

import math
import re

from pslpy.errors import PSLError
from pslpy.language.model import Kind
from pslpy.language.source import Span

INTEGER_BITS = {"UniqueIntID": 32, "Integer": 32, "Long": 64}
IDENTIFIER_KINDS = ("UniqueStringID", "UniqueIntID")


def canonical(text: str, kind: Kind, span: Span | None = None) -> str:
    """`text` as an argument of `kind` holds it. Raises PSLError, at `span`, if it cannot."""
    if kind in INTEGER_BITS:
        bound = 2 ** (INTEGER_BITS[kind] - 1)
        found = re.fullmatch(r"([-+]?)0*([0-9]{1,19})", text)
        if found and -bound <= (number := int(found[1] + found[2])) < bound:
            return str(number)
        wanted = f"a whole number of {INTEGER_BITS[kind]} bits"
    elif kind == "Double":
        found = re.fullmatch(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?", text)
        if found and math.isfinite(float(text)):
            return repr(float(text))
        wanted = "a finite number"
    else:
        return text
    cause = f"{text[:40]!r} is not {wanted}, as an argument of type {kind} must be"
    fix = "correct the constant, or give the argument the type UniqueStringID"
    raise span.error(cause, fix) if span else PSLError(cause, fix=fix)
