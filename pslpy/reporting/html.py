"""Pages, and their parts for notebooks. Every template escapes what it is given."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from pslpy.arrays import Floats
from pslpy.atomic import replacing
from pslpy.data.output import check_folder
from pslpy.errors import PSLError, printable
from pslpy.grounding.names import rule_text
from pslpy.language.model import CheckedModel
from pslpy.reporting import charts
from pslpy.reporting.overview import Highlights, Overview, model_name
from pslpy.reporting.spending import Spending
from pslpy.reporting.text import figure, records


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("pslpy.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": figure, "records": records, "count": "{:,}".format}
    environment.globals |= {"charts": charts}
    return environment


def render(template: str, **parts: Any) -> str:
    return printable(_templates().get_template(f"{template}.html").render(parts))


def model_html(model: CheckedModel) -> str:
    texts = [rule_text(rule) for rule in model.rules if not rule.implied]
    return render("model", predicates=model.predicates.values(), rules=texts)


def check_page_path(path: Any) -> Path:
    """The path, if a page can be written there. The ending keeps it off a model or its data."""
    if not isinstance(path, str | os.PathLike) or Path(path).suffix.lower() not in (
        ".html",
        ".htm",
    ):
        raise PSLError(f"the name of a report must end in .html, unlike {str(path)!r}")
    if os.path.isdir(path):
        raise PSLError(f"cannot write {path}: it is a folder")
    check_folder(Path(path).parent)
    return Path(path)


def write_report(
    path: Path, run: Overview, highlights: Highlights, spending: Spending | None
) -> None:
    steps, objectives, gaps, violations = np.array(run.history, float).reshape(-1, 4).T.tolist()
    errors = {"gap to the optimum": gaps, "violation of hard rules": violations}
    convergence = [
        charts.line_chart("Objective", "iteration", steps, {"objective": objectives}),
        charts.line_chart("Error bounds", "iteration", steps, errors, logarithmic=True),
    ]
    linked = {account.id for account in highlights.accounts}
    page = render(
        "report",
        run=run,
        highlights=highlights,
        convergence=convergence,
        linked=linked,
        spending=spending,
    )
    _write(path, page)


def write_learning_report(
    path: str | os.PathLike[str],
    model: CheckedModel,
    facts: Mapping[str, str | float],
    curves: Mapping[str, tuple[Sequence[float], Sequence[float]]],
    before: Sequence[Floats],
    after: Sequence[Floats],
) -> None:
    """`curves` holds rounds and values by title; `before` and `after` hold each rule's weights."""
    rules: list[dict[str, Any]] = [
        {"rule": at, "text": rule_text(rule), "before": before[at], "after": after[at]}
        for at, rule in enumerate(model.rules)
        if not rule.hard and len(before[at]) and len(after[at])
    ]
    page = render(
        "learning",
        name=model_name(model),
        facts=facts,
        curves=[charts.line_chart(t, "round", x, {t: y}) for t, (x, y) in curves.items()],
        rules=rules,
        largest=max(
            (np.abs(r[when]).max() for r in rules for when in ("before", "after")), default=0
        ),
    )
    _write(check_page_path(path), page)


def _write(path: Path, page: str) -> None:
    with replacing([path]) as (draft,):
        draft.write_text(page, "utf-8", "backslashreplace")
