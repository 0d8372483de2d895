"""`pslpy check`."""

import json
from argparse import Namespace

from pslpy.api.salvage import check_file
from pslpy.cli.arguments import resources_of
from pslpy.cli.console import Console
from pslpy.errors import raise_any


def run(arguments: Namespace, console: Console) -> int:
    check = check_file(arguments.model, arguments.data, console.progress, **resources_of(arguments))
    console.clear()
    if arguments.json:
        print(json.dumps(check.summary() | {"warnings": console.warnings}))
    elif check.rules:
        print(check.table(), flush=True)
    raise_any(check.faults)
    return 0
