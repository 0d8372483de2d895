"""Compiles a kernel with Numba, to an object file that needs nothing of Numba's to run."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import count
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, lower_builtin, register_jitable, type_callable

from pslpy.native.hints import prefetch
from pslpy.native.layout import Array, Layout, Record, Scalar

_OPTIONS: dict[str, Any] = {
    "_nrt": False,  # no allocation, so no reference counts and no run-time library
    "error_model": "numpy",
    "fastmath": {"contract", "nsz", "reassoc"},
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_WORDS = types.CPointer(types.int64)


def compile_object(
    function: Callable,
    helpers: Sequence[Callable],
    layout: Record,
    returns: type,
    symbol: str,
    machine: llvm.TargetMachine,
    check_bounds: bool,
) -> bytes:
    """Code for `symbol(frames, results, calls)`, which runs `function` on each frame."""
    for part in (function, *helpers):
        if part is not prefetch:
            _make_callable(part, check_bounds)
    unpack = _unpacker(layout)

    def run_and_keep(frames: Any, results: Any, calls: int) -> None:
        for call in range(calls):
            results[call] = function(*unpack(frames, call))

    def run(frames: Any, results: Any, calls: int) -> None:
        for call in range(calls):
            function(*unpack(frames, call))

    signature = types.void(_WORDS, types.CPointer(_SCALARS.get(returns, types.int64)), types.int64)
    entry: Any = numba.njit(signature, **_OPTIONS)(run_and_keep if returns in _SCALARS else run)
    name = entry.overloads[signature.args].fndesc.mangled_name

    module = llvm.parse_assembly(entry.inspect_llvm(signature.args))
    for value in (*module.functions, *module.global_variables):
        if value.name == name:
            value.name = symbol
        elif not value.is_declaration:
            value.linkage = "internal"
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    needed = [value.name for value in module.functions if value.is_declaration]
    if runtime := [name for name in needed if name.startswith(("NRT_", "numba_", "Py", "_Z"))]:
        raise TypeError(f"the kernel {function.__name__} needs Numba's run time: {runtime}")
    return machine.emit_object(module)


@cache
def _make_callable(function: Callable, check_bounds: bool) -> None:
    register_jitable(forceinline=True, boundscheck=check_bounds, **_OPTIONS)(function)


@type_callable(prefetch)
def _type_prefetch(context: Any) -> Callable:
    return lambda vector, index: types.none


@lower_builtin(prefetch, types.Array, types.Integer)
def _lower_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.int64)
    place = builder.bitcast(builder.gep(vector.data, [index]), ir.IntType(8).as_pointer())
    for_reading, every_cache, data = map(ir.IntType(32), (0, 3, 1))
    operands = [place, for_reading, every_cache, data]
    kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
    builder.call(get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), operands)
    return context.get_dummy_value()


def _numba_type(layout: Layout) -> Any:
    if isinstance(layout, Scalar):
        return _SCALARS[layout.kind]
    if isinstance(layout, Array):
        order: Any = "A" if layout.strided else "C"
        return types.Array(numba.from_dtype(layout.dtype), layout.dimensions, order)
    members = [_numba_type(field) for field in layout.fields]
    return types.BaseTuple.from_types(members, None if layout.kind is tuple else layout.kind)


def _word_count(layout: Layout) -> int:
    if isinstance(layout, Record):
        return sum(map(_word_count, layout.fields))
    return 1 + layout.dimensions + layout.strided if isinstance(layout, Array) else 1


def _unpacker(layout: Record) -> Any:
    """The compiled inverse of `layout.pack`: the arguments in frame number `call`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        frames, call = arguments
        frame = builder.gep(frames, [builder.mul(call, call.type(_word_count(layout)))])
        words = (builder.load(builder.gep(frame, [call.type(at)])) for at in count())
        return _read(context, builder, layout, words)

    return intrinsic(lambda _, frames, call: (_numba_type(layout)(frames, call), generate))


def _read(context: Any, builder: Any, layout: Layout, words: Iterator[Any]) -> Any:
    kind = _numba_type(layout)
    if isinstance(layout, Record):
        fields = [_read(context, builder, field, words) for field in layout.fields]
        return context.make_tuple(builder, kind, fields)
    word = next(words)
    if isinstance(layout, Scalar):
        if layout.kind is float:
            return builder.bitcast(word, context.get_value_type(kind))
        return context.cast(builder, word, types.int64, kind)
    array = context.make_array(kind)(context, builder)
    shape = [next(words) for _ in range(layout.dimensions)]
    itemsize = word.type(layout.dtype.itemsize)
    strides = [next(words) if layout.strided else itemsize]
    for extent in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], extent))
    data = builder.inttoptr(word, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None
    )
    return array._getvalue()
