"""Any sequence of updates equals a fresh run."""

import warnings
from collections import Counter
from itertools import product
from random import Random

import numpy as np
import pytest

import pslpy
from pslpy.grounding import changes, regrounding
from pslpy.grounding.names import atom_texts
from tests.random_models import random_case, seeds

pytestmark = pytest.mark.filterwarnings("ignore::pslpy.PSLWarning")

VALUES = [0.0, 1.0, 1.0, 0.1, 0.25, 0.5, 0.7]


def potentials(program):
    """Every grounding, in a form that depends on no order or numbering."""
    grounded = program._problem.program
    database, found = grounded.database, Counter()
    names = atom_texts(database, list(range(grounded.variable_count)))
    keys = {rule: database.store.decode(own).T.tolist() for rule, own in grounded.keys.items()}
    for block in grounded.blocks + grounded.broken:
        coefficients = np.broadcast_to(block.coefficients, block.variables.shape).round(7)
        for row, variables in enumerate(block.variables):
            terms = sorted(zip((names[v] for v in variables), coefficients[row], strict=True))
            key = keys[block.rule][block.slots[row]] if block.rule in keys else []
            found[block.rule, *key, round(block.constants[row], 7), *terms] += 1
    return found, sorted(names), {rule: sorted(own) for rule, own in keys.items()}


class Ledger:
    """The data as plain dicts, and random changes to them."""

    def __init__(self, random, constants, arities, data):
        self.random, self.constants, self.arities = random, constants, arities
        self.tables = {
            name: {tuple(row[: arities[name]]): [*row, None][arities[name]] for row in rows}
            for name, rows in data.items()
        }

    @staticmethod
    def as_data(tables):
        return {
            name: [
                [*row, *[value] * (value is not None)]
                for row, value in rows.items()
                if not name.endswith(".targets") or row not in tables.get(name[:-8], ())
            ]
            for name, rows in tables.items()
        }

    def propose(self):
        """An update's rows and retractions, and the tables that it leads to."""
        random, rows, retract = self.random, {}, {}
        tables = {name: dict(table) for name, table in self.tables.items()}
        names = random.sample(sorted(self.arities), min(len(self.arities), random.randint(1, 3)))
        for name in sorted(names):
            table, is_list = tables.setdefault(name, {}), name.endswith(".targets")
            gone = random.sample(sorted(table), min(len(table), random.choice([0, 0, 1, 2])))
            retract[name] = gone
            for row in gone:
                del table[row]
            possible = [*product(self.constants, repeat=self.arities[name]), *table, *table]
            new = dict.fromkeys(random.choices(possible, k=random.choice([0, 1, 1, 3])))
            if is_list:
                new = {row: None for row in new if row not in tables.get(name[:-8], ())}
            else:
                new = {row: random.choice(VALUES) for row in new}
            rows[name] = self.as_data({name: new})[name]
            table |= new
        return rows, retract, tables


def check_updates(model, ledger, steps, monkeypatch, **options):
    """Returns how many updates were accepted."""
    remove = regrounding.without

    def must_match(*arguments):
        kept = remove(*arguments)
        assert kept is not None, "the rule would be ground afresh, which hides a fault"
        return kept

    monkeypatch.setattr(regrounding, "without", must_match)
    method, accepted = "admm(tolerance=1e-6, max_iterations=20000)", 0
    program = model.ground(ledger.as_data(ledger.tables), threads=1, **options)
    for _ in range(steps):
        rows, retract, tables = ledger.propose()
        try:
            fresh = model.ground(ledger.as_data(tables), threads=1, **options)
        except pslpy.PSLError:
            before = potentials(program)
            with pytest.raises(pslpy.PSLError):
                program.observe(rows, retract=retract)
            assert potentials(program) == before
            continue
        program.observe(rows, retract=retract)
        ledger.tables, accepted = tables, accepted + 1
        assert potentials(program) == potentials(fresh)
        if ledger.random.random() < 0.7:
            warm, cold = program.solve(method=method), fresh.solve(method=method)
            if "not_converged" not in (warm.status, cold.status):
                assert warm.status == cold.status
            if warm.status == cold.status == "solved":
                assert warm.objective == pytest.approx(cold.objective, rel=1e-4, abs=1e-4)
    return accepted


