"""Answers against enumeration and Viterbi, with hard rules and with structures."""

from itertools import combinations, permutations, product
from random import Random

import numpy as np
import pytest

import pslpy
from pslpy.inference.search import searcher as searching
from pslpy.learning.structured.examples import make_examples
from tests import twin
from tests.random_models import random_case, seeds

pytestmark = pytest.mark.filterwarnings("ignore")


def true_rows(result, name):
    return {tuple(row) for *row, value in result[name].itertuples(index=False) if value}


@pytest.mark.parametrize("seed", seeds(40))
def test_any_model_reaches_the_optimum_of_enumeration(seed):
    case = random_case(seed, hard=0.3)
    result = pslpy.parse(case.text).infer(case.data, method="rgs(restarts=60)", threads=1)
    values, rules, groundings = case.values(result), case.rules, case.groundings
    assert set(values.values()) <= {0, 1}
    assert result.objective == pytest.approx(twin.objective(rules, groundings, values), abs=1e-7)
    assert (result.status == "solved") == (twin.violation(rules, groundings, values) <= 1e-6)
    if len(values) <= 9:
        every = (
            dict(zip(values, bits, strict=True)) for bits in product([0, 1], repeat=len(values))
        )
        valid = [v for v in every if twin.violation(rules, groundings, v) <= 1e-6]
        assert (result.status == "solved") == bool(valid)
        if valid:
            best = min(twin.objective(rules, groundings, v) for v in valid)
            assert result.objective == pytest.approx(best, abs=1e-7)


CHAIN = """
observed Next(Spot, Spot)
target   Letter(Spot, one Char)
domain   Char = 0..3
0 per(I, C): !Letter(I, C)
0 per(C, D): Next(I, J) & Letter(I, C) -> !Letter(J, D)
infer rgs(restarts=200)
"""


def chain(seed, length):
    random = np.random.default_rng(seed)
    own, pairs = random.normal(size=(length, 4)), random.normal(size=(4, 4))
    model = pslpy.parse(CHAIN)
    for rule, table in enumerate((own, pairs)):
        model = model.with_table(rule, [(*key, cost) for key, cost in np.ndenumerate(table)])
    return model, {"Next": [(at, at + 1) for at in range(length - 1)]}, own, pairs


@pytest.mark.parametrize("method", [None, "rgs(restarts=200, alpha=0)"])
@pytest.mark.parametrize("seed", range(4))
def test_a_chain_reaches_the_optimum_of_viterbi(seed, method):
    model, data, own, pairs = chain(seed, 8)
    cheapest = own[0]
    for costs in own[1:]:
        cheapest = (cheapest[:, None] + pairs).min(axis=0) + costs
    assert model.infer(data, method=method).objective == pytest.approx(cheapest.min())


