"""Checks on the arguments that the API's calls share."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any

from pslpy.data.urls import is_url
from pslpy.errors import PSLError
from pslpy.language.model import Mode
from pslpy.language.modes import settings_for
from pslpy.language.parser import parse_mode
from pslpy.resources import Resources, available_memory, available_threads, memory_size


def chosen_settings(method: str | None, written: Mode, methods: Mapping[str, type]) -> Any:
    """The settings that a call's `method` names, or else the model's own mode."""
    if method is not None and not isinstance(method, str):
        raise PSLError(f"the method must be text such as {written.name!r}, not {method!r}")
    return settings_for(written if method is None else parse_mode(method), methods)


def whole_number(name: str, value: Any, least: int, most: int = 2**63) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        bounds = f"from {least} to {most}" if most < 2**63 else f"of at least {least}"
        raise PSLError(f"{name} must be a whole number {bounds}, not {value!r}")
    return int(value)


def choose_resources(
    threads: Any = None, memory: Any = None, store: Any = None, cluster: Any = None
) -> Resources:
    """From a call's `Options`."""
    if store is not None and not (isinstance(store, str) or is_url(store)):
        raise PSLError(f"the store must be a URL, not a {type(store).__name__}")
    return Resources(
        available_threads() if threads is None else whole_number("threads", threads, 1, 1024),
        available_memory() if memory is None else memory_size(memory),
        store,
        cluster,
    )


@contextmanager
def timed(seconds: dict[str, float], phase: str) -> Iterator[None]:
    began = time.perf_counter()
    yield
    seconds[phase] = seconds.get(phase, 0.0) + time.perf_counter() - began
