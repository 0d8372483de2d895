"""`pslpy learn`."""

import json
import warnings
from argparse import Namespace
from typing import Any

import pslpy
from pslpy.cli.console import Console
from pslpy.cli.infer import UNSOLVED, check_report
from pslpy.errors import UnsolvedWarning


def run(arguments: Namespace, console: Console) -> int:
    warnings.simplefilter("ignore", UnsolvedWarning)  # `conclude` makes it an error
    check_report(arguments)
    learned = pslpy.load(arguments.model).learn(
        arguments.data,
        method=arguments.method,
        validation=arguments.validation,
        output=arguments.output,
        report=arguments.report,
        seed=arguments.seed,
        threads=arguments.threads,
        progress=console.progress,
    )
    console.clear()
    print(json.dumps(summary(learned)) if arguments.json else learned.learning)
    return conclude(learned, console)


def summary(learned: "pslpy.Model") -> dict[str, Any]:
    assert learned.learning
    return learned.learning.summary() | {"weights": learned.weights}


def conclude(learned: "pslpy.Model", console: Console) -> int:
    assert learned.learning
    if not learned.learning.failed:
        return 0
    console.note(f"error: {learned.learning.message}")
    return UNSOLVED
