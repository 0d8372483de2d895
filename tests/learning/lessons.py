"""Small problems for the learners, and energies worked out without pslpy."""

import numpy as np

import pslpy
from pslpy.api.learning import Request, make_task, open_lesson
from pslpy.resources import Resources

SHOP = """\
# Who buys?
observed Ad(Person)
observed Noise(Person)
target   Buy(Person)

1: Ad(P) -> Buy(P) ^2      # the rule that holds
1: Noise(P) -> Buy(P) ^2
1: !Buy(P) ^2
"""

TAGS = """\
observed Tag(Item, Word)
target   Kind(Item, one Class)
1 per(W, C): Tag(I, W) -> Kind(I, C) ^2
0.1: !Kind(I, C) ^2
"""

# Every shape of potential: tied and lone, squared and linear, an equality, a table, a hard rule.
MIXED = """\
observed Link(Node, Node)
observed Hint(Node, Class)
target   Is(Node, one Class)
latent   Odd(Node)
1.5 per(C): Link(A, B) & Is(A, C) -> Is(B, C) ^2
2: Hint(A, C) -> Is(A, C) ^2
0.7: Odd(A) & Link(A, B) -> Is(B, 'x') ^2
0.4: Is(A, 'y') -> Odd(A)
0.9: Odd(A) = Is(A, 'z') ^2
0.5 fixed: Is(A, C) = 0.3 ^2
0.5 fixed: Odd(A) = 0.5 ^2
"""


def shop(seed=0, people=200):
    random = np.random.default_rng(seed)
    ad, noise = random.random((2, people)).round(3)
    buys = (ad + random.normal(0, 0.1, people) > 0.5).astype(float)
    columns = {"Ad": ad, "Noise": noise, "Buy.truth": buys}
    return {name: list(enumerate(values.tolist())) for name, values in columns.items()}


def tags(words=("red", "007", 'it\'s\t"é"'), items=30):
    rows = [(item, words[item % len(words)]) for item in range(items)]
    return {"Tag": rows, "Kind.truth": [(item, f"c{words.index(word)}") for item, word in rows]}


def mixed(seed, nodes=12):
    random = np.random.default_rng(seed)
    return {
        "Link": [(a, b) for a in range(nodes) for b in range(a) if random.random() < 0.25],
        "Hint": [(a, c, round(random.random(), 2)) for a in range(nodes) for c in "xyz"],
        "Is.truth": [(a, "xyz"[random.integers(3)]) for a in range(nodes - 2)],
    }


def task_for(text, data):
    request = Request(data, resources=Resources(threads=1))
    return make_task(open_lesson(pslpy.parse(text)._definition, request, {}), request)


def penalties(task, values):
    """The sum of each weight's potentials, straight from the blocks."""
    program, sums = task.problem.program, np.zeros(len(task.start))
    for block in program.blocks:
        rule, d = program.rules[block.rule], block.linear(values)
        misses = (np.abs(d) if rule.equality else np.maximum(d, 0)) ** (1 + rule.squared)
        slots = block.slots if rule.per else np.zeros(block.size, int)
        np.add.at(sums, slots + task.problem.offsets[block.rule], misses * (not rule.hard))
    return sums


def differences(function, point, places, width=1e-4):
    """Central differences along some coordinates."""
    moves = width * np.eye(len(point))[places]
    return np.array([function(point + move) - function(point - move) for move in moves]) / width / 2


def network_rules(power=""):
    rules = ["Kin(A, B) & Y(A) -> Y(B)", "Met(A, B) & Y(A) -> Y(B)", "Hint(A) -> Y(A)"]
    rules += ["Noise(A) -> Y(A)", "!Hint(A) -> !Y(A)", "!Noise(A) -> !Y(A)"]
    head = "observed Kin(P, P)\nobserved Met(P, P)\nobserved Hint(P)\nobserved Noise(P)\n"
    return head + "target Y(P)\n" + "".join(f"1: {rule} {power}\n" for rule in rules)


def network(seed, people=120):
    """Kin mostly share a label, and hints lean to it. The rest is chance."""
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=people)
    kin, met = random.random((2, people, people)) + np.eye(people)
    hints = random.normal(0.35 + 0.3 * labels, 0.25).clip(0, 1)
    columns = {"Hint": hints, "Noise": random.random(people), "Y.truth": labels * 1.0}
    return {
        "Kin": np.argwhere(kin < np.where(labels[:, None] == labels, 0.05, 0.005)).tolist(),
        "Met": np.argwhere(met < 0.03).tolist(),
    } | {name: list(enumerate(values.tolist())) for name, values in columns.items()}
