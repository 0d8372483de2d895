"""Grounding beside Java PSL on one PostgreSQL server, and the time that a persistent store saves.

python -m tests.bench.postgres [server | persistent]
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tests.bench.harness import java, print_table, pslpy, workload
from tests.postgres_server import running_server

SYNTHETIC = ["labels", "dedupe", "triads", "voters"]
RUNS = 3
ROWS = 5_000_000


def into_tables(config, database):
    """Put a workload's files in tables, and return the model file that goes with them."""
    described = json.loads(config.read_text())
    with database.connect() as connection:
        for signature, partitions in described["predicates"].items():
            name, arity = signature.lower().split("/")
            for partition in partitions.keys() - {"evaluations"}:
                (file,) = partitions[partition]["infer"]
                text = (config.parent / file).read_text()
                columns = [f"arg{i} int" for i in range(int(arity))]
                columns += ["value float8"] * (text.partition("\n")[0].count("\t") == int(arity))
                table = name if partition == "observations" else f"{name}_{partition}"
                connection.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
                with connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                    copy.write(text)
        connection.execute("VACUUM ANALYZE")
    model = config.with_name("rules.psl")
    model.write_text("\n".join(described["rules"]) + "\n")
    return model


def java_on(database, config, out):
    options = {
        "runtime.db.type": "Postgres",
        "runtime.db.pg.name": database.name,
        "postgres.host": "127.0.0.1",
        "postgres.port": database.port,
        "postgres.user": database.user,
        "postgres.password": database.password,
        "runtime.inference.commit": "false",
        "admmreasoner.maxiterations": 1,
    }
    return java(config, out, *(f"--set={name}={value}" for name, value in options.items()))


def phases(*arguments):
    """The median seconds of each phase, and the potentials."""
    runs = [json.loads(pslpy("infer", *arguments, "--json")["output"]) for _ in range(RUNS)]
    seconds = {
        phase: statistics.median(run["seconds"][phase] for run in runs)
        for phase in ("load", "ground")
    }
    return seconds, runs[0]["potentials"]


def against_java(scratch):
    rows = []
    with running_server() as server:
        for name in SYNTHETIC:
            config, database = workload(name), server.another()
            theirs = java_on(server.another(), config, scratch / name)["ground_s"]
            arguments = into_tables(config, database), "--data", database.url
            here, potentials = phases(*arguments)
            there, same = phases(*arguments, "--store", database.url)
            assert same == potentials
            row = {"workload": name, "potentials": f"{potentials:,}", "Java s": f"{theirs:.2f}"}
            for label, ours in {"`--data`": here, "`--data --store`": there}.items():
                row[f"{label} s"] = f"{ours['ground']:.2f} ({theirs / ours['ground']:.1f}×)"
            rows.append(row | {"pslpy's loading s": f"{here['load']:.2f}"})
    print_table(rows)


def persistent(scratch):
    random = np.random.default_rng(0)
    pairs = pd.DataFrame({"a": np.arange(ROWS) // 5, "b": random.integers(ROWS // 5, size=ROWS)})
    pairs = pairs.drop_duplicates()
    valued = pairs.assign(value=random.integers(1000, size=len(pairs)) / 1000)
    named = valued.assign(a="person" + pairs.a.astype(str), b="person" + pairs.b.astype(str))
    model, rows = scratch / "model.psl", []
    model.write_text("observed Knows(P, P)\ntarget Likes(Q)\n1: Likes(A) -> Knows(A, A) ^2\n")
    kinds = {"numbers": pairs, "numbers and values": valued, "text and values": named}
    for number, (kind, frame) in enumerate(kinds.items()):
        folder = scratch / f"data{number}"
        folder.mkdir()
        frame.to_csv(folder / "Knows.tsv", sep="\t", header=False, index=False)
        frame.a[:1].to_csv(folder / "Likes.targets.tsv", header=False, index=False)
        arguments = "infer", model, "--data", folder, "--json"
        stored = *arguments, "--store", f"duckdb:///{scratch}/store{number}.duckdb"
        row = {f"{len(frame):,} rows of": kind}
        for label, own in {"no store": arguments, "first": stored, "again": stored}.items():
            row[f"{label} s"] = f"{json.loads(pslpy(*own)['output'])['seconds']['load']:.2f}"
        rows.append(row)
    print_table(rows)


def main():
    parts = {"server": against_java, "persistent": persistent}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    chosen = parser.parse_args().part
    for name in [chosen] if chosen else parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
