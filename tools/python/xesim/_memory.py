"""Where an array lies in guest memory: at its offset in the buffer that owns it."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bytes: TypeAlias = NDArray[np.uint8]

# Every owner's address outside a launch. It is page-aligned, and needs both of the base's dwords.
BASE = 0x7F_1000_0000


class Place(NamedTuple):
    """All the bytes of an array's owner, and the offset of the array's first element in them."""

    owner: Bytes
    offset: int


class Strided(NamedTuple):
    """An array as a view of its owner, counted in elements."""

    owner: Bytes
    element: str
    shape: Sequence[int]
    strides: Sequence[int]
    offset: int


def address(array: Array) -> int:
    """The guest address of an array's first element, for a descriptor's `base`.

    It is a page-aligned base plus the element's offset in the buffer that owns it, so a slice is
    misaligned by just what it skips, wherever the host put the buffer.
    """
    return BASE + place(array).offset


def place(array: Array) -> Place:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"a NumPy array is needed, not {type(array).__name__}")
    start, end = _extent(array) or (0, 0)
    holder: object = array
    while (holder := _parent(holder)) is not None:
        start, end = _extent(holder) or (start, end)
    offset = start_of(array) - start
    if not 0 <= offset <= end - start:
        raise ValueError("the array starts outside the buffer that owns it")
    data = (start, not array.flags.writeable)
    interface = {"version": 3, "typestr": "|u1", "shape": (end - start,), "data": data}
    return Place(np.asarray(SimpleNamespace(__array_interface__=interface, base=array)), offset)


def start_of(array: Array) -> int:
    """The host address of the first element."""
    return int(array.__array_interface__["data"][0])


def require_plain(dtype: np.dtype[Any]) -> None:
    """Refuses elements that a device would not read as NumPy does."""
    if dtype.hasobject or not dtype.isnative:
        raise TypeError(f"elements of {dtype} are not plain little-endian values")


def _parent(holder: object) -> object:
    return holder.obj if isinstance(holder, memoryview) else getattr(holder, "base", None)


def _extent(holder: Any) -> tuple[int, int] | None:
    """The host addresses that an object holds, if it tells."""
    if isinstance(holder, np.ndarray):
        require_plain(holder.dtype)
        return byte_bounds(holder) if holder.size else (start_of(holder), start_of(holder))
    if hasattr(holder, "untyped_storage"):  # the PyTorch tensor behind `tensor.numpy()`
        storage = holder.untyped_storage()
        return storage.data_ptr(), storage.data_ptr() + storage.nbytes()
    try:
        return _extent(np.frombuffer(holder, np.uint8))
    except (TypeError, ValueError, BufferError):
        return None
