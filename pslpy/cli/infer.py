"""`pslpy infer`."""

import json
import sys
from argparse import Namespace
from typing import TYPE_CHECKING, Any

import pslpy
from pslpy.cli.arguments import resources_of
from pslpy.cli.console import Console
from pslpy.cli.providers import providers_of

if TYPE_CHECKING:
    from pslpy.reporting.scoring import Metrics

UNSOLVED = 3
TERMINAL_ROWS = 100


def run(arguments: Namespace, console: Console) -> int:
    check_report(arguments)
    result = inferred(
        pslpy.load(arguments.model),
        arguments,
        console,
        output=arguments.output,
        format=arguments.format,
    )
    return finish(result, arguments, console)


def inferred(
    model: "pslpy.Model", arguments: Namespace, console: Console, **saving: Any
) -> "pslpy.Result":
    with providers_of(arguments) as providers:
        return model.infer(
            arguments.data,
            method=arguments.method,
            providers=providers,
            budget=arguments.budget,
            cost=arguments.cost,
            deadline=arguments.deadline,
            seed=arguments.seed,
            progress=console.progress,
            **resources_of(arguments),
            **saving,
        )


def check_report(arguments: Namespace) -> None:
    """Refuse a page that cannot be written now, before the long work."""
    if arguments.report is not None:
        from pslpy.reporting.html import check_page_path

        check_page_path(arguments.report)


def finish(result: "pslpy.Result", arguments: Namespace, console: Console) -> int:
    console.clear()
    if arguments.report is not None:
        result.report(arguments.report)
    if arguments.json:
        print(json.dumps(result.summary()))
    elif result.status != "infeasible":
        show(result, values=arguments.output is None)
    return conclude(result, console)


def show(result: "pslpy.Result", *, values: bool) -> None:
    for name in result if values else ():
        print(
            name, result.table(name, TERMINAL_ROWS if sys.stdout.isatty() else None), "", sep="\n"
        )
    print(
        f"{result.status}: objective {result.objective:.6g}, {result.variables:,} variables,"
        f" {result.potentials:,} potentials, {result.iterations:,} iterations"
    )
    if (full_cost := getattr(result, "full_cost", None)) is not None:
        print(f"cost: {getattr(result, 'cost', 0):,.10g} of {full_cost:,.10g}")
    show_metrics(result.metrics)


def show_metrics(metrics: "Metrics") -> None:
    for name, scores in metrics.items():
        print(f"{name}: " + ", ".join(f"{metric} {value:.4f}" for metric, value in scores.items()))


def conclude(result: "pslpy.Result", console: Console) -> int:
    if result.status == "solved":
        return 0
    console.note(f"error: {result.message}")
    return UNSOLVED
