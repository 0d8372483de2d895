"""`pslpy run`."""

import json
from argparse import Namespace

from pslpy.api.phases import run_phases
from pslpy.cli import infer, learn
from pslpy.cli.arguments import resources_of
from pslpy.cli.console import Console


def run(arguments: Namespace, console: Console) -> int:
    infer.check_report(arguments)
    learned, result = run_phases(
        arguments.config,
        output=arguments.output,
        format=arguments.format,
        report=arguments.report,
        seed=arguments.seed,
        progress=console.progress,
        **resources_of(arguments),
    )
    console.clear()
    if result is None:
        assert learned
        return learn.finish(learned, arguments, console)
    learning = learned.learning if learned else None
    if arguments.json:
        extra = {"weights": learning.weights, "learning": learning.summary()} if learning else {}
        print(json.dumps(result.summary() | extra))
    else:
        if learning:
            print(learning)
        if result.status != "infeasible":
            infer.show(result, values=arguments.output is None)
    return infer.conclude(result, console)
