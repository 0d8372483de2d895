"""`pslpy run`."""

import json
import warnings
from argparse import Namespace

from pslpy.api.phases import run_phases
from pslpy.cli import infer, learn
from pslpy.cli.console import Console
from pslpy.errors import UnsolvedWarning


def run(arguments: Namespace, console: Console) -> int:
    warnings.simplefilter("ignore", UnsolvedWarning)  # each phase's `conclude` makes it an error
    infer.check_report(arguments)
    learned, result = run_phases(
        arguments.config,
        output=arguments.output,
        format=arguments.format,
        report=arguments.report,
        seed=arguments.seed,
        threads=arguments.threads,
        progress=console.progress,
    )
    console.clear()
    if arguments.json:
        learning = {"learning": learn.summary(learned)} if learned else {}
        last = result.summary() if result else learning["learning"]
        print(json.dumps(last | ({"weights": learned.weights} if learned else {}) | learning))
    elif learned:
        print(learned.learning)
    if result is None:
        assert learned
        return learn.conclude(learned, console)
    if not arguments.json and result.status != "infeasible":
        infer.show(result, values=arguments.output is None)
    return infer.conclude(result, console)
