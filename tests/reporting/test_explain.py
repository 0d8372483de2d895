"""Explanations and listings of models that are small enough to work by hand."""

import networkx as nx
import numpy as np
import pytest

import pslpy

SHOP = """
observed Ad(Person)
observed Pal(Person, Person)
observed Broke(Person)
target   Buy(Person)
3: Ad(P) & !Broke(P) -> Buy(P) ^2
1: !Buy(P) ^2
1: Pal(P, Q) & Buy(P) /* so */ ->
   Buy(Q) ^2
"""
DATA = {
    "Ad": [("ann", 1.0), ("cy", 0.0)],
    "Pal": [("ann", "O'Neil, Zoë"), ("O'Neil, Zoë", "cy")],
    "Broke": [("cy",)],
}
ZOE = r"Buy('O\'Neil, Zoë')"
# With a, z, c for the three: 2c = z, 3z = a + c and 5a = 3 + z.
ANN, ZOE_VALUE, CY = 15 / 23, 6 / 23, 3 / 23


@pytest.fixture(scope="module")
def result():
    return pslpy.parse(SHOP).infer(DATA)


def forces(rules, data, atom="Buy(a)"):
    frame = pslpy.parse(rules).infer(data | {"Buy.targets": ["a"]}).explain(atom).frame
    return dict(zip(frame["text"], frame["force"], strict=True))


def test_forces_are_ranked_with_their_evidence(result):
    frame = result.explain("buy(ann)").frame
    assert frame["text"].tolist() == [
        "Ad(ann) & !Broke(ann) -> Buy(ann) ^2",
        "!Buy(ann) ^2",
        rf"Pal(ann, 'O\'Neil, Zoë') & Buy(ann) -> {ZOE} ^2",
    ]
    expected = [6 * (1 - ANN), -2 * ANN, -2 * (ANN - ZOE_VALUE)]
    assert frame["force"].tolist() == pytest.approx(expected, abs=1e-4)
    assert frame["evidence"][0] == "Ad(ann) = 1 (observed), Broke(ann) = 0 (absent)"


def test_text(result):
    assert str(result.explain("Buy(ann)", top=1)).splitlines() == [
        "Buy(ann) = 0.6522",
        "  pushed up by 2.087",
        "        +2.087  Ad(ann) & !Broke(ann) -> Buy(ann) ^2   [rule 0, weight 3]",
        "                  Ad(ann) = 1 (observed), Broke(ann) = 0 (absent)",
        "  pushed down by 2.087",
        "        -1.304  !Buy(ann) ^2   [rule 1, weight 1]",
        "       -0.7826  1 more",
    ]


def test_depth_explains_each_atom_once(result):
    def reached(depth):
        frame = result.explain("Buy(cy)", depth).frame
        assert frame.groupby("atom")["force"].sum().abs().max() < 1e-4
        return frame[["depth", "atom"]].drop_duplicates().to_numpy().tolist()

    assert reached(2) == [[1, "Buy(cy)"], [2, ZOE]]
    assert reached(50) == [[1, "Buy(cy)"], [2, ZOE], [3, "Buy(ann)"]]


def test_a_hinge_at_its_kink_takes_what_is_left():
    found = forces("5: Ad(P) -> Buy(P)\n2: !Buy(P)", {"Ad": [("a", 0.4)]})
    assert found == pytest.approx({"Ad(a) -> Buy(a)": 2, "!Buy(a)": -2})


def test_equal_groundings_share():
    data = {"Saw": [("a", "x", 0.4), ("a", "y", 0.4), ("a", "z", 0.1)]}
    for rule, end in (("5: Saw(P, X) -> Buy(P)", ""), ("Saw(P, X) -> Buy(P) .", " .")):
        found = forces(f"{rule}\n2: !Buy(P)", data)
        shares = [found[f"Saw(a, {x}) -> Buy(a){end}"] for x in "xyz"]
        assert shares == pytest.approx([1, 1, 0], abs=1e-4)


def test_a_bound_is_a_force_and_so_is_a_reward():
    found = forces("-3: Buy(P) >= 0.5 + 0.5\n1: Ad(P) -> Buy(P) ^2", {"Ad": [("a", 1)]})
    assert found["the lower bound 0"] == pytest.approx(1)
    found = forces("-3: !Buy(P)\n1: Buy(P) = 0 ^2", {})
    assert found == pytest.approx({"!Buy(a)": 3, "Buy(a) = 0 ^2": -2, "the upper bound 1": -1})


