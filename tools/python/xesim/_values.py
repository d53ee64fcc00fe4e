"""The types and expected values of arrays, and the values in traces."""

import functools
import json
import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._findings import names
from ._memory import Array

Groups: TypeAlias = int | str | Sequence[int | str]
"""Work-groups: an id, a tuple of ids along each axis, or text as for `--print-group`."""

_FLOAT_NAMES = {
    **{"float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64"},
    **{"float8_e4m3fn": "f8e4m3", "float8_e5m2": "f8e5m2", "bool": "u8"},
}


@functools.lru_cache
def find_type_name(dtype: np.dtype[Any]) -> str | None:
    """xesim's name for `dtype`, if that is a real number type."""
    if dtype.kind in "iu":
        return f"{dtype.kind}{8 * dtype.itemsize}"
    return _FLOAT_NAMES.get(dtype.name)


def format_type(value_type: Any) -> str | None:
    """The name of a type that is given by its name or as a NumPy type."""
    if value_type is None or isinstance(value_type, str):
        return _FLOAT_NAMES.get(value_type or "", value_type)
    return find_type_name(np.dtype(value_type)) or str(value_type)


def format_groups(groups: Groups | None) -> list[str]:
    if groups is None:
        return []
    return [",".join(map(str, groups)) if isinstance(groups, tuple | list) else str(groups)]


def describe_arrays(
    arguments: Sequence[object],
    pointers: Sequence[object],
    expect: Mapping[int, ArrayLike],
    tolerances: tuple[float, float],
) -> list[object]:
    """Each array in `arguments` as `_native` takes it. `pointers` are the converted arguments."""
    if not all(math.isfinite(tolerance) and tolerance >= 0 for tolerance in tolerances):
        raise ValueError(f"atol and rtol must be finite and not negative, not {tolerances}")
    arrays: dict[int, Array] = {}
    for index, pair in enumerate(zip(arguments, pointers, strict=True)):
        match pair:
            case np.ndarray() as array, (np.ndarray(), _):
                arrays[index] = array
    if unknown := [index for index in expect if index not in arrays]:
        raise ValueError(f"expect names argument {unknown[0]!r}, but the arrays are {[*arrays]}")
    descriptions: list[object] = []
    for index, array in arrays.items():
        expected = None
        if index in expect:
            values = _convert_expected(index, array, expect[index])
            array, values = _split_complex(array), _split_complex(values)
            expected = (values.tobytes(), _require_type_name(index, values), *tolerances)
            _require_type_name(index, array)
        if name := find_type_name(array.dtype):
            strides = [max(stride, 0) for stride in array.strides]
            descriptions.append((index, pointers[index], name, array.shape, strides, expected))
    return descriptions


def _convert_expected(index: int, array: Array, given: ArrayLike) -> Array:
    """`given` in the shape of `array`. A scalar is repeated, and a flat array is reshaped."""
    values = np.asarray(given)
    values = values.astype(values.dtype.newbyteorder("<")) if not values.dtype.isnative else values
    if array.dtype.kind == "c":
        values = values.astype(np.complex128)
    if values.ndim == 0:
        return np.broadcast_to(values, array.shape)
    shapes = [np.squeeze(each).shape for each in (array, values)]
    if values.size != array.size or (shapes[0] != shapes[1] and min(map(len, shapes)) > 1):
        raise ValueError(f"argument {index} has shape {array.shape}, but expect has {values.shape}")
    return values.reshape(array.shape)


def _split_complex(array: Array) -> Array:
    """A complex array as its parts, along a new last axis."""
    return array[..., None].view(array.real.dtype) if array.dtype.kind == "c" else array


def _require_type_name(index: int, array: Array) -> str:
    if name := find_type_name(array.dtype):
        return name
    raise TypeError(f"argument {index} cannot be compared as {array.dtype}")


def read_trace(
    path: str | os.PathLike[str],
    *,
    type: Any = None,
    group: Groups | None = None,
    site: str | Iterable[str] = (),
    limit: int | None = None,
) -> list[dict[str, Any]]:
    """The `records` that `xesim trace show --json` prints, with its options."""
    options = (format_type(type), format_groups(group), names(site))
    limit = sys.maxsize if limit is None else limit
    return list(json.loads(_native.read_trace(Path(path), *options, limit)))
