"""Checking `name(option=value, ...)` against the settings of the methods that a caller offers."""

import dataclasses
import math
import operator
from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from pslpy.errors import PSLError, raise_any, suggest
from pslpy.language.model import Mode, Setting
from pslpy.language.source import Span

Settings = TypeVar("Settings")

_BOUNDS = {
    "above": operator.gt,
    "at_least": operator.ge,
    "at_most": operator.le,
    "below": operator.lt,
}
_TYPE_NAMES = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    NoneType: "none",
}


def settings_for(
    mode: Mode, methods: Mapping[str, type[Settings]], noun: str = "method"
) -> Settings:
    """An instance of the dataclass that `mode` names in `methods`, holding its options.

    A field is a bool, int, float, str or Literal, or a union of these and None. Its metadata
    may bound a number with `above`, `at_least`, `at_most` and `below`.
    """
    if mode.name not in methods:
        raise mode_error(mode, f"there is no {noun} {mode.name}", suggest(mode.name, methods))
    method: Any = methods[mode.name]
    fields = {field.name: field for field in dataclasses.fields(method) if field.init}
    types = get_type_hints(method) if mode.options else {}
    values, faults = {}, []
    for option, value in mode.options.items():
        if option not in fields:
            fix = suggest(option, fields) or f"write {mode.name} alone"
            faults.append(mode_error(mode, f"{mode.name} has no option {option}", fix, option))
            continue
        try:
            values[option] = _checked(mode, option, value, types[option], fields[option].metadata)
        except PSLError as fault:
            faults.append(fault)
    for option, field in fields.items():
        if option not in mode.options and field.default is field.default_factory:  # both MISSING
            fix = f"write {mode.name}({option}=...)"
            faults.append(mode_error(mode, f"{mode.name} needs the option {option}", fix))
    raise_any(faults)
    return method(**values)


def mode_error(mode: Mode, cause: str, fix: str, option: str = "") -> PSLError:
    """An error that points at one of a mode's options, or at its name, if it came from text."""
    span = mode.option_spans.get(option)
    if span is None and mode.span:
        span = mode.span
        if span.text.startswith(mode.name):
            span = Span(span.source, span.start, span.start + len(mode.name))
    return span.error(cause, fix) if span else PSLError(cause, fix=fix)


def _checked(mode: Mode, option: str, value: Setting, hint: Any, bounds: Mapping[str, Any]) -> Any:
    members = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    choices = [choice for m in members if get_origin(m) is Literal for choice in get_args(m)]
    if any(value == choice and type(value) is type(choice) for choice in choices):
        return value
    if NoneType in members and value in (None, "none", "None"):
        return None
    converted = _converted(value, members)
    limits = {word: bounds[word] for word in _BOUNDS if word in bounds}
    if isinstance(converted, str | bool):
        return converted
    if converted is not None and all(_BOUNDS[w](converted, at) for w, at in limits.items()):
        return converted
    within = " and ".join(f"{word.replace('_', ' ')} {at}" for word, at in limits.items())
    wanted = [
        f"{_TYPE_NAMES[member]} {within if member in (int, float) else ''}".strip()
        for member in members
        if member in _TYPE_NAMES
    ]
    fix = f"give it {' or '.join(wanted + [str(choice) for choice in choices])}"
    if choices and isinstance(value, str):
        fix = suggest(value, map(str, choices))
    shown = str(value).lower() if isinstance(value, bool) else repr(value)
    raise mode_error(mode, f"the option {option} of {mode.name} cannot be {shown}", fix, option)


def _converted(value: Setting, types: tuple[Any, ...]) -> Setting | None:
    if isinstance(value, bool | str):
        return value if type(value) in types else None
    if not isinstance(value, int | float) or not math.isfinite(value):
        return None
    if int in types and value == int(value) and abs(value) < 2**63:  # so 1e4 counts iterations
        return int(value)
    return float(value) if float in types else None
