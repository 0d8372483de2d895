"""`--provider NAME=MODULE:FUNCTION`: the one way in which the command line runs the user's code."""

import importlib
import runpy
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import pslpy
from pslpy.errors import PSLError, suggest, warn

_FORM = "write --provider Hog=features.py:hog, or name an installed module: Hog=package.module:hog"


@contextmanager
def providers_of(arguments: Namespace) -> Iterator[dict[str, Any] | None]:
    """If the run fails, what they have delivered is saved, and the error says where."""
    if not arguments.provider:
        if arguments.paid is not None:
            raise PSLError("--paid keeps what providers deliver, and there is none", fix=_FORM)
        yield None
        return
    providers = {}
    try:
        with redirect_stdout(sys.stderr):  # what the user's code prints is no part of the answer
            for name, function in map(_function, arguments.provider):
                if name in providers:
                    raise PSLError(f"{name} has two providers", fix="give one for each predicate")
                providers[name] = pslpy.Provider(function, folder=arguments.paid)
            yield providers
    except (Exception, KeyboardInterrupt) as error:
        folder = arguments.paid
        if folder is None and any(provider.parts for provider in providers.values()):
            folder = tempfile.mkdtemp(prefix="pslpy-paid-")
            for provider in providers.values():
                provider.save(folder)
        if folder is None or not any(provider.parts for provider in providers.values()):
            raise
        kept = f"what was paid for is kept: to use it, run again with --paid {folder}"
        if not isinstance(error, PSLError):
            warn(kept)
            raise
        fix = "; ".join(filter(None, (getattr(error, "remedy", error.fix), kept)))
        raise PSLError(error.cause, place=error.place, excerpt=error.excerpt, fix=fix) from error


def _function(flag: str) -> tuple[str, Any]:
    name, _, rest = flag.partition("=")
    home, _, function = rest.rpartition(":")
    if not (name and home and function):
        raise PSLError(f"cannot read --provider {flag}", fix=_FORM)
    if home.endswith(".py"):
        sys.path.append(str(Path(home).resolve().parent))  # it may import the files beside it
    try:
        names = (
            runpy.run_path(home) if home.endswith(".py") else vars(importlib.import_module(home))
        )
    except (Exception, SystemExit) as error:
        raise PSLError(f"cannot load {home}: {type(error).__name__}: {error}", fix=_FORM) from error
    if function not in names:
        public = (name for name, value in names.items() if callable(value))
        raise PSLError(f"{home} has no function {function}", fix=suggest(function, public))
    return name, names[function]
