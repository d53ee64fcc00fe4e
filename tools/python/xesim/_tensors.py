"""Arrays as tensors: plans, contractions and elementwise operations."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._descriptor import RECORD, Batch, Op
from ._findings import Report, enforce, report_from
from ._kernels import Checks, options
from ._memory import BASE, Array, Strided, place
from ._session import finish_launch

__tracebackhide__ = True

_CHIPS = ("pvc", "bmg", "lnl", "ptl", "cri", "nvl-p")
_ELEMENTS = {
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    **{"bfloat16": "bf16", "complex64": "c64", "complex128": "c128"},
}
_DTYPES = {element: dtype for dtype, element in _ELEMENTS.items()}


class Plan:
    """What one chip makes of an array.

    `faults` forbid the array and the tile as they stand, and `cures` are the cheapest changes that
    remove them. `in_place` says that no cure moves data.
    """

    def __init__(self, native: _native.Plan) -> None:
        self._native = native
        self.in_place, self._count, self.faults, self.cures = native.verdict()

    @functools.cached_property
    def descriptors(self) -> Batch:
        """The messages that cover the array after the cures; none unless it is `in_place`."""
        records = np.empty(self._count, RECORD)
        self._native.write(records.view(np.uint8))
        records["base"] += BASE
        return Batch(records)

    def __repr__(self) -> str:
        return f"Plan(in_place={self.in_place}, faults={self.faults}, cures={self.cures})"


@dataclasses.dataclass(frozen=True)
class Run:
    """An operation's result, why any operand went through a padded copy, and its launch."""

    out: Array
    copies: Sequence[str]
    report: Report


def plan(
    array: Array, *, tile: tuple[int, int] | None = None, op: Op = "load", vnni: bool = False
) -> dict[str, Plan]:
    """For each chip, plans messages for the matrices in the array's last two axes.

    `tile` is a message's extent along those axes, by default the largest legal one.
    """
    view = _strided(array)
    return {arch: Plan(_native.Plan(view, arch, op, tile, vnni)) for arch in _CHIPS}


def contract(
    identifier: str,
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: complex = 1,
    beta: complex | None = None,
    out: Array | None = None,
    type: str | None = None,
    out_dtype: DTypeLike | None = None,
    arch: str = "bmg",
    check: Checks = "default",
    allow: str | Iterable[str] = (),
    deny: str | Iterable[str] = (),
    deny_warnings: bool = False,
    threads: int | None = None,
) -> Run:
    """Runs a contraction in einsum's or Tensile's notation. Each array's axes are its indices.

    `beta` is 1 if there is a `c`. `type` follows from the arrays, but `"tf32"` must be asked for.
    `out_dtype` may be `float16` or `bfloat16`, and is by default that of `c`, or 32 bits wide.
    """
    if c is None and beta:
        raise TypeError("beta needs c")
    inputs = [_strided(a), _strided(b)]
    if out is None:
        shape, element = _native.contraction_output(identifier, inputs[0], inputs[1], type)
        first_is_fastest = a.ndim > 1 and abs(a.strides[0]) < abs(a.strides[-1])
        if out_dtype is None:
            out_dtype = _DTYPES[element] if c is None else c.dtype
        out = np.zeros(shape, out_dtype, order="F" if first_is_fastest else "C")
    operands = [*inputs, _strided(out if c is None else c), _strided(out)]
    if beta is None:
        beta = 0 if c is None else 1
    scales = [(scale.real, scale.imag) for scale in (complex(alpha), complex(beta))]
    how = options(check, allow, deny, deny_warnings, threads, None)
    return _run(out, *_native.contract(identifier, operands, type, scales, arch, how))


def elementwise(
    formula: str,
    /,
    *,
    out: Array | None = None,
    arch: str = "bmg",
    check: Checks = "default",
    allow: str | Iterable[str] = (),
    deny: str | Iterable[str] = (),
    deny_warnings: bool = False,
    threads: int | None = None,
    **operands: Array | float,
) -> Run:
    """Runs a formula of `xesim elementwise` on arrays and scalars, given by their names in it."""
    arrays = {name: value for name, value in operands.items() if isinstance(value, np.ndarray)}
    scalars = [(name, float(value)) for name, value in operands.items() if name not in arrays]
    named = {name.upper(): array for name, array in arrays.items()}
    bound, names = _native.elementwise_inputs(formula, scalars)
    if sorted(name.upper() for name in arrays) != names or (out is None and not names):
        expected, actual = ", ".join(names).lower() or "only out", ", ".join(arrays) or "none"
        raise TypeError(f"`{formula}` takes {expected}, and was given {actual}")
    inputs = [_strided(named[name]) for name in names]
    if out is None:
        shape = _native.elementwise_output(bound, [view.shape for view in inputs])
        out = np.zeros(shape, named[names[0]].dtype)
    how = options(check, allow, deny, deny_warnings, threads, None)
    return _run(out, *_native.elementwise(bound, inputs, _strided(out), arch, how))


def _run(out: Array, result: _native.LaunchResult, copies: Sequence[str]) -> Run:
    report = report_from(finish_launch(result))
    enforce(f"kernel `{report.kernel}` on {report.arch}", report.findings, report)
    return Run(out, copies, report)


def _strided(array: Array) -> Strided:
    (owner, offset), size = place(array), array.itemsize
    if math.gcd(size, offset, *array.strides) != size:
        raise ValueError(f"an offset of {offset} and strides of {array.strides} split an element")
    # Of any other type, only the size is known.
    element = _ELEMENTS.get(array.dtype.name, f"u{8 * size}")
    return Strided(owner, element, array.shape, [s // size for s in array.strides], offset // size)
