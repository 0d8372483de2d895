"""The `labels` workload in every form that data can take."""

import json
import sqlite3
from contextlib import closing

import duckdb
import networkx as nx
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy.sparse import coo_array

from tests.bench.harness import workload
from tests.bench.workbench import files_of, read

DECLARATIONS = "observed Cites(A: Node, B: Node)  observed Guess(A: Node, B: Topic)\n"
DECLARATIONS += "target Label(A: Node, B: Topic)\n"
LEGACY = """predicates: {Cites/2: closed, Guess/2: closed, Label/2: open}
observations: {Cites: tsv/Cites.tsv, Guess: tsv/Guess.tsv, Label: tsv/Label.tsv}
targets: {Label: tsv/Label.targets.tsv}
truth: {Label: tsv/Label.truth.tsv}
"""


def frames_of(size):
    frames = {name: read(path) for name, path in files_of(workload("labels", size=size)).items()}
    return {n: f.set_axis(["A", "B", "value"][: f.shape[1]], axis=1) for n, f in frames.items()}


def stored(size, folder):
    """Write the model and its data. Returns the model's path, and each source by its kind."""
    rules = json.loads(workload("labels", size=size).read_text())["rules"]
    folders = {kind: folder / kind for kind in ("tsv", "text", "csv", "gzip", "parquet")}
    for path in folders.values():
        path.mkdir(parents=True)
    (folder / "labels.psl").write_text(DECLARATIONS + "\n".join(rules))
    (folder / "labels.data").write_text(LEGACY)
    bare = {"sep": "\t", "header": False, "index": False}
    with (
        closing(sqlite3.connect(folder / "sqlite.db")) as lite,
        duckdb.connect(folder / "duck.db") as duck,
    ):
        for name, frame in frames_of(size).items():
            frame.to_csv(folders["tsv"] / f"{name}.tsv", **bare)
            named = frame.assign(**{c: "item " + frame[c].astype(str) for c in "AB"})
            named.to_csv(folders["text"] / f"{name}.tsv", **bare)
            frame.to_csv(folders["csv"] / f"{name}.csv", index=False)
            zipped = {"method": "gzip", "compresslevel": 1}
            frame.to_csv(folders["gzip"] / f"{name}.tsv.gz", compression=zipped, **bare)
            frame.to_parquet(folders["parquet"] / f"{name}.parquet")
            table = name.lower().replace(".", "_")
            frame.to_sql(table, lite, index=False)
            duck.register("frame", frame)
            duck.execute(f"CREATE TABLE {table} AS FROM frame")
    return folder / "labels.psl", {
        "TSV": folders["tsv"],
        "TSV of text constants": folders["text"],
        "CSV": folders["csv"],
        "gzip": folders["gzip"],
        "Parquet": folders["parquet"],
        "a `.data` file": folder / "labels.data",
        "SQLite": f"sqlite:///{folder}/sqlite.db",
        "DuckDB": f"duckdb:///{folder}/duck.db",
    }


def in_memory(size):
    """Each kind of Python object in turn, as a dict of tables."""
    frames = frames_of(size)
    makers = {
        "pandas": pd.DataFrame,
        "Polars": pl.from_pandas,
        "Arrow": lambda frame: pa.table({name: frame[name] for name in frame}),
        "lists": lambda frame: list(frame.itertuples(index=False, name=None)),
        "SciPy": lambda frame: coo_array((frame.get("value", frame.A * 0 + 1), (frame.A, frame.B))),
    }
    for kind, make in makers.items():
        yield kind, {name: make(frame) for name, frame in frames.items()}
    graph = nx.from_pandas_edgelist(frames["Cites"], "A", "B", create_using=nx.DiGraph)
    yield "NetworkX for the links", frames | {"Cites": graph}
