"""`pslpy learn`."""

import json
from argparse import Namespace

import pslpy
from pslpy.cli.arguments import resources_of
from pslpy.cli.console import Console
from pslpy.cli.infer import UNSOLVED, check_report
from pslpy.cli.providers import providers_of


def run(arguments: Namespace, console: Console) -> int:
    check_report(arguments)
    model = pslpy.load(arguments.model)
    with providers_of(arguments) as providers:
        learned = model.learn(
            arguments.data,
            method=arguments.method,
            validation=arguments.validation,
            output=arguments.output,
            report=arguments.report,
            providers=providers,
            seed=arguments.seed,
            progress=console.progress,
            **resources_of(arguments),
        )
    console.clear()
    return finish(learned, arguments, console)


def finish(learned: "pslpy.Model", arguments: Namespace, console: Console) -> int:
    learning = learned.learning
    assert learning
    print(json.dumps(learning.summary()) if arguments.json else learning)
    if not learning.failed:
        return 0
    console.note(f"error: {learning.message}")
    return UNSOLVED
