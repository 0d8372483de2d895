"""Warnings about constants that match nothing, which is how a model runs and is silently wrong."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from pslpy.arrays import Ints
from pslpy.data.dataset import Listing
from pslpy.data.staging import Staged
from pslpy.data.store import Store
from pslpy.data.tables import Shape
from pslpy.errors import warn
from pslpy.language.model import CheckedModel, Variable
from pslpy.spelling import counted, shown

Position = tuple[str, int]  # an upper-case predicate name, and one of its arguments
_SAMPLE = 2000


def warn_of_strangers(store: Store, model: CheckedModel, listings: Mapping[str, Listing]) -> None:
    """Warn where columns that should hold the same constants have none in common."""
    columns = dict(_columns(model, listings))

    @cache
    def sample(position: Position) -> set[int]:
        pieces = (column[:: max(1, len(column) // _SAMPLE)] for column in columns[position])
        return {code for piece in pieces for code in piece.tolist()}

    @cache
    def meet(one: Position, other: Position) -> bool:
        # Columns that overlap at all usually overlap a lot, so a few of their cells settle it.
        if not sample(one).isdisjoint(sample(other)):
            return True
        return any(np.isin(a, b).any() for a in columns[one] for b in columns[other])

    def label(position: Position) -> str:
        return f"argument {position[1] + 1} of {model.predicates[position[0]].name}"

    told: set[Position] = set()
    for positions, reason in _groups(model):
        clusters: list[list[Position]] = []
        for position in (p for p in dict.fromkeys(positions) if p in columns):
            near = [c for c in clusters if any(meet(*sorted((position, p))) for p in c)]
            clusters = [c for c in clusters if c not in near]
            clusters.append(sorted([position, *(p for cluster in near for p in cluster)]))
        clusters.sort(key=len, reverse=True)
        for cluster in clusters[1:]:
            one, other = clusters[0][0], cluster[0]
            if told.intersection(cluster):
                continue
            examples, twins = _examples(store, columns[one][0], columns[other][0])
            # The two sides of one relation may well differ, as parents and children do.
            if twins or not {key for key, _ in clusters[0]} & {key for key, _ in cluster}:
                told.update(cluster, [one] if len(clusters[0]) == 1 else [])
                warn(
                    f"{label(one)} and {label(other)} {reason}, but share no constants: {examples}"
                )

    for key, listing in listings.items():
        for i, column in enumerate(listing.truth.arguments if listing.truth else ()):
            listed = columns.get((key, i), []) if listing.targets else []
            if listed and sample((key, i)).isdisjoint(column[:_SAMPLE].tolist()):
                if any(np.isin(column, other).any() for other in listed):
                    continue
                examples, twins = _examples(store, listed[-1], column)
                if twins or i != model.predicates[key].one:
                    warn(f"targets and truth share no constants in {label((key, i))}: {examples}")


def _columns(
    model: CheckedModel, listings: Mapping[str, Listing]
) -> Iterator[tuple[Position, list[Ints]]]:
    for key, listing in listings.items():
        shape = Shape(model.predicates[key], "targets")
        if shape.predicate.inferred and not listing.targets:
            continue  # its atoms come from a query or from domains, so the data are only a part
        given = listing.targets or listing.observations
        for i in shape.positions(len(given.arguments)) if given else ():
            yield (
                (key, i),
                [
                    rows.arguments[shape.positions(len(rows.arguments)).index(i)]
                    for rows in (listing.observations, listing.targets)
                    if rows
                ],
            )


def _groups(model: CheckedModel) -> Iterator[tuple[list[Position], str]]:
    typed: dict[str, list[Position]] = {}
    for key, predicate in model.predicates.items():
        for i, argument in enumerate(predicate.arguments):
            if argument.type and argument.type not in model.domains:
                typed.setdefault(argument.type, []).append((key, i))
    for name, positions in typed.items():
        yield positions, f"both have type {name}"
    for rule in model.rules:
        joined: dict[str, list[Position]] = {}
        for term in rule.terms:
            for i, given in enumerate(term.atom.arguments):
                if isinstance(given, Variable):
                    joined.setdefault(given.name, []).append((term.atom.predicate, i))
        for name, positions in joined.items():
            if len(positions) > 1:
                yield positions, f"are joined on {name} at {rule.span.place}"


def _examples(store: Store, one: Ints, other: Ints) -> tuple[str, bool]:
    """Constants from each column, and whether they differ only in case, spaces or zeros."""
    left, right = (store.decode(np.unique(c)[:_SAMPLE]).tolist() for c in (one, other))
    folded = {_fold(text): text for text in left}
    pairs = [(folded[_fold(text)], text) for text in right if _fold(text) in folded]
    if pairs:
        return ", ".join(f"{shown(a)} against {shown(b)}" for a, b in pairs[:3]), True
    return " against ".join(", ".join(map(shown, side[:3])) for side in (left, right)), False


def _fold(text: str) -> str:
    return text.strip(" \"'").casefold().removesuffix(".0").lstrip("0")


def warn_of_lone_start(store: Store, tables: Sequence[Staged]) -> None:
    """Warn of a first row that stands out from the others, as a header does."""
    suspects = [
        table
        for table in tables
        if table.unsure_start and not table.valued and table.values.size > 2
        if table.codes[:, 0].max() < 0
    ]
    if not suspects:
        return
    uses = np.bincount(np.concatenate([-t.codes[t.codes < 0] for t in tables]))
    # Files often share their headings, so uses in first rows show nothing.
    below = uses - np.bincount(
        np.concatenate([-table.codes[:, 0] for table in suspects]), minlength=len(uses)
    )
    for table in suspects:
        if below[-table.codes[:, 0]].any():
            continue
        lone = ((table.codes < 0) & (uses[-np.minimum(table.codes, 0)] == 1)).all(axis=0)
        first, *others = store.decode(table.codes[:, :_SAMPLE]).T.tolist()
        if (len(lone) > 3 and lone[0] and lone.sum() == 1) or _looks_apart(first, others):
            warn(
                f"{table.place(0)}: {shown(', '.join(first))} was read as an atom, but its"
                " constants occur in no later row; if it is a header, remove it or declare"
                " arguments with these names"
            )


def _looks_apart(first: Sequence[str], others: Sequence[Sequence[str]]) -> bool:
    """Whether only the first row has capitals, or only it lacks digits."""
    rows = ["".join(row) for row in others]
    if any(character.isdigit() for cell in first for character in cell):
        return False
    capitals = all(cell[0].isupper() for cell in first) and all(map(str.islower, rows))
    return capitals or all(any(map(str.isdigit, row)) for row in rows)


def warn_of_stray_spaces(store: Store, tables: Sequence[Staged]) -> None:
    """Warn of constants that start or end with a space or the like, which are kept as they are."""
    tables = [table for table in tables if table.waiting]
    edges = " OR ".join(
        f"unicode({end}(text, 1)) <= 32 OR unicode({end}(text, 1)) = 160"
        for end in ("left", "right")
    )
    spaced = store.fetch(f"SELECT code FROM constants WHERE {edges}")["code"] if tables else []
    for table in tables if len(spaced) else ():
        rows, columns = np.nonzero(np.isin(table.codes, spaced).T)
        if rows.size:
            text = store.decode(table.codes[columns[:1], rows[:1]])[0]
            cells = counted(rows.size, "such cell")
            warn(
                f"{table.place(int(rows[0]))}: constants are exact, so the space or unseen"
                f" character at the edge of {shown(text)} is part of it ({cells})"
            )
