"""Decoding, encoding, checking, loading and storing: of one descriptor, or of a batch."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._descriptor import MESSAGE, RECORD, Batch, Descriptor, Op, packed
from ._findings import RULES, Finding, enforce, finding_from, names
from ._memory import BASE, Array, place, require_plain

__tracebackhide__ = True

_REGISTER_BYTES = 64
_Memory: TypeAlias = Array | range | None
_Rules: TypeAlias = str | Iterable[str]


class Faults(NamedTuple):
    """For each descriptor of a batch, the rules that it breaks: bit `i` stands for `RULES[i]`."""

    errors: NDArray[np.uint64]
    warnings: NDArray[np.uint64]

    @property
    def legal(self) -> NDArray[np.bool_]:
        """Which descriptors have no error."""
        return np.asarray(self.errors == 0)

    def breaks(self, rule: str) -> NDArray[np.bool_]:
        """Which descriptors have this rule among their errors."""
        if rule not in RULES:
            raise ValueError(f"no rule is named {rule!r}: xesim.RULES lists them")
        return np.asarray(self.errors & np.uint64(1 << RULES.index(rule)) != 0)


def decode(
    payload: bytes | Sequence[int] | Array,
    *,
    elem_bytes: int | None = None,
    op: Op | None = None,
    transpose: bool = False,
    vnni: bool = False,
    desc: int | None = None,
    exdesc: int = 0,
    sendg: int | None = None,
) -> Descriptor:
    """The descriptor in a payload: 8 dwords or XeTLA's 16, as integers or as bytes.

    A payload does not say everything. Give `elem_bytes` with any of `op`, `transpose` and `vnni`,
    or the instruction's own `desc` and `exdesc`, or its `sendg` descriptor.
    """
    if isinstance(payload, bytes | bytearray | memoryview):
        payload = np.frombuffer(payload, np.uint8)
    message = _message(elem_bytes, op, transpose, vnni, desc, exdesc, sendg)
    return _decode(np.asarray(payload)[np.newaxis], message)[0]


def decode_batch(
    payloads: Sequence[Sequence[int]] | Array,
    *,
    elem_bytes: int | None = None,
    op: Op | None = None,
    transpose: bool = False,
    vnni: bool = False,
    desc: int | None = None,
    exdesc: int = 0,
    sendg: int | None = None,
) -> Batch:
    """`decode` for payloads, a row each, that one instruction sends."""
    message = _message(elem_bytes, op, transpose, vnni, desc, exdesc, sendg)
    return _decode(np.asarray(payloads), message)


def encode(descriptors: Descriptor | Batch) -> NDArray[np.uint32]:
    """A payload's 8 dwords, or a row of them for each of a batch. No value wraps."""
    payloads = np.empty((*_shape(descriptors), 8), np.uint32)
    _native.encode(packed(descriptors), payloads.reshape(-1, 8))
    return payloads


def encode_send(descriptor: Descriptor) -> tuple[int, int]:
    """The `desc` and `exdesc` of the `send` instruction."""
    return _native.encode_send(packed(descriptor))


def check(
    descriptors: Descriptor | Batch, arch: str, memory: _Memory = None, *, allow: _Rules = ()
) -> None:
    """Raises `FindingsError` if a descriptor is illegal on `arch`, and warns of lesser findings.

    Blocks must also stay in `memory`: an array's owner, or a range of guest addresses.
    `allow` waives rules.
    """
    enforce(f"illegal on {arch}", findings(descriptors, arch, memory, allow=allow))


def findings(
    descriptors: Descriptor | Batch, arch: str, memory: _Memory = None, *, allow: _Rules = ()
) -> list[Finding]:
    """What `check` would raise or warn of: a finding for each rule, errors first."""
    found = _native.findings(packed(descriptors), arch, _extent(memory), names(allow))
    return [finding_from(json.loads(keys.pop("json")) | keys) for keys in found]


