"""Checks a model file whose text may have faults, by going on with its sound statements."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from pslpy.api.definition import define, is_config
from pslpy.api.model import Model, load
from pslpy.data.java_config import read_config
from pslpy.errors import PSLError, hushed
from pslpy.language.check import MAX_REPORTS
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
        if len(error.faults) > MAX_REPORTS:  # reading stopped, so more of the text may be faulty
            return Check(error.faults)
        with hushed():  # warnings would be about a part of the model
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
    pieces, end, places = [], 0, _places_in(source, faults)
    for statement in parse_statements(source):
        if isinstance(statement, Unreadable):
            if not statement.is_rule:
                raise statement.fault
        elif statement.kind not in _DISPENSABLE or not _holds_any(statement.span, places):
            span = statement.span
            pieces += [re.sub(r"[^\n]", " ", source.text[end : span.start]), span.text]
            end = span.end
    return replace(source, text="".join(pieces))


def _places_in(source: Source, faults: Sequence[PSLError]) -> list[tuple[int, int]]:
    """The line and column of each of the faults that lie in this source."""
    places = (re.fullmatch(r"(?s)(.*):(\d+):(\d+)", fault.place) for fault in faults)
    return [(int(p[2]), int(p[3])) for p in places if p and Path(p[1]) == Path(source.name)]


def _holds_any(span: Span, places: Sequence[tuple[int, int]]) -> bool:
    after = Span(span.source, span.end, span.end)
    return any((span.line, span.column) <= place < (after.line, after.column) for place in places)
