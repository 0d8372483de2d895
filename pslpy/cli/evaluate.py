"""`pslpy evaluate`."""

import json
from argparse import Namespace

import pslpy
from pslpy.cli.arguments import resources_of
from pslpy.cli.console import Console
from pslpy.cli.infer import show_metrics


def run(arguments: Namespace, console: Console) -> int:
    model = pslpy.load(arguments.model)
    metrics = model.evaluate(arguments.folder, arguments.data, **resources_of(arguments))
    if arguments.json:
        print(json.dumps({"metrics": metrics}))
    else:
        show_metrics(metrics)
    return 0
