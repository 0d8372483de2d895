import json

import pytest

import pslpy
from pslpy import PSLError, PSLWarning
from pslpy.data.inputs import find_inputs
from pslpy.data.java_config import read_config
from pslpy.data.load import load
from pslpy.data.store import Store
from pslpy.language.model import Mode
from tests.data.loading import as_dict, model_of


@pytest.fixture
def config(folder):
    def read(document, **files):
        folder({"c.json": json.dumps(document)} | files)
        return read_config("c.json")

    return read


def observations(inputs, key="P"):
    loaded = load(inputs, model_of("", inputs.predicates), Store())
    return as_dict(loaded.store, loaded.listings[key].observations)


def with_data(entries, heading="P/2", **keys):
    return {"predicates": {heading: {"observations": entries, **keys}}}


def test_lenient_json_and_yaml_agree(folder):
    lenient = """{ # a comment with ' and "
      'rules': ['1: P("it\\'s // kept", X) -> !P(X, X)',], /* , ] */
      "predicates": {"P/2": {"observations": [[007, "a#b", +0.5,], // last
      ]},},}"""
    yaml = """
      rules: ['1: P("it''s // kept", X) -> !P(X, X)']
      predicates:
        P/2: {observations: [[7, "a#b", 0.5]]}"""
    folder({"c.json": lenient, "c.yaml": yaml})
    for name in ("c.json", "c.yaml"):
        read = read_config(name)
        (source,) = read.sources("infer")
        assert source.text == '1: P("it\'s // kept", X) -> !P(X, X)'
        assert source.name == f"{name}, rules[0]"
        assert observations(read.inputs("infer")) == {("7", "a#b"): 0.5}


def test_a_phase_reads_the_shared_parts_and_its_own(config, folder):
    document = with_data({"all": [["a", "a"]], "learn": ["old"], "infer": [["c", "c"]]}) | {
        "rules": ["shared"],
        "options": {"pam.throw": "false"},
        "learn": {"rules": "extra", "options": {"pam.throw": True}},
    }
    read = config(document, old="b\tb\t0.5\n", extra="own")
    assert [source.text for source in read.sources("learn")] == ["shared", "own"]
    assert [source.text for source in read.sources("infer")] == ["shared"]
    assert observations(read.inputs("learn")) == {("a", "a"): 1.0, ("b", "b"): 0.5}
    assert observations(find_inputs("c.json", None)) == {("a", "a"): 1.0, ("c", "c"): 1.0}
    assert (read.inputs("learn").skip_unlisted, read.inputs("infer").skip_unlisted) == (False, True)


@pytest.mark.parametrize(
    ("filed", "options", "phases"),
    [
        (["all"], {}, ("infer",)),
        (["learn"], {}, ("learn",)),
        (["learn", "infer"], {}, ("learn", "infer")),
        (["learn", "validation"], {}, ("learn", "validation")),
        (["learn", "infer"], {"runtime.learn": False}, ("infer",)),
        (["all"], {"runtime.learn": False}, ()),
        (["all"], {"runtime.learn": "true"}, ("learn",)),
        (["learn"], {"runtime.inference": True}, ("learn", "infer")),
    ],
)
def test_which_phases_run(config, filed, options, phases):
    assert (
        config(with_data({name: ["x"] for name in filed}) | {"options": options}).phases == phases
    )


def test_files_keep_javas_rules(config):
    text = 'Person\t Person\t\r\n\n \t"a"\tb,c  \n'
    read = config(with_data(["x"]), x=text)
    with pytest.warns(PSLWarning, match="edge of ' Person'"):
        found = observations(read.inputs("infer"))
    assert set(found) == {("Person", " Person"), ('"a"', "b,c")}


@pytest.mark.parametrize(
    ("kind", "cells", "constants"),
    [
        ("UniqueStringID", ["07", "7"], ["07", "7"]),
        ("UniqueIntID", ["07", "+8", "-09", "1"], ["7", "8", "-9", "1"]),
        ("Long", ["04294967296"], ["4294967296"]),
        ("Double", ["1", "2"], ["1.0", "2.0"]),
    ],
)
def test_types_respell_constants(config, kind, cells, constants):
    read = config(with_data(["x"], "P", types=[kind]), x="\n".join(cells))
    assert set(observations(read.inputs("infer"))) == {(text,) for text in constants}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\t2\n3\t4\t0.5\n", "x:2: found 3 columns, which differs from the first row"),
        ("1\t2\t0.5\n\n3\t4\n", "x:3: found 2 columns, which differs from the first row"),
        ("1,2\n", "x:1: found 1 column"),
        ("1\t2\n01\t2\n", r"x:2: P\(1, 2\) is listed twice: here and at x:1"),
        ("9\t9\n", r"observations\[1\]: P\(9, 9\) is listed twice: here and at x:1"),
        ("1\t2\n1.0\t3\n", "x:2: argument 1 of P has type UniqueIntID, but '1.0' is not a 32-bit"),
        ("1\t2147483648\n", "x:1: argument 2 of P"),
    ],
)
def test_bad_rows_are_refused(config, text, message):
    read = config(with_data(["x", [9, 9]]) | {"options": {"runtime.db.intids": True}}, x=text)
    with pytest.raises(PSLError, match=message):
        observations(read.inputs("infer"))


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([], "expected an object, but found a list"),
        ({"predicate": {}}, "did you mean predicates"),
        (with_data("file.txt"), "observations: expected a list"),
        (with_data({"test": []}), "unknown key 'test'"),
        (with_data([["a", None]]), "is null"),
        (with_data([], "P"), "P has no arity"),
        (with_data([], "../P/1"), "is not a predicate's name"),
        (with_data([], "P/0"), "takes 1 to 256 arguments"),
        (with_data([], arity=3), "given as both 2 and 3"),
        (with_data([], "P", types=["UniqueIntId"]), "did you mean UniqueIntID"),
        (with_data([], function="org.example.Alike"), "`function` asks for a Java class"),
        ({"predicates": {"P/1": {}, "p/1": {}}}, "declared twice"),
        (with_data([], evaluations=["RankingEvaluator"]), "evaluator 'RankingEvaluator'"),
        (
            with_data([], evaluations=[{"evaluator": "AUCEvaluator", "primary": True}] * 2),
            "more than one evaluation is `primary`",
        ),
        ({"options": {"inference.relax": True}}, "does not support inference.relax"),
        ({"infer": {"options": {"inference.skip": "true"}}}, "does not support inference.skip"),
        ({"options": {"runtime.inference.method": "a.Mine"}}, "inference method 'Mine'"),
        ({"options": {"runtime.db.intids": "maybe"}}, "expected true or false"),
        ({"infer": {"options": {"runtime.db.intids": True}}}, "cannot differ between phases"),
    ],
)
def test_a_bad_config_is_refused(config, document, message):
    with pytest.raises(PSLError, match=message):
        config(document)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.json", '{/* a\nb */\n"rules" []}', "c.json:3:9: this is not valid JSON"),
        ("c.json", "[" * 100_000, "nested too deeply"),
        ("c.yaml", "rules: !!python/name:os.getcwd", "c.yaml:1:8: this is not valid YAML"),
    ],
    ids=["syntax", "depth", "code"],
)
def test_a_bad_document_is_refused(folder, name, text, message):
    folder({name: text})
    with pytest.raises(PSLError, match=message):
        read_config(name)