def test_a_one_argument_is_a_hard_rule_and_long_sums_are_cut():
    model = "domain N = 1..20\ntarget Pick(P, one N)\n1: Hint(P, N) -> Pick(P, N) ^2"
    data = {"Hint": [("a", 1, 0.9), ("a", 2, 0.5)], "Pick.targets": ["a"]}
    explanation = pslpy.parse(model).infer(data).explain("Pick(a, 1)")
    assert "-0.4  Pick(a, +N) = 1 .   [rule 1, hard]" in str(explanation)
    assert "Pick(a, 2) = 0.3" in str(explanation)
    assert "and 11 more" in str(explanation)


def test_an_observation_and_an_untouched_target(result):
    assert "is observed" in str(result.explain("Ad(ann)"))
    assert result.explain("Ad(ann)").frame.empty
    assert result.groundings(atom="Ad(ann)")["force"].tolist() == pytest.approx([6 * (1 - ANN)])
    with pytest.warns(pslpy.PSLWarning):
        idle = pslpy.parse("1: Ad(P) -> Buy(P)").infer({"Ad": [], "Buy.targets": ["a"]})
    assert "in no grounding" in str(idle.explain("Buy(a)"))
    assert idle.groundings().empty
    assert idle.explain("Buy(a)").frame.empty


def test_a_variable_may_share_its_name_with_a_predicate_or_a_constant():
    model = pslpy.parse("1 per(Ad): Ad(Ad, 'Ad') & (Ad != 'b') -> Buy(Ad)")
    program = model.ground({"Ad": [("a", "Ad")], "Buy.targets": ["a"]})
    assert program.groundings().to_numpy().tolist() == [
        [0, "Ad = a", "Ad(a, 'Ad') & (a != 'b') -> Buy(a)", 1.0, 1.0]
    ]


def test_frames_use_the_weights_of_their_own_solve():
    program = pslpy.parse(SHOP).ground(DATA)
    first, second = program.solve(), program.solve(weights=[7, 1, 1])
    program.observe({"Ad": [("cy", 0.5), ("O'Neil, Zoë", 1.0)]})
    assert first.groundings(rule=0)["weight"].tolist() == [3]
    assert second.groundings(rule=0)["weight"].tolist() == [7]
    after = program.solve()
    assert len(after.groundings(rule=0)) == 2
    assert after.explain(ZOE).frame["force"].sum() == pytest.approx(0, abs=1e-4)


def test_rules(result):
    row = result.rules.loc[1]
    assert (row["text"], row["count"], row["violated_share"]) == ("1: !Buy(P) ^2", 3, 1.0)
    assert row["penalty"] == pytest.approx(ANN**2 + ZOE_VALUE**2 + CY**2, abs=1e-4)


def test_graph():
    program = pslpy.parse(SHOP).ground(DATA)
    graph, frame = program.graph(), program.groundings()
    assert nx.is_bipartite(graph)
    assert len(graph) == program.variables + program.potentials
    _, link, middle, _, _ = nx.shortest_path(graph, "Buy(ann)", "Buy(cy)")
    assert middle == ZOE
    assert graph.nodes[link]["text"] == frame["text"][link]
    assert [graph.edges[link, atom]["coefficient"] for atom in ("Buy(ann)", ZOE)] == [1, -1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"atom": "Buy(Anne)"}, r"did you mean Buy\(ann\)"),
        ({"atom": "Pal(cy, ann)"}, "neither a target nor observed"),
        ({"atom": "By(ann)"}, "did you mean Buy"),
        ({"atom": "Buy(ann, cy)"}, "argument"),
        ({"atom": "Buy('a\udc80')"}, "Unicode"),
        ({"atom": ("Buy", "ann")}, "must be text"),
        ({"rule": 3}, "from 0 to 2"),
        ({"rule": -1}, "from 0 to 2"),
        ({"limit": 1.5}, "whole number"),
        ({"violated": "no"}, "True, False or None"),
    ],
)
def test_bad_filters(result, arguments, message):
    with pytest.raises(pslpy.PSLError, match=message):
        result.groundings(**arguments)


def test_numpy_filters_and_an_empty_limit(result):
    assert len(result.groundings(rule=np.int64(1), violated=np.True_)) == 3
    assert list(result.groundings(limit=0)) == list(result.groundings())
