"""`pslpy explain`."""

import json
from argparse import Namespace

import pslpy
from pslpy.cli.console import Console
from pslpy.cli.ground import grounded
from pslpy.cli.infer import check_report, conclude, inferred


def run(arguments: Namespace, console: Console) -> int:
    check_report(arguments)
    model = pslpy.load(arguments.model)
    limits = arguments.budget, arguments.cost, arguments.deadline, arguments.provider
    if model.costs or any(limit is not None for limit in limits):
        result = inferred(model, arguments, console)
    else:
        program = grounded(model, arguments, console)
        program._unsolved().columns(None, arguments.atom, None, 0)  # a typo should cost no solve
        result = program.solve(seed=arguments.seed, progress=console.progress)
    explanation = result.explain(arguments.atom, arguments.depth, top=arguments.top)
    console.clear()
    if arguments.report is not None:
        result.report(arguments.report)
    if arguments.json:
        print(json.dumps({"status": result.status} | explanation.summary()))
    else:
        print(explanation)
    return conclude(result, console)
