"""The one way to write a constant, an atom, a count and a list for the user."""

import re
from collections.abc import Iterable, Sequence

_PLAIN = re.compile(r"\w+")
_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "\t": r"\t", "\n": r"\n", "\r": r"\r"})


def constant_text(constant: str) -> str:
    return constant if _PLAIN.fullmatch(constant) else f"'{constant.translate(_ESCAPES)}'"


def atom_text(name: str, constants: Iterable[str]) -> str:
    """An atom as `explain` takes it."""
    return f"{name}({', '.join(map(constant_text, constants))})"


def shown(text: object) -> str:
    """A cell or name in a message: quoted, so that stray spaces show, and not too long."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some(texts: Sequence[str], total: int) -> str:
    """A list that stands for `total` things."""
    return ", ".join(texts) + (f" and {total - len(texts):,} more" if total > len(texts) else "")
