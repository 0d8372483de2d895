"""Loads a kernel's machine code, compiling it first if the cache lacks it."""

import ctypes
import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from pslpy.atomic import replacing
from pslpy.errors import PSLError
from pslpy.locations import cache_folder
from pslpy.native.layout import Record

# Numba's calling convention: the status is returned; the result and any exception go to pointers.
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 4, ctypes.c_int64)
_DIGEST_BYTES = 32


def load(function: Callable, layout: Record, returns: type) -> tuple[Callable[..., int], bool]:
    """The kernel's entry point, and whether it had to be compiled."""
    helpers, constants = _dependencies(function)
    check_bounds = bool(os.environ.get("PSLPY_CHECK_BOUNDS"))
    files = sorted({part.__code__.co_filename for part in (function, *helpers)})
    facts = [layout, _field_names(layout), constants, check_bounds, *map(_digest, files)]
    key = hashlib.sha256(repr([_toolchain(), facts]).encode()).hexdigest()[:24]
    symbol = f"{function.__name__}_{key}"

    folder = cache_folder()
    code = cached = _read(folder / f"{symbol}.o") if folder else None
    if code is None:
        _announce_compiling()
        from pslpy.native.compiler import compile_object

        code = compile_object(function, helpers, layout, returns, symbol, _machine(), check_bounds)
        if folder:
            with suppress(PSLError), replacing([folder / f"{symbol}.o"]) as (draft,):
                draft.write_bytes(hashlib.sha256(code).digest() + code)

    _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
    _engine().finalize_object()
    return _ENTRY(_engine().get_function_address(symbol)), cached is None


@cache
def _engine() -> llvm.ExecutionEngine:
    """It owns the loaded code, so it lives as long as the process."""
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())


def _read(path: Path) -> bytes | None:
    """The cached code, unless it is absent or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    digest, code = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    return code if hashlib.sha256(code).digest() == digest else None


def _dependencies(function: Any) -> tuple[list[Any], dict[str, Any]]:
    """The plain functions that `function` reaches, and the global numbers that they read."""
    reached, constants = [function], {}
    for caller in reached:
        for name in caller.__code__.co_names:
            value = caller.__globals__.get(name)
            if isinstance(value, FunctionType) and value not in reached:
                reached.append(value)
            elif isinstance(value, int | float):
                constants[name] = value
    return reached[1:], constants


def _field_names(layout: Record) -> list:
    inner = [_field_names(field) for field in layout.fields if isinstance(field, Record)]
    return [getattr(layout.kind, "_fields", ()), inner]


@cache
def _digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


@cache
def _processor() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _toolchain() -> tuple:
    compiler = _digest(str(Path(__file__).with_name("compiler.py")))
    return llvmlite.__version__, llvm.get_process_triple(), _processor(), compiler


def _machine() -> llvm.TargetMachine:
    name, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=3, codemodel="jitdefault", jit=True)


@cache
def _announce_compiling() -> None:
    print("pslpy: compiling for this machine; later runs skip this step", file=sys.stderr)
