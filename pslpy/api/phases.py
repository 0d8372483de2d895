"""The phases of a Java PSL config, in one process."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pslpy.api.definition import define, is_config
from pslpy.api.model import Model
from pslpy.data.java_config import read_config
from pslpy.data.urls import is_url, refuse_url
from pslpy.errors import PSLError

if TYPE_CHECKING:
    from pslpy.api.result import Result


def run_phases(
    path: str | os.PathLike[str],
    *,
    output: str | os.PathLike[str] | None = None,
    format: str = "tsv",
    report: str | os.PathLike[str] | None = None,
    **shared: Any,
) -> tuple[Model | None, "Result | None"]:
    """The learned model and the inferred values, each if Java PSL would run that phase.

    Both are saved in `output`, and `report` tells of the last.
    """
    refuse_url(path, "a config")
    if not is_config(path):
        raise PSLError(
            "this is not a Java PSL config (.json, .yaml)",
            place=str(path),
            fix="for a model file, use `pslpy learn` and `pslpy infer`",
        )
    config = read_config(path)
    if not config.phases:
        fix = "set the option runtime.inference or runtime.learn to true"
        raise PSLError("the config runs no phase", place=str(path), fix=fix)
    model, learned = Model(define(config.sources("infer"), Path(path), config)), None
    infers = "infer" in config.phases
    if "learn" in config.phases:
        if not infers:
            refuse_url(output, "the folder for a learned model")
        saved = None if output is None or is_url(output) else Path(output, "learned.psl")
        model = learned = model.learn(output=saved, report=None if infers else report, **shared)
        if not infers or (learned.learning and learned.learning.failed):
            return learned, None
    result = model.infer(output=output, format=format, **shared)
    if report is not None:
        result.report(report)
    return learned, result
