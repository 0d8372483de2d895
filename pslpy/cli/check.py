"""`pslpy check`."""

import json
from argparse import Namespace

import pslpy
from pslpy.cli.console import Console
from pslpy.errors import PSLError, raise_any
from pslpy.reporting.check import Check


def run(arguments: Namespace, console: Console) -> int:
    try:
        model = pslpy.load(arguments.model)
    except PSLError as error:
        check = Check(error.faults)
    else:
        check = model.check(arguments.data, threads=arguments.threads, progress=console.progress)
    console.clear()
    if arguments.json:
        print(json.dumps(check.summary() | {"warnings": console.warnings}))
    elif check.rules:
        print(check.table(), flush=True)
    raise_any(check.faults)
    return 0
