"""The `@kernel` decorator: a Python function that Numba compiles once, for every later process.

Importing Numba and loading from its own cache takes longer than most runs, so the machine code
is cached as an object file and loaded with llvmlite alone. The price is that a kernel cannot
allocate: it works in arrays that it is given. It takes numbers, the arrays of `pslpy.arrays` and
NamedTuples of these, returns a number or nothing, and runs without the GIL. Plain functions that
it calls are compiled into it. Indices are not checked; `PSLPY_CHECK_BOUNDS=1` checks them.
"""

import os
import threading
from array import array
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Generic, ParamSpec, TypeVar, get_type_hints

import numpy as np

from pslpy.native.layout import Record, address, layout_of, pack

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

_LOCK = threading.RLock()
_BY_FOLDER: dict[str, list["Kernel"]] = {}


class Kernel(Generic[Parameters, Returned]):
    def __init__(self, function: Callable[Parameters, Returned]) -> None:
        self.function = function
        self._entry: Callable[..., int] | None = None
        self._siblings = _BY_FOLDER.setdefault(os.path.dirname(function.__code__.co_filename), [])
        self._siblings.append(self)

    @cached_property
    def layout(self) -> Record:
        hints = get_type_hints(self.function, include_extras=True)
        del hints["return"]
        return Record(tuple, tuple(map(layout_of, hints.values())))

    @cached_property
    def returns(self) -> type:
        return get_type_hints(self.function)["return"]

    @property
    def entry(self) -> Callable[..., int]:
        if self._entry is None:
            from pslpy.native.cache import load

            with _LOCK:
                if self._entry is None:
                    self._entry, compiled = load(self.function, self.layout, self.returns)
                    # Numba is imported now, so spare the next model a wait for the rest.
                    for sibling in self._siblings if compiled else ():
                        _ = sibling.entry
        return self._entry

    def __call__(self, *arguments: Parameters.args, **_: Parameters.kwargs) -> Returned:
        returned: Any = Batch(self, [arguments])().item()
        return returned

    def bind(self, calls: Iterable[tuple]) -> "Batch":
        """Prepare several calls, to be run in order and often, at the cost of one."""
        return Batch(self, list(calls))


class Batch:
    def __init__(self, kernel: Kernel, calls: list[tuple]) -> None:
        words: list[int] = []
        for arguments in calls:
            pack(kernel.layout, arguments, words)
        self._kernel = kernel
        self._calls = calls  # keeps the arrays alive
        self.results = np.zeros(len(calls), np.float64 if kernel.returns is float else np.int64)
        self._frames = array("q", [0, 0, *words])  # first, room for Numba's result and exception
        start = self._frames.buffer_info()[0]
        self._arguments = (start, start + 8, start + 16, address(self.results), len(calls))

    def __call__(self) -> np.ndarray:
        """Run the calls. What they return is valid until the next run."""
        if self._calls and self._kernel.entry(*self._arguments):
            raise RuntimeError(f"the kernel {self._kernel.function.__name__} raised an exception")
        return self.results


kernel = Kernel
