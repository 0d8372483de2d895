"""`pslpy ground`."""

import json
import sys
from argparse import Namespace

import pslpy
from pslpy.cli.arguments import resources_of
from pslpy.cli.console import Console
from pslpy.cli.infer import TERMINAL_ROWS, conclude
from pslpy.reporting.text import aligned, records


def run(arguments: Namespace, console: Console) -> int:
    program = grounded(pslpy.load(arguments.model), arguments, console)
    inspector, result = program._unsolved(), None
    if arguments.solve or arguments.violated:
        inspector.columns(arguments.rule, arguments.atom, None, 0)  # a typo should cost no solve
        result = program.solve(seed=arguments.seed, progress=console.progress)
        inspector = result._inspector
    paged = arguments.limit is None and sys.stdout.isatty() and not arguments.json
    limit = TERMINAL_ROWS if paged else arguments.limit
    columns = inspector.columns(arguments.rule, arguments.atom, arguments.violated or None, limit)
    console.clear()
    if arguments.json:
        print(json.dumps({"potentials": program.potentials, "groundings": records(columns)}))
    else:
        names = ["rule", "weight", *(["distance", "force"] if result else []), "text"]
        print(aligned({name: columns[name] for name in names}))
    if paged and len(columns["rule"]) == limit:
        console.note(f"these are the first {limit}; --limit or a pipe gives more")
    return conclude(result, console) if result else 0


def grounded(model: "pslpy.Model", arguments: Namespace, console: Console) -> "pslpy.Program":
    options = resources_of(arguments)
    return model.ground(
        arguments.data, method=arguments.method, progress=console.progress, **options
    )
