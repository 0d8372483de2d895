"""`pslpy example`."""

import shlex
from argparse import Namespace

from pslpy.api.examples import copy_example, list_examples
from pslpy.cli.console import Console


def run(arguments: Namespace, console: Console) -> int:
    if arguments.name is None:
        examples = list_examples()
        for name, summary in examples.items():
            print(f"{name:{max(map(len, examples))}}  {summary}")
        return 0
    model = copy_example(arguments.name, arguments.folder or arguments.name)
    console.note(f"wrote {model}; run it with: pslpy infer {shlex.quote(str(model))}")
    return 0
