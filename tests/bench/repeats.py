"""What the process holds before and after a thousand calls on a small model.

python -m tests.bench.repeats
"""

import contextlib
import gc
from itertools import pairwise

import psutil

import pslpy
from tests.bench.harness import print_table

MODEL = """
observed Ad(Person)
observed Pal(Person, Person)
target Buy(Person)
2: Ad(P) -> Buy(P) ^2
1: Pal(P, Q) & Buy(P) -> Buy(Q)
0.5: !Buy(P) ^2
Buy(+P) <= 2 .
"""


def data(number):
    """Other constants each time, so that nothing can remember them all."""
    people = [f"p{number}_{at}" for at in range(5)]
    pals = list(pairwise(people))
    return {"Ad": [(people[0], 0.9), (people[3], 0.6)], "Pal": pals}


def solving(method):
    program = pslpy.parse(MODEL).ground(data(0), method=method)
    return lambda number: program.solve(weights=[2, 1 + number % 7, 0.5])


def observing():
    program = pslpy.parse(MODEL).ground(data(0))

    def call(number):
        program.observe({"Ad": [("p0_0", number % 10 / 10)]})
        program.solve()

    return call


def failing():
    def call(number):
        with contextlib.suppress(pslpy.PSLError):
            pslpy.parse(MODEL).infer(data(number) | {"Ad": [("p", 2.0)]})

    return call


CALLS = {
    "solve": lambda: solving("admm"),
    "solve by search": lambda: solving("rgs"),
    "observe and solve": observing,
    "parse and infer": lambda: lambda number: pslpy.parse(MODEL).infer(data(number))["Buy"],
    "infer on bad data": failing,
}


def holdings():
    gc.collect()
    process = psutil.Process()
    return {
        "MB": process.memory_info().rss // 10**6,
        "threads": process.num_threads(),
        "files": process.num_fds(),
        "objects": len(gc.get_objects()),
    }


def holdings_around(call, *, warm_up, calls):
    for number in range(warm_up):
        call(number)
    before = holdings()
    for number in range(warm_up, warm_up + calls):
        call(number)
    return before, holdings()


def main():
    rows = []
    for name, make in CALLS.items():
        before, after = holdings_around(make(), warm_up=100, calls=1000)
        rows.append({"1,000 times": name} | {k: f"{before[k]:,} → {after[k]:,}" for k in after})
    print_table(rows)


if __name__ == "__main__":
    main()
