"""Descriptors, alone and in batches."""

import dataclasses
import operator
import struct
from collections.abc import Iterable, Iterator
from typing import Any, Literal, TypeAlias, get_args, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._memory import Array, Bytes, address

Op: TypeAlias = Literal["load", "store", "prefetch"]
OPS: tuple[Op, ...] = get_args(Op)

# `xesim_descriptor` of the C interface, in the codes that `struct` and NumPy share.
_LAYOUT = {
    "base": "Q",
    **dict.fromkeys(["width_bytes", "height", "pitch_bytes", "x", "y"], "q"),
    **dict.fromkeys(["block_width", "block_height", "array_len"], "I"),
    "reserved": "H",
    **dict.fromkeys(["op", "elem_bytes"], "B"),
    **dict.fromkeys(["transpose", "vnni"], "?"),
    **dict.fromkeys(["cache", "registers"], "B"),
    **dict.fromkeys(["immediate_x", "immediate_y"], "h"),
}
RECORD = np.dtype(list(_LAYOUT.items()))
_PACKED = struct.Struct("=" + "".join(_LAYOUT.values()))
_FIELDS = operator.attrgetter(*("_op_code" if name == "op" else name for name in _LAYOUT))
MESSAGE = slice(struct.calcsize("=Q5q3IH"), None)
"""The bytes of a record that come from the instruction."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Descriptor:
    """A 2D block message and its payload in true values, with no minus-one. It may be illegal.

    `x` and `block_width` count elements. The last four fields say how the instruction is encoded,
    and take no part in `==`: `x` and `y` include the immediate offsets, and `registers` is the
    count of data registers that it states, or 0 to leave that unchecked.
    """

    op: Op = "load"
    elem_bytes: int
    base: int = 0
    width_bytes: int
    height: int
    pitch_bytes: int
    x: int = 0
    y: int = 0
    block_width: int
    block_height: int
    array_len: int = 1
    transpose: bool = False
    vnni: bool = False
    reserved: int = 0
    cache: int = dataclasses.field(default=0, compare=False)
    registers: int = dataclasses.field(default=0, compare=False)
    immediate_x: int = dataclasses.field(default=0, compare=False)
    immediate_y: int = dataclasses.field(default=0, compare=False)

    @classmethod
    def of(cls, matrix: Array, **fields: Any) -> "Descriptor":
        """The descriptor whose surface is `matrix`. `fields` give the block, or override."""
        base = address(matrix)
        if matrix.ndim != 2 or (matrix.shape[1] > 1 and matrix.strides[1] != matrix.itemsize):
            raise ValueError(
                "a surface has two axes and unbroken rows, and this array has shape "
                f"{matrix.shape} and strides {matrix.strides}"
            )
        surface: dict[str, Any] = {
            "elem_bytes": matrix.itemsize,
            "base": base,
            "width_bytes": matrix.shape[1] * matrix.itemsize,
            "height": matrix.shape[0],
            "pitch_bytes": matrix.strides[0],
        }
        return cls(**surface | fields)

    def replace(self, **fields: Any) -> "Descriptor":
        """A copy with other values for some fields."""
        return dataclasses.replace(self, **fields)

    def vary(self, **columns: ArrayLike) -> "Batch":
        """Copies with arrays of values for some fields, which are broadcast and flattened."""
        values = np.broadcast_arrays(*(_column(name, given) for name, given in columns.items()))
        records = np.tile(packed(self), values[0].size if values else 1).view(RECORD)
        for name, column in zip(columns, values, strict=True):
            records[name] = column.ravel()
        return Batch(records)

    def __str__(self) -> str:
        return _native.describe(packed(self))

    @property
    def _op_code(self) -> int:
        if self.op not in OPS:
            raise ValueError(f"op must be load, store or prefetch, not {self.op!r}")
        return OPS.index(self.op)


class Batch:
    """Many descriptors, packed so that Rust goes through them at once.

    An integer picks a `Descriptor`, and a slice, mask or array of indices a `Batch`. `records` is
    the structured array, with a column for each field.
    """

    def __init__(self, descriptors: Iterable[Descriptor] | Array) -> None:
        if isinstance(descriptors, np.ndarray) and descriptors.dtype == RECORD:
            self.records: Array = descriptors.ravel()
        else:
            self.records = np.frombuffer(b"".join(map(_pack, descriptors)), RECORD).copy()

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Descriptor]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, index: int | np.integer[Any]) -> Descriptor: ...
    @overload
    def __getitem__(self, index: slice | Array) -> "Batch": ...
    def __getitem__(self, index: Any) -> "Descriptor | Batch":
        picked = self.records[index]
        if picked.ndim:
            return Batch(picked)
        fields = dict(zip(_LAYOUT, picked.item(), strict=True))
        return Descriptor(**fields | {"op": OPS[fields["op"]]})

    def __eq__(self, other: object) -> bool:
        compared = [field.name for field in dataclasses.fields(Descriptor) if field.compare]
        return isinstance(other, Batch) and all(
            np.array_equal(self.records[name], other.records[name]) for name in compared
        )

    def __repr__(self) -> str:
        return f"<Batch of {len(self)} descriptors>"


def packed(descriptors: Descriptor | Batch) -> Bytes:
    if isinstance(descriptors, Batch):
        return descriptors.records.view(np.uint8)
    return np.frombuffer(_pack(descriptors), np.uint8)


def _pack(descriptor: Descriptor) -> bytes:
    if not isinstance(descriptor, Descriptor):
        raise TypeError(f"a Descriptor is needed, not {type(descriptor).__name__}: see decode")
    try:
        return _PACKED.pack(*_FIELDS(descriptor))
    except (struct.error, OverflowError, TypeError) as error:
        for name in _LAYOUT:
            _column(name, getattr(descriptor, name))
        raise TypeError("each field takes one value: `vary` takes arrays") from error


def _column(name: str, given: ArrayLike) -> Array:
    """A field's values, if they are whole numbers that a record can hold."""
    if name not in _LAYOUT:
        raise TypeError(f"a descriptor has no field {name!r}")
    values = np.asarray(given)
    if name == "op":
        matches = values[..., np.newaxis] == np.array(OPS)
        if not matches.any(axis=-1).all():
            raise ValueError("op must be load, store or prefetch")
        return np.asarray(matches.argmax(axis=-1))
    limits = np.iinfo(_LAYOUT[name].replace("?", "B"))
    if values.size and not (
        values.dtype.kind in "biu" and limits.min <= values.min() and values.max() <= limits.max
    ):
        raise ValueError(f"{name} takes whole numbers from {limits.min} to {limits.max}: {values}")
    return values
