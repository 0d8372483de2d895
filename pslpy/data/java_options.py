"""What pslpy does with each of Java PSL's options, methods and evaluators."""

import math
import re
from collections.abc import Mapping
from typing import Literal

from pslpy.data.documents import Node, flag, scalar
from pslpy.errors import suggest
from pslpy.language.model import Mode, Setting
from pslpy.spelling import shown

Treatment = Literal["honoured", "refused", "redundant"]
Options = Mapping[str, Node]

# Any other option tunes one of Java's solvers, learners or databases, says where its output goes,
# or is unknown to Java too. It is ignored with a note.
_TREATMENTS: dict[str, Treatment] = {
    "runtime.db.intids": "honoured",
    "pam.throw": "honoured",
    "runtime.learn": "honoured",
    "runtime.validation": "honoured",
    "runtime.inference": "honoured",
    "runtime.inference.clearrules": "honoured",
    "runtime.learn.method": "honoured",
    "runtime.inference.method": "honoured",
    "weightlearning.inference": "honoured",
    "eval.closetruth": "honoured",
    "eval.includeobs": "honoured",
    "aucevaluator.representative": "honoured",
    "aucevaluator.threshold": "honoured",
    "categoricalevaluator.categoryindexes": "honoured",
    "categoricalevaluator.representative": "honoured",
    "continuousevaluator.representative": "honoured",
    "discreteevaluator.representative": "honoured",
    "discreteevaluator.threshold": "honoured",
    "inference.relax": "refused",  # when true
    "inference.skip": "refused",
    "inference.normalize": "redundant",  # scales the objective, and leaves the optimum
    "runtime.inference.commit": "redundant",
    "runtime.inference.output.results": "redundant",
    "runtime.log.level": "redundant",
    "log4j.threshold": "redundant",
}
_INSTEAD = {
    "inference.relax": "give the hard rules a large weight instead",
    "inference.skip": "use `pslpy check` or `pslpy ground` to stop before solving",
    "random.seed": "use --seed",
    "parallel.numthreads": "use --threads",
    "runtime.inference.output.results.dir": "use -o",
    "runtime.learn.output.model.path": "use pslpy learn -o",
    "runtime.inference.output.groundrules": "use pslpy ground",
}

# All of these minimise the same convex objective.
REASONERS = (
    "ADMMInference",
    "ADMMStreamingInference",
    "DistributedDualBCDInference",
    "DualBCDInference",
    "MPEInference",
    "SGDInference",
    "SGDStreamingInference",
)
LEARNERS = {
    "StructuredPerceptron": "perceptron",
    "MaxLikelihoodMPE": "perceptron",
    "LazyMaxLikelihoodMPE": "perceptron",
    "MaxPiecewisePseudoLikelihood": "pseudolikelihood",
    "MaxPseudoLikelihood": "pseudolikelihood",
    "L1MaxMargin": "max_margin",
    "MaxMargin": "max_margin",
    "Energy": "energy",
    "SquaredError": "bilevel",
    "BinaryCrossEntropy": "bilevel",
    "GridSearch": "search",
    "RandomGridSearch": "search",
    "GuidedRandomGridSearch": "search",
    "ContinuousRandomGridSearch": "search",
    "Hyperband": "search",
    "InitialWeightHyperband": "search",
    "GaussianProcessPrior": "search",
}
# For each evaluator, Java's names for its metrics and ours. The first is its default score.
_EVALUATORS = {
    "ContinuousEvaluator": {"MSE": "mse", "MAE": "mae", "RMSE": "rmse"},
    "DiscreteEvaluator": {
        "F1": "f1",
        "ACCURACY": "accuracy",
        "POSITIVE_PRECISION": "precision",
        "POSITIVE_RECALL": "recall",
        "NEGATIVE_PRECISION": "negative_precision",
        "NEGATIVE_RECALL": "negative_recall",
    },
    "CategoricalEvaluator": {"ACCURACY": "categorical_accuracy"},
    "AUCEvaluator": {
        "AUROC": "auroc",
        "POSITIVE_AUPRC": "auprc",
        "NEGATIVE_AUPRC": "negative_auprc",
    },
}


def read_options(node: Node) -> dict[str, Node]:
    """The options of one block. Those that ask for what pslpy does not do are refused."""
    options = {str(name): node[name] for name in node.expect(dict) if node[name].value is not None}
    for name, option in options.items():
        if _TREATMENTS.get(name) == "refused" and flag(option):
            raise option.error(f"pslpy does not support {name}", _INSTEAD[name])
        if name in ("runtime.inference.method", "weightlearning.inference"):
            class_name(option, REASONERS, "inference method")
    return options


def ignored_note(names: list[str]) -> str:
    """What to say of the options among `names` that have no effect; empty if there are none."""
    ignored = [name for name in dict.fromkeys(names) if name not in _TREATMENTS]
    listed = [f"{name} ({_INSTEAD[name]})" if name in _INSTEAD else name for name in ignored]
    return f"these options have no effect in pslpy: {', '.join(listed)}" if listed else ""


def switch(options: Options, name: str) -> bool | None:
    return flag(options[name]) if name in options else None


def class_name(node: Node, known: Mapping[str, object] | tuple[str, ...], noun: str) -> str:
    """The short name of a Java class."""
    name = node.expect(str).strip().rpartition(".")[2]
    if name not in known:
        raise node.error(
            f"pslpy has no counterpart of the {noun} {shown(name)}", suggest(name, known)
        )
    return name


def evaluator_metrics(evaluator: Node, options: Options, arity: int) -> tuple[Mode, ...]:
    """The metrics that a Java evaluator prints, its representative first."""
    name = class_name(evaluator, _EVALUATORS, "evaluator")
    metrics, prefix = _EVALUATORS[name], name.lower()
    settings: dict[str, Setting] = {}
    if name in ("DiscreteEvaluator", "AUCEvaluator") and f"{prefix}.threshold" in options:
        settings["threshold"] = _threshold(options[f"{prefix}.threshold"])
    if name == "CategoricalEvaluator":
        given = options.get(f"{prefix}.categoryindexes")
        settings["category"] = _category(given, arity) if given else "-1"
    for java, ours in (("eval.includeobs", "include_observed"), ("eval.closetruth", "close_truth")):
        if switch(options, java):
            settings[ours] = True
    first = next(iter(metrics))
    if chosen := options.get(f"{prefix}.representative"):
        first = scalar(chosen).strip().upper()
        if first not in metrics:
            raise chosen.error(f"{name} has no metric {shown(first)}", suggest(first, metrics))
    return tuple(Mode(metrics[java], settings) for java in dict.fromkeys([first, *metrics]))


def _threshold(node: Node) -> float:
    try:
        threshold = float(scalar(node))
    except ValueError:
        threshold = math.nan
    if not 0 <= threshold <= 1:
        raise node.error(f"the threshold {shown(node.value)} is not a number in [0, 1]")
    return threshold


def _category(node: Node, arity: int) -> str:
    text = scalar(node).replace(" ", "")
    if not re.fullmatch(r"-?\d{1,9}(:-?\d{1,9})*", text, re.ASCII):
        raise node.error(f"{shown(text)} is not a list of positions", "write them as in 1 or 0:-1")
    if not all(-arity <= int(position) < arity for position in text.split(":")):
        raise node.error(f"{text} is not among the predicate's positions, 0 to {arity - 1}")
    return text