@pytest.mark.parametrize("seed", seeds(20))
def test_updates_of_random_models(seed, monkeypatch):
    case = random_case(seed, per=0.3)
    arities = case.world.arities | {
        f"{name}.targets": arity
        for name, arity in case.world.arities.items()
        if case.world.targets[name] or seed % 4 == 0
    }
    ledger = Ledger(Random(seed), [*case.world.constants, "new"][seed % 2 :], arities, case.data)
    check_updates(pslpy.parse(case.text), ledger, 5, monkeypatch)


DECLARED = """
observed Knows(Person, Person)
observed Keen(Person)
observed Alike(Person, Person) = levenshtein(cutoff=0.3)
target   Trusts(A: Person, B: Person) where Knows(A, B) & A != B
target   Twin(A: Person, B: Person) where Keen(A) & Keen(B) & Alike(A, B) & A % B
target   Votes(Person, one Party)
latent   Open(Person)

2: Knows(A, B) & Open(A) & A != B -> Trusts(A, B) ^2
1 per(P): Trusts(A, B) & Votes(A, P) -> Votes(B, P) ^2
0.5: Open(A) ^2
0.3: !Trusts(A, B)
1: Alike(A, B) -> Twin(A, B) ^2
1: Keen(A) & Keen(B) & Near(A, B) -> !Open(A) ^2
1: Knows(A, +B) / @Max[1, |B|] <= Open(A) ^2 {B: Near(A, B) & !Keen(B)}
Trusts(A, +B) <= 1.5 .
"""


@pytest.mark.parametrize("seed", seeds(6))
def test_updates_of_a_model_with_declarations_and_functions(seed, monkeypatch):
    random, people = Random(seed), ["ann", "anna", "bob", "rob", "7"]
    data = {
        "Knows": [(*pair, 0.7) for pair in product(people[:3], repeat=2) if random.random() < 0.6],
        "Keen": [("ann", 1), ("anna", 0.5)],
        "Votes": [("ann", "anna", 1), ("bob", "rob", 1)],
    }
    arities = {"Knows": 2, "Keen": 1, "Votes": 2, "Trusts": 2, "Twin.truth": 2}
    if seed % 2:
        data["Open.targets"], arities["Open.targets"] = [[name] for name in people], 1
    ledger = Ledger(random, people, arities, data)
    functions = {"Near": lambda a, b: [len(x + y) % 3 / 2 for x, y in zip(a, b, strict=True)]}
    assert check_updates(pslpy.parse(DECLARED), ledger, 8, monkeypatch, functions=functions)


SHOP = "2: Ad(P) -> Buy(P) ^2\n1: Pal(P, Q) & Buy(P) -> Buy(Q) ^2\n1: !Buy(P) ^2"


def shop(size=3):
    data = {"Ad": [0], "Pal": [(p, p + 1) for p in range(size - 1)], "Buy.targets": range(size)}
    return pslpy.parse(SHOP).ground(data, threads=1)


def values(result, name="Buy"):
    rows = map(tuple, result[name].values)
    return {row[0] if len(row) == 2 else row[:-1]: row[-1] for row in rows}


def test_observing_a_target_pins_it_until_that_is_retracted():
    program = shop()
    first = program.solve()
    expected = values(first)
    program.observe({"Buy": [(1, 1.0)]})
    assert values(program.solve()) == pytest.approx({"0": 2 / 3, "2": 0.5}, abs=1e-4)
    program.observe(retract={"Buy": [1]})
    assert values(program.solve()) == pytest.approx(expected, abs=1e-4)
    assert values(first) == expected


def test_an_earlier_result_still_speaks_of_its_own_data():
    program = shop()
    first, twin = program.solve(), shop().solve()
    program.observe({"Ad": [(0, 0.2), (2, 1)], "Buy": [(1, 0)]})
    program.solve()
    assert values(first) == values(twin)
    assert first.groundings().equals(twin.groundings())


def test_a_target_that_loses_all_its_groundings_gets_zero():
    program = pslpy.parse("1: Ad(P) -> Buy(P) ^2").ground(
        {"Ad": ["a", "b"], "Buy.targets": ["a", "b"]}
    )
    program.solve()
    with pytest.warns(pslpy.PSLWarning, match=r"1 of 2 targets .* Buy\(b\)"):
        program.observe(retract={"Ad": ["b"]})
    assert values(program.solve()) == pytest.approx({"a": 1, "b": 0}, abs=1e-4)


