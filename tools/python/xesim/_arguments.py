"""Python values as a kernel's arguments."""

import dataclasses
import operator
import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from ._memory import Array, Bytes, Place, place, require_plain, start_of

_OPENCL_TYPES = {
    **{"char": "i1", "short": "i2", "int": "i4", "long": "i8"},
    **{"uchar": "u1", "ushort": "u2", "uint": "u4", "ulong": "u8"},
    **{"half": "f2", "float": "f4", "double": "f8"},
}
_NUMBER_TYPE = re.compile(f"({'|'.join(_OPENCL_TYPES)})([0-9]*)")
_POINTER_BYTES = 8

_Value: TypeAlias = tuple[bytes, list[tuple[int, Place]]]


@dataclasses.dataclass(frozen=True)
class Local:
    """An argument of so many bytes of local memory."""

    size: int

    def __post_init__(self) -> None:
        if not 0 <= operator.index(self.size) < 2**32:
            raise ValueError(f"local memory cannot have {self.size} bytes")


@dataclasses.dataclass(frozen=True)
class Image:
    """An image that is a contiguous array, perhaps with a last axis of 1, 2 or 4 channels.

    With `normalized`, integers stand for fractions, which `read_imagef` reads.
    """

    array: Array
    normalized: bool = False


@dataclasses.dataclass(frozen=True)
class Sampler:
    """A sampler. `addressing` is `clamp_to_edge`, `clamp`, `repeat` or `mirrored_repeat`."""

    normalized: bool = False
    addressing: str = "clamp_to_edge"
    filter: str = "nearest"


class Struct:
    """A structure passed by value, each field aligned as in C.

    A field is a NumPy scalar, an array or `None` for a pointer, a `Struct`, or `bytes`.
    """

    def __init__(self, *fields: "np.generic | Array | Struct | bytes | None") -> None:
        self.fields = fields


_Object: TypeAlias = Struct | Local | Image | Sampler
Argument: TypeAlias = Array | np.generic | float | Sequence[float] | bytes | _Object | None


