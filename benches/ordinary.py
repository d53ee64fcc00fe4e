"""Jobs for the kernels of `kernels/ordinary.cl`, each with its result from NumPy.

`scale` multiplies the work-items: 1 gives launches of a few milliseconds on a CPU runtime.
"""

import math
from collections.abc import Callable

import numpy as np

from jobs import KERNELS, Array, Job, axpy, reduce, small_integers

SOURCE = KERNELS / "ordinary.cl"
random = np.random.default_rng(0)


def scaled(count: int, scale: float, multiple: int = 256) -> int:
    return max(1, round(count * scale / multiple)) * multiple


def linear(kernel: str, inputs: list[Array], expected: Array, *integers: int) -> Job:
    """One work-item for each row of the result."""
    return Job(SOURCE, kernel, (len(expected),), (256,), inputs, expected, integers)


def planar(kernel: str, inputs: list[Array], expected: Array, *integers: int) -> Job:
    """One work-item for each element of a matrix."""
    return Job(SOURCE, kernel, expected.shape[::-1], (16, 16), inputs, expected, integers)


def stencil(scale: float) -> Job:
    image = small_integers(scaled(2048, scale, 16), 2048)
    padded = np.pad(image, 1, mode="edge")
    neighbours = padded[1:-1, :-2] + padded[1:-1, 2:] + padded[:-2, 1:-1] + padded[2:, 1:-1]
    return planar("stencil", [image], 4 * image - neighbours, *image.shape[::-1])


def transpose(scale: float) -> Job:
    size = scaled(2048, scale**0.5, 16)
    matrix = small_integers(size, size)
    return planar("transpose", [matrix], matrix.T.copy(), size)


def tiled_sgemm(scale: float) -> Job:
    size = scaled(384, scale ** (1 / 3), 16)
    a, b = small_integers(2, size, size)
    return planar("tiled_sgemm", [a, b], a @ b, size)


def softmax(scale: float) -> Job:
    x = small_integers(scaled(2048, scale, 1), 1000)
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    expected = powers / powers.sum(axis=1, keepdims=True)
    return Job(SOURCE, "softmax", (128 * len(x),), (128,), [x], expected, (1000,)).approximate()


def gelu(scale: float) -> Job:
    x = random.standard_normal(scaled(1 << 21, scale), np.float32)
    expected = 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))
    return linear("gelu", [x], expected).approximate()


def histogram(scale: float) -> Job:
    data = random.integers(0, 256, (scaled(256, scale, 1), 8192), np.uint8)
    counts = np.concatenate([np.bincount(row, minlength=256) for row in data])
    return linear("histogram", [data], counts.astype(np.uint32), 8192)


def sparse_matvec(scale: float) -> Job:
    count = scaled(1 << 17, scale)
    starts = np.concatenate([[0], np.cumsum(random.integers(1, 32, count))]).astype(np.int32)
    columns = random.integers(0, count, starts[-1], np.int32)
    values, x = small_integers(int(starts[-1])), small_integers(count)
    expected = np.add.reduceat(values * x[columns], starts[:-1])
    return linear("sparse_matvec", [starts, columns, values, x], expected)


def int4_matvec(scale: float) -> Job:
    packed = random.integers(0, 1 << 32, (scaled(4096, scale), 256), np.uint32)
    weights = (packed[..., None] >> np.arange(0, 32, 4, dtype=np.uint32) & 15).astype(
        np.float32
    ) - 8
    scales, x = small_integers(len(packed)), small_integers(2048)
    expected = weights.reshape(len(packed), -1) @ x * scales
    return linear("int4_matvec", [packed, scales, x], expected, 256)


def collatz(scale: float) -> Job:
    values = np.arange(1, scaled(1 << 16, scale) + 1)
    counts = np.zeros(len(values), np.int32)
    while (active := values != 1).any():
        values = np.where(active, np.where(values & 1, 3 * values + 1, values >> 1), 1)
        counts += active
    return linear("collatz", [], counts)


def nbody(scale: float) -> Job:
    bodies = random.random((scaled(2048, scale**0.5), 4), np.float32)
    offsets = bodies[None, :, :3] - bodies[:, None, :3]
    weights = bodies[:, 3] * ((offsets**2).sum(axis=2) + 0.01) ** -1.5
    forces = np.pad((offsets * weights[..., None]).sum(axis=1), ((0, 0), (0, 1)))
    return linear("nbody", [bodies], forces, len(bodies)).approximate()


