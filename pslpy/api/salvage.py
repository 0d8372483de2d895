"""Checks a model file whose text may have faults, by going on with its sound statements."""

import os
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from pslpy.api.definition import define, is_config
from pslpy.api.model import Model, load
from pslpy.data.java_config import read_config
from pslpy.errors import PSLError, PSLWarning
from pslpy.language.source import Source, Span, read_source
from pslpy.language.statements import Unreadable, parse_statements
from pslpy.progress import Progress
from pslpy.reporting.check import Check
from pslpy.resources import Options

# Nothing else depends on these, so the other statements mean the same without them.
_DISPENSABLE = ("weighted_rule", "hard_rule", "evaluation")


def check_file(
    path: str | os.PathLike[str], data: Any, progress: Progress, **resources: Unpack[Options]
) -> Check:
    """The faults of the model's text, then those that the rest of the model has on `data`."""
    try:
        model = load(path)
    except PSLError as error:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", PSLWarning)  # they would be about a part of the model
            rest = _sound_part(Path(path), error.faults)
            more = rest.check(data, progress=progress, **resources).faults if rest else ()
        # A fault with no place, such as that nothing is inferred, may come of what was left out.
        return Check((*error.faults, *(fault for fault in more if fault.place)))
    return model.check(data, progress=progress, **resources)


def _sound_part(path: Path, faults: Sequence[PSLError]) -> Model | None:
    try:
        config = read_config(path) if is_config(path) else None
        sources = config.sources("infer") if config else (read_source(path),)
        return Model(define(tuple(_blanked(source, faults) for source in sources), path, config))
    except PSLError:
        return None


def _blanked(source: Source, faults: Sequence[PSLError]) -> Source:
    """The source with spaces for its faulty rules, so that the others keep their places."""
    text, end = "", 0
    for statement in parse_statements(source):
        if isinstance(statement, Unreadable):
            if not statement.is_rule:
                raise statement.fault
        elif statement.kind not in _DISPENSABLE or not _holds_any(statement.span, faults):
            span = statement.span
            text += re.sub(r"[^\n]", " ", source.text[end : span.start]) + span.text
            end = span.end
    return replace(source, text=text)


def _holds_any(span: Span, faults: Sequence[PSLError]) -> bool:
    after = Span(span.source, span.end, span.end)
    places = (re.fullmatch(r"(?s)(.*):(\d+):(\d+)", fault.place) for fault in faults)
    return any(
        (span.line, span.column) <= (int(place[2]), int(place[3])) < (after.line, after.column)
        for place in places
        if place and Path(place[1]) == Path(span.source.name)
    )
