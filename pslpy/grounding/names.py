"""Atoms and rules as the user knows them, for messages."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from pslpy.grounding.database import Database
from pslpy.language.model import Rule

_PLAIN = re.compile(r"\w+")
_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "\t": r"\t", "\n": r"\n", "\r": r"\r"})


def constant_text(constant: str) -> str:
    return constant if _PLAIN.fullmatch(constant) else f"'{constant.translate(_ESCAPES)}'"


def atom_text(name: str, constants: Iterable[str]) -> str:
    return f"{name}({', '.join(map(constant_text, constants))})"


def atom_texts(database: Database, ids: Sequence[int]) -> list[str]:
    """The names of a few atoms."""
    texts: dict[int, str] = {}
    for key, atoms in database.atoms.items():
        rows = np.flatnonzero(np.isin(atoms.table.ids, ids))
        if len(rows):
            constants = database.store.decode(atoms.table.arguments[:, rows]).T
            name = database.model.predicates[key].name
            texts |= {
                atoms.table.ids[r]: atom_text(name, c) for r, c in zip(rows, constants, strict=True)
            }
    return [texts[atom] for atom in ids]


def rule_text(rule: Rule) -> str:
    """The rule as written, on one line."""
    return re.sub(r"\s*\n\s*", " ", rule.span.text)


def some(texts: Sequence[str], total: int) -> str:
    """A list that stands for `total` things."""
    return ", ".join(texts) + (f" and {total - len(texts):,} more" if total > len(texts) else "")