def bitonic_sort(scale: float) -> Job:
    keys = random.integers(0, 1 << 30, (scaled(1024, scale, 1), 256), np.int32)
    return linear("bitonic_sort", [keys], np.sort(keys).ravel())


def hash_words(scale: float) -> Job:
    state = words = random.integers(0, 1 << 32, scaled(1 << 19, scale), np.uint32)
    for index in range(32):
        state = state * np.uint32(0xCC9E2D51)
        state = (state << 15 | state >> 17) * np.uint32(0x1B873593) + np.uint32(index)
        state ^= state >> 13
    return linear("hash", [words], state, 32)


def convolution(scale: float) -> Job:
    image, weights = small_integers(scaled(1024, scale, 16) + 4, 1028), small_integers(5, 5)
    windows = np.lib.stride_tricks.sliding_window_view(image, (5, 5))
    return planar("convolution", [image, weights], np.tensordot(windows, weights), 1024)


def mandelbrot(scale: float) -> Job:
    size = scaled(512, scale**0.5, 16)
    axis = np.arange(size) * (3 / size)
    points = axis[None, :] - 2 + 1j * (axis[:, None] - 1.5)
    values, counts = np.zeros_like(points), np.zeros(points.shape, np.int32)
    for _ in range(128):
        active = abs(values) < 2
        values = np.where(active, values * values + points, 2)
        counts += active
    # The orbits of points on the boundary depend on rounding.
    return planar("mandelbrot", [], counts, size).approximate(outlier_share=0.01)


def prefix_sum(scale: float) -> Job:
    x = random.integers(0, 100, (scaled(4096, scale, 1), 256), np.int32)
    return linear("prefix_sum", [x], x.cumsum(axis=1, dtype=np.int32).ravel())


def rms_norm_half(scale: float) -> Job:
    x = small_integers(scaled(8192, scale), 96)
    expected = x / np.sqrt((x * x).mean(axis=1, keepdims=True) + np.float32(1e-5))
    return linear("rms_norm_half", [x.astype(np.float16)], expected, 96).approximate()


def grayscale(scale: float) -> Job:
    pixels = random.integers(0, 256, (scaled(1 << 22, scale), 4), np.uint8)
    return linear("grayscale", [pixels], (pixels @ [77, 150, 29, 0] >> 8).astype(np.uint8))


def black_scholes(scale: float) -> Job:
    prices, strikes = 50 + 50 * random.random((2, scaled(1 << 19, scale)), np.float32)
    distance = (np.log(prices / strikes) + 0.065) / 0.3
    erfc = np.vectorize(math.erfc)
    first, second = (erfc(-x / math.sqrt(2)) / 2 for x in (distance, distance - 0.3))
    expected = (prices * first - strikes * math.exp(-0.02) * second).astype(np.float32)
    return linear("black_scholes", [prices, strikes], expected).approximate()


def binary_search(scale: float) -> Job:
    table = np.sort(random.integers(0, 1 << 30, 1 << 16, np.int32))
    keys = random.integers(0, 1 << 30, scaled(1 << 18, scale), np.int32)
    expected = np.searchsorted(table, keys).astype(np.int32)
    return linear("binary_search", [table, keys], expected, len(table))


def permute(scale: float) -> Job:
    x = small_integers(scaled(1024, scale, 16), 48, 28)
    return linear("permute", [x], x.transpose(0, 2, 1).ravel(), 28, 48)


def polynomial_double(scale: float) -> Job:
    x = random.random(scaled(1 << 20, scale))
    expected = np.polyval([1, *range(1, 25)], x) / (1 + x * x)
    return linear("polynomial_double", [x], expected).approximate()


JOBS: dict[str, Callable[[float], Job]] = {
    "axpy": lambda scale: axpy(scaled(1 << 22, scale)),
    "reduce": lambda scale: reduce(scaled(1 << 21, scale)),
} | {
    create.__name__: create
    for create in (
        stencil,
        transpose,
        tiled_sgemm,
        softmax,
        gelu,
        histogram,
        sparse_matvec,
        int4_matvec,
        collatz,
        nbody,
        bitonic_sort,
        hash_words,
        convolution,
        mandelbrot,
        prefix_sum,
        rms_norm_half,
        grayscale,
        black_scholes,
        binary_search,
        permute,
        polynomial_double,
    )
}
