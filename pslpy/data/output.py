"""Inferred atoms to files, and back."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import duckdb
import numpy as np

from pslpy.arrays import Floats, Ints
from pslpy.atomic import replacing
from pslpy.data.dataset import Rows
from pslpy.data.files import ParquetFile, TextFile
from pslpy.data.load import read_rows
from pslpy.data.store import Store, literal, reason_of
from pslpy.data.tables import Shape, identifier
from pslpy.data.urls import refuse_url
from pslpy.errors import PSLError, suggest
from pslpy.language.model import Predicate
from pslpy.spelling import shown

_ENDINGS = {"tsv": ".txt", "parquet": ".parquet"}
_OPTIONS = {
    "tsv": "FORMAT csv, DELIMITER '\t', QUOTE '', ESCAPE '', HEADER false",
    "parquet": "FORMAT parquet",
    "csv": "FORMAT csv, FORCE_QUOTE *, HEADER false",
}
Atoms = tuple[Sequence[str], Ints, Floats]  # headings, arguments (arity, rows), values


def write_atoms(
    store: Store, folder: str | os.PathLike[str], tables: Mapping[str, Atoms], format: str = "tsv"
) -> list[Path]:
    """Write one file for each predicate, with rows in the order given: all files, or none."""
    check_writable(store, folder, (arguments for _, arguments, _ in tables.values()), format)
    paths = [Path(folder, key.upper() + _ENDINGS[format]) for key in tables]
    for path in paths:
        spare_data(store, path)
    with replacing(paths) as drafts:
        try:
            jobs = zip(drafts, tables.values(), strict=True)
            store.map(lambda job: write_file(store, job[0], job[1], format), jobs)
        except duckdb.IOException as error:
            raise PSLError(f"cannot write to {folder}: {reason_of(error)}") from error
    return paths


def write_file(store: Store, path: Path, atoms: Atoms, format: str) -> None:
    headings, arguments, values = atoms
    given = {f"code{i}": np.ascontiguousarray(column) for i, column in enumerate(arguments)}
    cells, joins = [], ""
    for i, (heading, column) in enumerate(zip(headings, arguments, strict=True)):
        cell = f"code{i}::VARCHAR"
        if column.min(initial=0) < 0:
            cell = f"coalesce(c{i}.text, {cell})"
            joins += f" LEFT JOIN constants c{i} ON c{i}.code = code{i}"
        cells.append(f"{cell} AS {identifier(heading)}")
    values = np.asarray(values, np.float64)
    given["value"] = (values.round(8) if format == "tsv" else values) + 0.0  # no -0.0
    if joins:
        given["position"] = np.arange(len(values), dtype=np.int32)
        joins += " ORDER BY atoms.position"
    store.fetch(
        f"COPY (SELECT {', '.join(cells)}, atoms.value FROM atoms{joins})"
        f" TO {literal(str(path.absolute()))} ({_OPTIONS[format]})",
        {"atoms": given},
    )


def spare_data(store: Store, path: Path) -> None:
    if _was_read(store, path):
        raise PSLError(f"cannot write {path}: the data were read from it", fix="write elsewhere")


def _was_read(store: Store, path: Path) -> bool:
    sources = filter(os.path.exists, store.sources)
    return os.path.exists(path) and any(map(path.samefile, sources))


def check_folder(folder: str | os.PathLike[str]) -> None:
    refuse_url(folder, "a folder")
    path = Path(folder).absolute()
    nearest = next(part for part in (path, *path.parents) if os.path.lexists(part))
    if not nearest.is_dir():
        raise PSLError(f"cannot write to {folder}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise PSLError(f"cannot write to {folder}: permission denied")


def check_writable(
    store: Store, folder: str | os.PathLike[str], arguments: Iterable[Ints], format: str = "tsv"
) -> None:
    """Refuse now what `write_atoms` would refuse after the solve. Nothing is created."""
    if format not in _ENDINGS:
        raise PSLError(f"there is no format {shown(format)}", fix=suggest(format, _ENDINGS))
    if not isinstance(folder, str | os.PathLike):
        raise PSLError(f"the output must be a folder, not a {type(folder).__name__}")
    check_folder(folder)
    if _was_read(store, Path(folder)):
        raise PSLError(
            f"cannot write to {folder}: it is the data folder, so the next run would take the"
            " inferred values for observations",
            fix="write to another folder",
        )
    if format == "tsv" and (text := first_holding(store, arguments, "\t\n\r")):
        raise PSLError(
            f"the constant {shown(text)} holds a tab or a line break,"
            " which tab-separated output cannot",
            fix="use --format parquet",
        )


def first_holding(store: Store, arguments: Iterable[Ints], characters: str) -> str | None:
    """A constant among `arguments` that holds one of `characters`."""
    textual = [codes for codes in arguments if codes.min(initial=0) < 0]
    if not textual:
        return None
    holding = " OR ".join(f"contains(text, chr({ord(mark)}))" for mark in characters)
    unfit = store.fetch(f"SELECT code FROM constants WHERE {holding}")["code"]
    for codes in textual if unfit.size else ():
        if (found := unfit[np.isin(unfit, codes)]).size:
            return store.decode(found[:1])[0]
    return None


def read_predictions(
    store: Store, folder: str | os.PathLike[str], predicate: Predicate
) -> Rows | None:
    """What `write_atoms` wrote for a predicate; None if there is no such file."""
    text, parquet = (Path(folder, predicate.key + ending) for ending in _ENDINGS.values())
    found = [t for t in (TextFile(text, "exact"), ParquetFile(parquet, True)) if t.path.exists()]
    if len(found) > 1:
        cause = f"both {text.name} and {parquet.name} hold predictions for {predicate.name}"
        raise PSLError(cause, place=str(folder), fix="remove the older one")
    return read_rows(store, found[0], Shape(predicate, "observations")) if found else None