def test_observing_one_value_settles_its_group():
    text = (
        "target Is(Item, one Kind)\ndomain Kind = {x, y}\n1: Next(I, J) & Is(I, K) -> Is(J, K) ^2"
    )
    program = pslpy.parse(text).ground({"Next": [("a", "b")], "Is.targets": ["a", "b"]})
    program.observe({"Is": [("a", "y")]})
    assert values(program.solve(), "Is") == pytest.approx({("b", "x"): 0, ("b", "y"): 1}, abs=1e-3)
    program.observe(retract={"Is": [("a", "y")]})
    assert program.variables == 4


def test_truth_can_change():
    program = shop()
    program.observe({"Buy.truth": [(0, 0.5), (1, 0.5)]})
    found = values(result := program.solve())
    errors = [abs(found["0"] - 0.5), abs(found["1"] - 0.5)]
    assert result.metrics["Buy"]["mae"] == pytest.approx(np.mean(errors))
    program.observe(retract={"Buy.truth": [1]})
    assert program.solve().metrics["Buy"]["mae"] == pytest.approx(errors[0], abs=1e-4)


def test_evidence_can_break_and_mend_a_hard_rule():
    model = pslpy.parse("1: !Buy(P) ^2\nAd(P) -> Buy(P) .")
    program = model.ground({"Ad": ["a"], "Buy.targets": ["a"]})
    program.observe({"Buy": [("a", 0.5)]})
    assert program.solve().status == "infeasible"
    program.observe({"Ad": [("a", 0.5)]})
    assert program.solve().status == "solved"


@pytest.mark.parametrize(
    ("rows", "retract", "message"),
    [
        ({"Ad": [(1, 1), (2, 1.5)]}, None, r"row 2.*1\.5"),
        ({"Adds": [1]}, None, "no table 'Adds'"),
        ({"Ad": [1]}, {"Pal": [(0, 2)]}, r"Pal\(0, 2\) cannot be retracted"),
        ({"Ad": [1, 9]}, None, r"Buy\(9\) is needed"),
        (None, {"Buy.targets": [2]}, r"Buy\(2\) is needed"),
        ({"Buy": [7], "Buy.targets": [7]}, None, r"Buy\(7\) is observed"),
        ([("Ad", 1)], None, "cannot be a list"),
    ],
)
def test_a_refused_update_changes_nothing(rows, retract, message):
    program = shop()
    objective = program.solve().objective
    with pytest.raises(pslpy.PSLError, match=message):
        program.observe(rows, retract=retract)
    assert potentials(program) == potentials(shop())
    assert program.solve().objective == pytest.approx(objective)


def test_declared_targets_have_no_list_to_change():
    program = pslpy.parse("target Buy(P) where Ad(P)\n1: Buy(P)").ground({"Ad": [1]})
    with pytest.raises(pslpy.PSLError, match="come from its declaration"):
        program.observe({"Buy.targets": [2]})


def test_a_config_keeps_its_integer_identifiers(tmp_path):
    path = tmp_path / "config.json"
    path.write_text(
        '{"options": {"runtime.db.intids": true},'
        '"rules": ["1: Ad(P) -> Buy(P) ^2", "1: !Buy(P) ^2"],'
        '"predicates": {"Ad/1": {"observations": [[7, 1.0]]}, "Buy/1": {"targets": [[7]]}}}'
    )
    program = pslpy.load(path).ground()
    program.observe({"Ad": [("07", 0.5)]})
    assert values(program.solve()) == pytest.approx({"7": 0.25}, abs=1e-4)


def test_only_what_is_touched_is_ground_again_and_the_solve_starts_warm(monkeypatch):
    program = shop(5000)
    program.observe({"Ad": range(0, 5000, 3)})
    cold, before = program.solve(), program._problem.program
    monkeypatch.setattr(regrounding, "ground", None)
    program.observe({"Ad": [(30, 0.99)]})
    after = program._problem.program
    assert after.database.atoms["PAL"] is before.database.atoms["PAL"]
    assert {id(b) for b in after.blocks if b.rule} == {id(b) for b in before.blocks if b.rule}
    assert program.solve().iterations < cold.iterations


