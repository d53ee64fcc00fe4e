"""The work that is timed: kernel launches, each with the result that it must give."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

KERNELS = Path(__file__).resolve().parent / "kernels"
GROUP = 256
LANES = 16

Array = NDArray[Any]


@dataclass
class Job:
    """A launch whose arguments are the inputs, one output, and then the integers."""

    source: Path
    kernel: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    inputs: list[Array]
    expected: Array
    integers: tuple[int, ...] = ()
    options: str = ""
    flops: int = 0
    """Its work, unless that is counted in work-items."""
    tolerance: float = 0
    """The error allowed, relative to each element plus the mean magnitude."""
    outlier_share: float = 0
    """The share of elements that may exceed the tolerance."""

    def approximate(self, outlier_share: float = 0) -> "Job":
        """The same job, where rounding may differ from NumPy's."""
        return replace(self, tolerance=1e-4, outlier_share=outlier_share)

    def buffers(self) -> list[Array]:
        """The inputs, and an output in which no element is right yet."""
        is_float = self.expected.dtype.kind == "f"
        return [*self.inputs, np.full_like(self.expected, np.nan) if is_float else ~self.expected]

    def binary(self, arch: str) -> Path:
        return self.source.parent / f"bin/{self.source.stem}.{arch}.zebin"

    def verify(self, output: Array) -> None:
        expected = self.expected.astype(np.float64)
        allowed = self.tolerance * (abs(expected) + abs(expected).mean())
        wrong_count = np.count_nonzero(~(abs(output - expected) <= allowed))
        if wrong_count > self.outlier_share * expected.size:
            raise AssertionError(f"{self.kernel}: {wrong_count} of {expected.size} are wrong")


def small_integers(*shape: int) -> Array:
    """Values whose sums and products are exact in f32, so that any order gives the same bits."""
    return np.random.default_rng(shape).integers(-8, 9, shape).astype(np.float32)


def axpy(count: int) -> Job:
    x, y = small_integers(2, count)
    return Job(KERNELS / "simple.cl", "axpy", (count,), (GROUP,), [x, y], 2 * x + y)


def reduce(count: int) -> Job:
    x = small_integers(count)
    sums = x.reshape(-1, GROUP).sum(axis=1)
    return Job(KERNELS / "simple.cl", "reduce", (count,), (GROUP,), [x], sums)


def scatter(count: int) -> Job:
    indices, values = np.random.default_rng(count).permutation(count), small_integers(count)
    inputs, expected = [indices.astype(np.int32), values], values[np.argsort(indices)]
    return Job(KERNELS / "scatter.cl", "scatter", (count,), (GROUP,), inputs, expected)


def bf16_product(size: int) -> tuple[list[Array], Array]:
    """Two square matrices as the bits of bf16, and their product."""
    a, b = small_integers(2, size, size)
    return [(matrix.view(np.uint32) >> 16).astype(np.uint16) for matrix in (a, b)], a @ b


def gemm(size: int) -> Job:
    """The kernel of `xesim gemm`, on a multiple of its work-group's 128 rows and columns."""
    source, options = (
        KERNELS.parents[1] / "opencl/gemm.cl",
        "-cl-std=CL3.0 -cl-intel-256-GRF-per-thread",
    )
    grid, group = (size // 4, size // 32), (32, 4)
    return Job(
        source, "gemm_bf16", grid, group, *bf16_product(size), (size,) * 6, options, 2 * size**3
    )


def emulated_gemm(size: int, tile_n: int, emulation: str = "subgroup") -> Job:
    """The Xe-style bf16 GEMM on emulated builtins, unrolled where that makes it faster."""
    lanes, loop = (1, "") if emulation == "vector" else (LANES, "UNROLL")
    grid = (-(-size // tile_n) * lanes, -(-size // 32))
    options = f"-DEMU_{emulation} -DTILE_M=32 -DTILE_N={tile_n} -DTILE_LOOP={loop}"
    return Job(
        KERNELS / "gemm.cl",
        "gemm",
        grid,
        (lanes, 1),
        *bf16_product(size),
        (size,) * 3,
        options,
        2 * size**3,
    )