def faults(batch: Batch, arch: str, memory: _Memory = None, *, allow: _Rules = ()) -> Faults:
    """`check` with a verdict for each descriptor, and no exception."""
    masks = np.empty((*_shape(batch), 2), np.uint64)
    _native.faults(packed(batch), arch, _extent(memory), names(allow), masks.reshape(-1, 2))
    return Faults(masks[..., 0], masks[..., 1])


def load(descriptors: Descriptor | Batch, arch: str, memory: Array, *, allow: _Rules = ()) -> Array:
    """Checks a load from `memory`, and gives a row of its elements for each 64-byte register.

    A batch adds an axis in front, and pads its smaller images with zeros.
    """
    owner = place(memory).owner
    if not memory.itemsize or _REGISTER_BYTES % memory.itemsize:
        raise TypeError(f"elements of {memory.dtype} do not fill a register")
    extent = range(BASE, BASE + owner.size)
    enforce(f"illegal on {arch}", findings(descriptors, arch, extent, allow=allow))
    images, size = _native.load(packed(descriptors), arch, owner, BASE)
    shape = (*_shape(descriptors), size // _REGISTER_BYTES, _REGISTER_BYTES)
    return images.reshape(shape).view(memory.dtype)


def store(
    descriptors: Descriptor | Batch,
    arch: str,
    memory: Array,
    registers: Array,
    *,
    allow: _Rules = (),
) -> None:
    """Checks a store, and writes the bytes of `registers`, laid out as a load's, into `memory`."""
    owner = place(memory).owner
    require_plain(registers.dtype)
    extent = range(BASE, BASE + owner.size)
    enforce(f"illegal on {arch}", findings(descriptors, arch, extent, allow=allow))
    _native.store(packed(descriptors), arch, owner, BASE, registers.tobytes())


def _shape(descriptors: Descriptor | Batch) -> tuple[int, ...]:
    return (len(descriptors),) if isinstance(descriptors, Batch) else ()


def _extent(memory: _Memory) -> tuple[int, int] | None:
    if isinstance(memory, range):
        return memory.start, memory.stop
    return None if memory is None else (BASE, BASE + place(memory).owner.size)


def _message(
    elem_bytes: int | None,
    op: Op | None,
    transpose: bool,
    vnni: bool,
    desc: int | None,
    exdesc: int,
    sendg: int | None,
) -> bytes:
    match elem_bytes, desc, sendg:
        case size, None, None if size is not None and not exdesc:
            named = _BLANK.replace(op=op or "load", elem_bytes=size, transpose=transpose, vnni=vnni)
            return packed(named)[MESSAGE].tobytes()
        case None, bits, None if bits is not None and not (op or transpose or vnni):
            return _native.decode_send(bits, exdesc)
        case None, None, bits if bits is not None and not (transpose or vnni or exdesc):
            return _native.decode_sendg(bits, op == "prefetch")
    raise TypeError(
        "give either elem_bytes (with op, transpose, vnni), desc (with exdesc) or sendg"
    )


_BLANK = Descriptor(
    elem_bytes=0, width_bytes=0, height=0, pitch_bytes=0, block_width=0, block_height=0
)


def _decode(rows: Array, message: bytes) -> Batch:
    if rows.ndim == 2 and rows.dtype == np.uint8 and rows.shape[1] in (32, 64):
        rows = np.ascontiguousarray(rows).view("<u4")
    if rows.ndim != 2 or rows.shape[1] not in (8, 16):
        raise ValueError(f"a payload is 8 or 16 dwords, or their bytes: not shape {rows.shape[1:]}")
    if rows.dtype.kind not in "iu" or (
        rows.itemsize > 4 and rows.size and (rows.min() < -(2**31) or rows.max() >= 2**32)
    ):
        raise ValueError("a dword is a whole number that fits 32 bits, signed or not")
    records = np.empty(len(rows), RECORD)
    _native.decode(np.require(rows, np.uint32, ["C", "A"]), message, records.view(np.uint8))
    return Batch(records)
