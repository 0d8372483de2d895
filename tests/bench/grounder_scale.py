"""Grounding on awkward shapes: `python -m tests.bench.grounder_scale [SCALE] [SHAPE ...]`.

Each shape runs in a process of its own, on one thread and in at most 6 GB and 30 CPU seconds.
"""

import resource
import sys
import time
import warnings
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import numpy as np
import pandas as pd

import pslpy
from tests.bench.harness import print_table

MEMORY, PATIENCE = 6 * 10**9, 30


def table(*columns):
    return pd.DataFrame(np.column_stack(columns)).drop_duplicates().rename(columns=str)


def shapes(n):
    """For each name, the rules and a function that makes their data."""
    random, people = np.random.default_rng(0), np.arange(n)

    def edges(degree):
        return table(people.repeat(degree), random.integers(n, size=n * degree))

    def star():
        ends = np.r_[people * 0, people, people], np.r_[people, people * 0, (people + 1) % n]
        return {"Pal.targets": table(*ends)}

    def social():
        closed = {"Friends": edges(5), "Blocked": edges(2), "Ad": table(people[::2])}
        return closed | {"Buy.targets": table(people), "Pal.targets": edges(5)}

    def chain(length):
        body = " & ".join(f"Next(X{at}, X{at + 1})" for at in random.permutation(length))
        return f"1: {body} & Buy(X0) -> Buy(X{length})"

    def path():
        return {"Next": table(people[:-1], people[1:]), "Buy.targets": table(people)}

    def topics():
        tags = table(people.repeat(3), np.arange(3 * n) % 300)
        return {"Tag.targets": tags, "Rated": tags}

    many = "\n".join(
        f"1: Tag(P, '{t}') -> Tag(P, '{t // 3 * 3 + (t + 1) % 3}')" for t in range(300)
    )
    wide = " & ".join(f"Ad{at}(P)" for at in range(99))
    return {
        "hub_triangles": ("1: Pal(A, B) & Pal(B, C) -> !Pal(C, A)", star),
        "chain_of_12": (chain(12), path),
        "chain_of_100": (chain(98), path),
        "star_of_100": (
            f"1: {wide} -> Buy(P)",
            lambda: {f"Ad{at}": table(people) for at in range(99)} | {"Buy.targets": table(people)},
        ),
        "rules_300": (many, topics),
        "own_mean": ("1: Friends(P, +F) / |F| <= Buy(P) {F: Friends(P, F)}", social),
        "not_blocked": ("1: Friends(P, +F) / |F| <= Buy(P) {F: !Blocked(P, F)}", social),
        "not_self": ("1: Friends(A, +B) / |B| <= Buy(A) {B: B != A}", social),
        "mixed_filter": ("1: Friends(P, +F) / |F| <= Buy(P) {F: Ad(F) & !Blocked(P, F)}", social),
        "either": ("Friends(P, +F) <= 9 Buy(P) . {F: Ad(F) | Ad(P)}", social),
        "earlier": ("1: Friends(A, +B) / @Max[1, |B|] <= Buy(A) {B: B % A}", social),
        "open_sum": ("Pal(A, +B) <= 1 . {B: B != A & !Blocked(A, B)}", social),
        "neighbours": ("1: Buy(+F) / @Max[1, |F|] <= Buy(P) {F: Friends(P, F)}", social),
        "global_mean": ("1: Ad(+A) / |A| <= Buy(P)", social),
        "topic_mean": ("1: Rated(+U, T) / |U| = Tag(P, T) ^2", topics),
        "unshared": (
            "1: Buy(A) & Buy(B) & Friends(A, B) -> Blocked(A, B)\n"
            "1: Buy(A) & Buy(B) & Blocked(A, B) -> Friends(A, B)",
            social,
        ),
        "one_sum": ("Pal(+A, +B) <= 10 .", social),
        "ordered": ("1: Friends(A, C) & Friends(B, C) & A % B & Buy(A) -> Buy(B)", social),
        "same_term": ("1: Ad(A) & Buy(B) & A == B -> !Ad(B)", social),
        "too_many_pairs": ("1: Buy(A) & Buy(B) -> Ad(A) ^2", social),
        "too_many_triples": ("1: Buy(A) & Ad(B) & Buy(C) & A % B -> Ad(C) ^2", social),
        "too_long_sums": ("Buy(+B) <= Buy(A) . {B: B != A}", social),
    }


def measure(n, name):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (PATIENCE, PATIENCE))
    warnings.simplefilter("ignore")
    text, make = shapes(n)[name]
    model = pslpy.parse(text)
    data = {key: rows for key, rows in make().items() if f"{key.split('.')[0]}(" in text}
    began = time.process_time()
    try:
        outcome = f"{model.ground(data, threads=1).potentials:,} potentials"
    except pslpy.PSLError as error:
        outcome = f"refused: {str(error).splitlines()[0]}"
    except Exception as error:
        outcome = f"CRASHED: {error!r:.80}"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return {"outcome": outcome, "CPU s": f"{time.process_time() - began:.1f}", "peak MB": peak}


def main(scale="1", *names):
    n, rows = int(100_000 * float(scale)), []
    for name in names or shapes(n):
        with ProcessPoolExecutor(1) as pool:
            try:
                row = pool.submit(measure, n, name).result()
            except BrokenExecutor:
                row = {"outcome": "STOPPED: out of time or memory", "CPU s": "", "peak MB": ""}
        rows.append({"shape": name} | row)
        print(*rows[-1].values(), file=sys.stderr)
    print_table(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