def test_a_large_update_grounds_its_rules_afresh(monkeypatch):
    monkeypatch.setattr(changes, "_FEW_ATOMS", 1)
    program, pals = shop(), [(0, 1), (1, 2), (2, 0), (1, 0)]
    program.solve()
    program.observe({"Pal": pals, "Buy.targets": [3]})
    fresh = pslpy.parse(SHOP).ground({"Ad": [0], "Pal": pals, "Buy.targets": range(4)})
    assert potentials(program) == potentials(fresh)
    assert program.solve().objective == pytest.approx(fresh.solve().objective, rel=1e-4)


def test_blocks_do_not_fragment():
    program, random = shop(2000), Random(0)
    for _ in range(100):
        pair = random.sample(range(2000), 2)
        program.observe({"Pal": [pair, pair[::-1]], "Buy": [(random.randrange(2000), 0.5)]})
    assert len(program._problem.program.blocks) <= 5


def test_a_warning_turned_into_an_error_changes_nothing():
    program = pslpy.parse("1: Ad(P) -> Buy(P) ^2").ground({"Ad": [1], "Buy.targets": [1]})
    with warnings.catch_warnings(action="error"), pytest.raises(pslpy.PSLWarning):
        program.observe({"Buy.targets": [2]})
    assert program.variables == 1


@pytest.mark.parametrize("seed", seeds(8))
def test_new_weights_equal_a_fresh_run_with_them_written(seed):
    case, random = random_case(seed, hard=0, per=0.3), Random(seed)
    program, method = pslpy.parse(case.text).ground(case.data), "admm(tolerance=1e-6)"
    written = program.solve(method=method).objective
    for _ in range(2):
        weights = [random.choice([0, 0.01, 0.5, 3, 40]) for _ in case.rules]
        lines = [
            f"{weight} {line[line.index('per') if rule.per else line.index(':') :]}"
            for weight, rule, line in zip(weights, case.rules, case.lines, strict=True)
        ]
        fresh = pslpy.parse("\n".join(lines)).infer(case.data, method=method)
        warm = program.solve(weights=weights, method=method)
        assert warm.objective == pytest.approx(fresh.objective, rel=1e-5, abs=1e-7)
    assert program.solve(method=method).objective == pytest.approx(written, rel=1e-5, abs=1e-7)


def test_weights_by_rule_number_and_around_hard_rules():
    model = pslpy.parse("1: Ad(P) -> Buy(P) ^2\nBuy(P) <= 0.9 .\n1: !Buy(P) ^2")
    program = model.ground({"Ad": [1], "Buy.targets": [1]})
    for weights in ([3, 1], [3, None, 1], {0: 3}, np.array([3.0, 1.0])):
        assert values(program.solve(weights)) == pytest.approx({"1": 0.75}, abs=1e-4)
    for weights, message in (
        ([1], "1 weights were given"),
        ({1: 2}, "is hard"),
        ({3: 1}, "from 0 to 2"),
        ([1, float("nan")], "finite"),
        ([1, -1], "negative weight"),
        ("12", "a list or a dict"),
    ):
        with pytest.raises(pslpy.PSLError, match=message):
            program.solve(weights)


def test_a_learned_table_follows_its_keys_through_updates():
    model = pslpy.parse("1 per(K): Saw(P, K) -> Buy(P) ^2\n1 fixed: !Buy(P) ^2")
    saw, people = [(1, "ad"), (2, "news"), (3, "tv")], {"Buy.targets": [1, 2, 3]}
    learned = model.learn(people | {"Saw": saw, "Buy.truth": [(1, 0.9), (2, 0.2), (3, 0.6)]})
    program = learned.ground(people | {"Saw": saw[1:]})
    program.solve()
    program.observe({"Saw": [(2, "ad"), (1, "tv")]}, retract={"Saw": [saw[1]]})
    fresh = values(learned.infer(people | {"Saw": [(1, "tv"), (2, "ad"), (3, "tv")]}))
    assert fresh["2"] > fresh["1"] + 0.05
    assert values(program.solve()) == pytest.approx(fresh, abs=1e-4)