@pytest.mark.parametrize("method", ["rgs(restarts=7)", "rgs(restarts=7, amortized=true)"])
@pytest.mark.parametrize("pieces", [1, 9])
def test_one_seed_gives_one_answer_on_any_number_of_threads(method, pieces, monkeypatch):
    monkeypatch.setattr(searching, "_SMALLEST_PIECE", 1)
    model, data, *_ = chain(0, 270)
    data["Next"] = [pair for pair in data["Next"] if pair[1] % (270 // pieces)]
    one, three, other = (
        model.infer(data, method=method, threads=threads, seed=seed)["Letter"]
        for threads, seed in ((1, 5), (3, 5), (1, 6))
    )
    assert one.equals(three)
    assert not one.equals(other)


def test_each_component_keeps_its_own_best_restart():
    text = "target On(Pair, Side)\ndomain Side = {l, r}\ndomain Pair = 1..200\n"
    text += "3: On(P, 'l') = On(P, 'r')\n1: On(P, S)"  # both off is a trap
    assert pslpy.parse(text).infer({}, method="rgs(alpha=0, restarts=30)").objective == 0


def test_atoms_that_a_hard_rule_ties_move_together():
    text = "target On(Thing)\nNext(A, B) & On(A) -> On(B) .\nNext(A, B) & On(B) -> On(A) .\n"
    data = {"Next": [(at, at + 1) for at in range(29)], "On.targets": [[at] for at in range(30)]}
    model = pslpy.parse(text + "1: !On(A)\n40: On(7)")
    result = model.infer(data, method="rgs(alpha=1)")
    assert (result.status, result.objective) == ("solved", 30)


def test_hard_rules_that_climbing_cannot_satisfy_are_solved_exactly():
    sizes = [97, 61, 43, 29, 113, 71, 37, 53, 83, 19, 101, 67]
    total = " + ".join(f"{size} Take({at})" for at, size in enumerate(sizes))
    text = f"target Take(Box)\ndomain Box = 0..11\n1: !Take(B)\n{total} = 400 ."
    result = pslpy.parse(text).infer({}, method="rgs(restarts=1)")
    assert result.status == "solved"
    assert sum(sizes[int(box)] for (box,) in true_rows(result, "Take")) == 400


def test_hard_rules_with_only_fractional_answers_are_infeasible():
    model = pslpy.parse("target On(T)\ndomain T = 1..3\nOn(A) + On(B) + (A != B) = 1 .\n1: !On(A)")
    assert model.infer({}).status == "solved"
    result = model.infer({}, method="rgs")
    assert result.status == "infeasible"
    assert "no values of 0 and 1 keep all the hard rules" in result.message


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        for at in range(len(rest) + 1):
            yield [*rest[:at], [items[0], *(rest[at] if at < len(rest) else [])], *rest[at + 1 :]]


def pairs_of(clusters):
    return {(a, b) for cluster in clusters for a in cluster for b in cluster}


PARTITION = "target Same(Item, Item)\nstructure Same: partition\n0 per(A, B): !Same(A, B)\n"


@pytest.mark.parametrize("seed", seeds(12))
def test_a_partition_is_valid_and_optimal(seed):
    random, items = Random(seed), list("abcdef")
    every = product(items, items) if seed % 2 else combinations(items, 2)
    costs = {pair: random.gauss(-0.2, 1) for pair in every if seed % 3 or random.random() < 0.8}
    more = "0.8: Same(A, B) & Same(B, C) & A % B & B % C -> !Same(A, B)\n" if seed % 4 == 1 else ""
    model = pslpy.parse(PARTITION + more).with_table(0, [(*p, cost) for p, cost in costs.items()])
    result = model.infer({"Same.targets": list(costs)}, method="rgs(restarts=60)")

    def energy(on):
        paths = sum((a, b) in on and (b, c) in on for a, b, c in combinations(items, 3))
        return sum(costs[pair] for pair in on) + 0.8 * paths * bool(more)

    valid = [
        pairs & costs.keys()
        for pairs in map(pairs_of, partitions(items))
        if all(a == b or (a, b) in costs or (b, a) in costs for a, b in pairs)
    ]
    assert true_rows(result, "Same") in valid
    assert result.objective == pytest.approx(min(map(energy, valid)))


def test_a_partition_keeps_hard_rules():
    text = PARTITION.replace("0 per(A, B): !", "1: ") + "Same(A, B) & Same(B, C) -> Same(A, C) .\n"
    text += "domain Item = {a, b, c, d, e}\n!Same('a', 'b') .\nSame('b', 'c') .\ninfer rgs"
    result = pslpy.parse(text).infer({})
    assert (result.status, result.objective) == ("solved", 8)
    assert true_rows(result, "Same") == pairs_of(["a", "bcde"])


@pytest.mark.parametrize("seed", range(4))
def test_search_adds_the_b_cubed_loss(seed):
    random, items, true = Random(seed), list("abcdef"), ["abc", "de", "f"]
    costs = {pair: random.gauss(-0.1, 0.3) for pair in combinations(items, 2)}
    model = pslpy.parse(PARTITION + "infer rgs").with_table(0, [(*p, c) for p, c in costs.items()])
    program = model.ground({"Same.targets": list(costs), "Same.truth": list(pairs_of(true))})
    search = program._searchable()
    examples = make_examples(search.searcher, np.zeros(len(costs)), "b_cubed")
    goal = examples.augment(search.goal(program._loaded.weights(search.program)))
    best = search.searcher.search(goal, search.searcher.plan(goal.unary, 0.0, 200))

    def augmented(clusters):
        own = [
            (set(c), set(t))
            for item in items
            for c in clusters
            for t in true
            if item in set(c) & set(t)
        ]
        precision = sum(len(c & t) / len(c) for c, t in own)
        recall = sum(len(c & t) / len(t) for c, t in own)
        cost = sum(costs.get(pair, 0) for pair in pairs_of(clusters))
        return len(items) - 2 * precision * recall / (precision + recall) - cost

    assert best.scores[0] == pytest.approx(max(map(augmented, partitions(items))))


TREE = """
target Head(Word, one Word)
structure Head: {}
0 per(W, H): !Head(W, H)
infer rgs(restarts=60)
"""


def roots_of(heads):
    """The words that hang from no word, or None if there is a cycle."""
    roots = {word for word, head in heads.items() if head == word or head not in heads}
    for word in heads:
        for _ in heads:
            word = word if word in roots else heads[word]
        if word not in roots:
            return None
    return roots


@pytest.mark.parametrize("shape", ["tree", "forest"])
@pytest.mark.parametrize("seed", seeds(12))
def test_a_tree_is_valid_and_optimal(seed, shape):
    random, words = Random(seed), list("abcde")
    arcs = [*permutations(words, 2), *((word, word if seed % 2 else "top") for word in words)]
    arcs = [arc for arc in arcs if seed % 3 or random.random() < 0.6 or arc[0] < arc[1]]
    given = [random.choice(arcs)] if seed % 4 > 1 else []
    costs = {arc: random.gauss(0, 1) for arc in arcs if not given or arc[0] != given[0][0]}
    model = pslpy.parse(TREE.format(shape)).with_table(0, [(*a, c) for a, c in costs.items()])
    result = model.infer({"Head.targets": list(costs), "Head": given})
    options = [[arc for arc in [*costs, *given] if arc[0] == word] for word in words]
    valid = [
        set(choice) - set(given)
        for choice in product(*filter(None, options))
        if (roots := roots_of(dict(choice))) and (shape == "forest" or len(roots) == 1)
    ]
    assert (result.status == "solved") == bool(valid)
    if valid:
        assert true_rows(result, "Head") in valid
        assert result.objective == pytest.approx(min(sum(map(costs.get, v)) for v in valid))


def test_candidates_without_a_tree_are_infeasible():
    result = pslpy.parse(TREE.format("tree")).infer({"Head.targets": [("a", "b"), ("b", "a")]})
    assert result.status == "infeasible"
    assert "the candidates of Head hold no tree for a" in result.message
    assert result.margins("Head").margin.isna().all()


def test_a_tree_is_scored_where_its_arcs_interact():
    """Only one of its candidates leads from the first tree that is found to the best."""
    arcs = [(at, at + step) for at in range(6) for step in (-1, 1) if 0 <= at + step < 6]
    arcs += [(at, "top") for at in range(6)]
    rules = "1: Head(A, B) & Head(B, C) & A % B -> !Head(A, B)\n0.1: Head(3, 'top')"
    result = pslpy.parse(TREE.format("tree") + rules).infer({"Head.targets": arcs})
    assert result.objective == pytest.approx(0.1)
    assert ("0", "top") in true_rows(result, "Head")
    margins = result.margins("Head").set_index(["Word_0", "Word_1"]).margin
    assert margins["1", "2"] == 1  # 1 would then hang from 2, which has a head


def test_with_nothing_to_infer_the_answer_is_empty():
    result = pslpy.parse("target On(T)\n1 per(T): On(T)\ninfer rgs").infer({"On": [["a"]]})
    assert (result.status, result.objective, result.variables) == ("solved", 0, 0)


@pytest.mark.parametrize("text", [TREE.format("tree"), PARTITION])
def test_earlier_searches_leave_no_trace_in_a_structure(text):
    random, pairs = Random(0), list(product(range(25), repeat=2))
    model = pslpy.parse(text).with_table(0, [(*pair, random.gauss(0, 1)) for pair in pairs])
    name = "Head" if "Head" in text else "Same"
    program = model.ground({f"{name}.targets": pairs}, method="rgs(alpha=0.5, restarts=1)")
    first = [program.solve(seed=seed).objective for seed in range(6)]
    assert [program.solve(seed=seed).objective for seed in reversed(range(6))] == first[::-1]
