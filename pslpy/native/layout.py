"""How a kernel's arguments are laid out as 64-bit words: one frame for each call."""

import ctypes
import struct
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numpy as np

_WORD_AT, _HEADER = ctypes.c_int64.from_address, object.__basicsize__


@dataclass(frozen=True)
class Scalar:
    kind: type  # int, float or bool


@dataclass(frozen=True)
class Array:
    """The address of a C-contiguous array, then its shape; or of a vector, with its stride too."""

    dtype: np.dtype
    dimensions: int
    strided: bool = False


@dataclass(frozen=True)
class Record:
    kind: type  # a NamedTuple, or tuple
    fields: tuple["Layout", ...]


Layout = Scalar | Array | Record


@cache
def layout_of(annotation: Any) -> Layout:
    if annotation in (int, float, bool):
        return Scalar(annotation)
    if hasattr(annotation, "_fields"):
        fields = get_type_hints(annotation, include_extras=True).values()
        return Record(annotation, tuple(map(layout_of, fields)))
    array, dimensions, *strided = (
        get_args(annotation) if get_origin(annotation) is Annotated else (annotation, 1)
    )
    element = get_args(array)[-1]
    return Array(np.dtype((get_args(element) or (element,))[0]), dimensions, bool(strided))


def pack(layout: Record, values: tuple, words: list[int]) -> None:
    """Append the words of `values`. Machine code trusts them, so their types are checked here."""
    field: Any
    for field, value in zip(layout.fields, values, strict=True):
        kind = type(field)
        if kind is Array:
            fits = value.dtype == field.dtype and value.ndim == field.dimensions
            if not (fits and (field.strided or value.flags.c_contiguous)):
                raise TypeError(f"a kernel needs a contiguous {field}, not {value!r}")
            words.append(address(value))
            words += value.shape
            if field.strided:
                words += value.strides
        elif kind is Record:
            pack(field, value, words)
        elif field.kind is float:
            words += struct.unpack("q", struct.pack("d", value))
        else:
            words.append(int(value))


def address(array: np.ndarray) -> int:
    """As NumPy's C macro PyArray_DATA reads it; `array.ctypes.data` takes most of a tiny solve."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"a kernel needs an array, not {array!r}")
    return _WORD_AT(id(array) + _HEADER).value