def test_options_without_effect_are_noted_once(config):
    options = {
        "runtime.log.level": "DEBUG",
        "inference.relax": False,
        "runtime.inference.method": "org.linqs.psl.application.inference.mpe.SGDInference",
        "runtime.learn.method": "GuidedRandomGridSearch",
        "admmreasoner.maxiterations": 5,
        "random.seed": 4,
    }
    with pytest.warns(PSLWarning) as caught:
        read = config({"options": options, "infer": {"options": {"random.seed": 5}}})
    assert [str(warning.message) for warning in caught] == [
        "c.json: these options have no effect in pslpy:"
        " admmreasoner.maxiterations, random.seed (use --seed)"
    ]
    assert (read.mode("learn"), read.mode("infer")) == (Mode("search"), None)
    assert read.learner_name == "GuidedRandomGridSearch"


def test_evaluators_become_metrics(config):
    discrete = {
        "discreteevaluator.threshold": "0.3",
        "discreteevaluator.representative": "accuracy",
    }
    evaluations = [
        "org.linqs.psl.evaluation.statistics.ContinuousEvaluator",
        {"evaluator": "DiscreteEvaluator", "options": discrete, "primary": True},
        {"evaluator": "CategoricalEvaluator", "options": {"eval.includeobs": True}},
    ]
    options = {"infer": {"options": {"categoricalevaluator.categoryindexes": 0}}}
    read = config(with_data([], evaluations=evaluations) | options)
    continuous, discrete, categorical = read.evaluations("infer")
    assert [metric.name for metric in continuous.metrics] == ["mse", "mae", "rmse"]
    assert discrete.metrics[0] == Mode("accuracy", {"threshold": 0.3})
    assert (len(discrete.metrics), discrete.primary, continuous.primary) == (6, True, False)
    assert categorical.metrics[0].options == {"category": "0", "include_observed": True}
    assert read.evaluations("learn")[2].metrics[0].options["category"] == "-1"


LEGACY = """
predicates:
  P/2: closed
  Buy: [open, block, {types: [UniqueIntID]}]
observations: {p: [a.txt, b.txt]}
targets: {Buy: people.txt}
"""


def test_the_legacy_data_file(folder):
    folder(
        {"d/x.data": LEGACY, "d/a.txt": "a\tb\n", "d/b.txt": "c\td\t0.5\n", "d/people.txt": "07"}
    )
    inputs = find_inputs("d/x.data", None)
    buy = inputs.predicates["BUY"]
    assert inputs.java and buy.force_open and buy.arguments[0].kind == "UniqueIntID"
    assert observations(inputs) == {("a", "b"): 1.0, ("c", "d"): 0.5}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("closed", "block", "either `open` or `closed`"),
        ("open,", "closed,", "Buy is closed, so it cannot have targets"),
        ("{Buy:", "{Buys:", "did you mean Buy"),
        ("types", "implementation", "asks for a Java class"),
        ("targets", "target", "did you mean targets"),
    ],
)
def test_a_bad_legacy_file_is_refused(folder, old, new, message):
    folder({"x.data": LEGACY.replace(old, new)})
    with pytest.raises(PSLError, match=message):
        find_inputs("x.data", None)


def test_yaml_keeps_words_as_they_are_written(tmp_path):
    words = ["010", "no", "1_000", "12:30", "2020-01-01", "1.10"]
    rows = ", ".join(f"[{word}, 0.5]" for word in words)
    path = tmp_path / "config.yaml"
    path.write_text(
        "rules: ['1: No(A) -> On(A) ^2']\noptions: {pam.throw: false}\npredicates:\n"
        f"  No: {{arity: 1, observations: [{rows}]}}\n  On: {{arity: 1, targets: [{rows}]}}\n"
    )
    assert sorted(pslpy.load(path).infer()["On"]["arg0"]) == sorted(words)