class Arguments:
    """A launch's arguments in the form that `_native` takes.

    Guest memory is all writable, so an owner that only read-only arrays reach is copied, and a
    change to the copy is the kernel's fault.
    """

    def __init__(
        self, parameters: Sequence[tuple[str, str | None]], arguments: Sequence[Argument]
    ) -> None:
        self._reached: list[tuple[str, Place]] = []
        values = []
        for index, ((declaration, value_type), argument) in enumerate(
            zip(parameters, arguments, strict=True)
        ):
            name = f"argument {index} (`{declaration}`)"
            try:
                values.append(self._convert(name, argument, value_type))
            except (TypeError, ValueError) as error:
                raise type(error)(f"{name}: {error}") from None
            except ArithmeticError:
                raise ValueError(f"{name} cannot hold {argument!s}") from None

        owners = {_key(p.owner): p.owner for _, p in self._reached if p.owner.flags.writeable}
        self._copies: list[tuple[str, Bytes, Bytes]] = []
        for name, (owner, _) in self._reached:
            if _key(owner) not in owners:
                owners[_key(owner)] = owner.copy()
                self._copies.append((name, owner, owners[_key(owner)]))

        def settled(value: object) -> object:
            match value:
                case Place(owner, offset):
                    return owners[_key(owner)], offset
                case Place(owner, offset), tuple(shape), str(numeric), int(size):
                    return (owners[_key(owner)][offset : offset + size], 0), shape, numeric
                case bytes(data), list(pointers):
                    return data, [(at, settled(pointer)) for at, pointer in pointers]
            return value

        self.values = [settled(value) for value in values]

    def written_read_only(self) -> Iterator[str]:
        """The read-only arguments that the kernel has changed."""
        return (name for name, owner, copy in self._copies if not np.array_equal(owner, copy))

    def _convert(self, name: str, argument: Argument, value_type: str | None) -> object:
        number_type = _NUMBER_TYPE.fullmatch(value_type or "")
        match argument:
            case None:
                return None
            case Local(size):
                return size
            case Image():
                return self._image(name, argument)
            case Sampler(normalized, addressing, filter_name):
                return f"{addressing},{filter_name}{',normalized' if normalized else ''}"
            case Struct():
                return self._structure(name, argument)[0]
            case bytes():
                return argument, []
            case np.ndarray() if value_type is None:
                return self._pointer(name, argument)
            case _ if number_type:
                element, lanes = number_type.groups()
                return _numbers(argument, np.dtype(_OPENCL_TYPES[element]), int(lanes or 1)), []
            case np.generic():
                require_plain(argument.dtype)
                return argument.tobytes(), []
        if value_type is None:
            raise TypeError(f"{type(argument).__name__} is not an array, Local, Struct or None")
        raise TypeError("the binary does not give its layout: pass a NumPy scalar, Struct or bytes")

    def _pointer(self, name: str, array: Array) -> Place:
        strides = [s for s, extent in zip(array.strides, array.shape, strict=True) if extent > 1]
        steps = [stride for stride in strides if stride]
        if array.size and steps and min(steps) != array.itemsize:
            raise ValueError(
                f"a kernel gets a bare pointer, and would misread strides of {array.strides}: "
                "pass a contiguous copy, or a slice that starts at the same element"
            )
        self._reached.append((name, place(array)))
        return self._reached[-1][1]

    def _image(self, name: str, image: Image) -> object:
        array = image.array
        names = {"i": "snorm", "u": "unorm"} if image.normalized else {"i": "sint", "u": "uint"}
        numeric = {**names, "f": "float"}.get(array.dtype.kind)
        if numeric is None or not array.flags.c_contiguous:
            raise ValueError("an image must be a C-contiguous array of integers or floats")
        return self._pointer(name, array), array.shape, numeric, array.nbytes

    def _structure(self, name: str, structure: Struct) -> tuple[_Value, int]:
        """Its bytes and pointers, and its alignment."""
        data, pointers, widest = b"", [], 1
        for field in structure.fields:
            inner: list[tuple[int, Place]] = []
            match field:
                case None:
                    value, alignment = bytes(_POINTER_BYTES), _POINTER_BYTES
                case np.ndarray():
                    value, alignment = bytes(_POINTER_BYTES), _POINTER_BYTES
                    inner = [(0, self._pointer(name, field))]
                case Struct():
                    (value, inner), alignment = self._structure(name, field)
                case bytes():
                    value, alignment = field, 1
                case np.generic():
                    require_plain(field.dtype)
                    value, alignment = field.tobytes(), field.dtype.alignment
                case _:
                    raise TypeError(f"the field {field!r} has no size: pass a NumPy scalar")
            data += bytes(-len(data) % alignment)
            pointers += [(len(data) + at, pointer) for at, pointer in inner]
            data, widest = data + value, max(widest, alignment)
        return (data + bytes(-len(data) % widest), pointers), widest


def _key(owner: Bytes) -> tuple[int, int]:
    return start_of(owner), owner.size


def _numbers(given: Any, element: np.dtype[Any], lanes: int) -> bytes:
    """A scalar or a vector, converted to its declared type. No integer is rounded or wrapped."""
    values = given if np.ndim(given) else [given]
    if len(values) != lanes or np.ndim(given) > 1:
        raise TypeError(f"it takes {lanes} number{'s' * (lanes > 1)}, not shape {np.shape(given)}")
    with np.errstate(over="raise"):
        data = b"".join(_number(value, element) for value in values)
    return data + bytes(element.itemsize * (lanes == 3))


def _number(value: Any, element: np.dtype[Any]) -> bytes:
    if isinstance(value, str):
        raise TypeError(f"{value!r} is not a number")
    if element.kind == "f":
        return np.array(float(value), element).tobytes()
    # Kernels receive the narrow floats that OpenCL lacks as integers.
    is_float = isinstance(value, np.generic) and "float" in value.dtype.name
    if is_float and value.itemsize == element.itemsize <= 2:
        return bytes(value.tobytes())
    whole = int(value) if isinstance(value, np.bool_) else operator.index(value)
    return whole.to_bytes(element.itemsize, "little", signed=element.kind == "i")
