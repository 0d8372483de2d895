"""Runs one command, and turns its faults into messages and exit codes."""

import atexit
import errno
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from pslpy.cli.arguments import build_parser
from pslpy.cli.console import Console
from pslpy.errors import PSLError, PSLWarning, UnsolvedWarning

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if getattr(arguments, "cluster", None):
        import logging

        logging.getLogger("distributed.client").disabled = True  # its faults arrive as errors
        logging.getLogger("asyncio").disabled = True
    console = Console()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", PSLWarning)
            warnings.simplefilter("ignore", UnsolvedWarning)  # commands end with it as an error
            warnings.showwarning = lambda message, *_, **__: console.warn(str(message))
            command = import_module(f"pslpy.cli.{arguments.command}")
            code: int = command.run(arguments, console)
            sys.stdout.flush()
            return code
    except PSLError as error:
        console.note("\n\n".join(f"error: {fault}" for fault in error.faults))
        return BAD_INPUT
    except MemoryError:
        console.note("error: out of memory\n  fix: `pslpy check` shows which rule needs the most")
        return BAD_INPUT
    except KeyboardInterrupt:
        console.note("interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        console.note(f"error: cannot write the output: {error.strerror}")
        return BAD_INPUT


def run() -> NoReturn:
    """The `pslpy` program, which owns its process and so can trim its start and its end."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads spin on our cores
    gc.set_threshold(500_000)  # imports make many objects and no garbage
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        getattr(sys, name).reconfigure(errors="backslashreplace")
    code = main()
    atexit._run_exitfuncs()  # removes temporary folders
    sys.stderr.flush()
    os._exit(code)  # every file is closed, and unloading the libraries would only take time
