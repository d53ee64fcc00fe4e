"""Jobs for the kernels of `kernels/held_out.cl`, which were written after xesim was tuned."""

import zlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from jobs import KERNELS, Job, small_integers
from ordinary import linear, planar, scaled

SOURCE = KERNELS / "held_out.cl"
random = np.random.default_rng(1)


def sobel(scale: float) -> Job:
    image = random.integers(0, 256, (scaled(2048, scale, 16) + 2, 1026), np.uint8)
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3))
    weights = np.outer([1, 2, 1], [-1, 0, 1])
    magnitude = abs(np.tensordot(windows, weights)) + abs(np.tensordot(windows, weights.T))
    return planar("sobel", [image], magnitude.clip(0, 255).astype(np.uint8), 1024)


def nearest_centroid(scale: float) -> Job:
    points, centroids = small_integers(scaled(1 << 17, scale), 4), small_integers(32, 4)
    distances = ((points[:, None] - centroids) ** 2).sum(axis=2)
    nearest = distances.argmin(axis=1).astype(np.int32)
    return linear("nearest_centroid", [points, centroids], nearest, len(centroids))


def fft(scale: float) -> Job:
    x = small_integers(scaled(1024, scale, 1), 512)
    expected = np.fft.fft(x.view(np.complex64)).astype(np.complex64).view(np.float32)
    return Job(SOURCE, "fft", (128 * len(x),), (128,), [x], expected).approximate()


def crc32(scale: float) -> Job:
    messages = random.integers(0, 256, (scaled(1 << 15, scale), 64), np.uint8)
    table = np.array([zlib.crc32(bytes([byte]), 0xFFFFFFFF) for byte in range(256)], np.uint32)
    expected = np.array([zlib.crc32(message.tobytes()) for message in messages], np.uint32)
    return linear("crc32", [~table, messages], expected, 64)


def scatter_maximum(scale: float) -> Job:
    count = scaled(1 << 19, scale)
    indices = random.permutation(count).astype(np.int32) % (count // 16)
    values, expected = random.integers(0, 1 << 30, count, np.int32), np.zeros(count // 16, np.int32)
    np.maximum.at(expected, indices, values)
    return Job(SOURCE, "scatter_maximum", (count,), (256,), [indices, values], expected)


def edit_distance(scale: float) -> Job:
    words = random.integers(0, 4, (scaled(1 << 16, scale), 16), np.uint8)
    query = random.integers(0, 4, 12, np.uint8)
    row = [np.full(len(words), column, np.int32) for column in range(13)]
    for letters in words.T:
        above, row = row, [row[0] + 1]
        for column, letter in enumerate(query):
            insertion = np.minimum(above[column + 1], row[column]) + 1
            row.append(np.minimum(insertion, above[column] + (letters != letter)))
    return linear("edit_distance", [words, query], row[-1])


def attention(scale: float) -> Job:
    queries = random.standard_normal((scaled(4096, scale), 8), np.float32)
    keys, values = random.standard_normal((2, 256, 8), np.float32)
    weights = np.exp(queries @ keys.T)
    expected = weights @ values / weights.sum(axis=1, keepdims=True)
    return linear("attention", [queries, keys, values], expected, len(keys)).approximate()


def layer_norm(scale: float) -> Job:
    x = small_integers(scaled(4096, scale, 1), 768)
    expected = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
    return Job(SOURCE, "layer_norm", (64 * len(x),), (64,), [x], expected, (768,)).approximate()


def max_pool(scale: float) -> Job:
    image = random.integers(-30000, 30000, (scaled(2048, scale, 16), 2, 1024, 2), np.int16)
    return planar("max_pool", [image], image.max(axis=(1, 3)), 1024)


def modular_power(scale: float) -> Job:
    bases = random.integers(0, 1 << 31, scaled(1 << 15, scale), np.uint32)
    exponent, modulus = 40503, 1_000_000_007
    expected = np.array([pow(int(base), exponent, modulus) for base in bases], np.uint32)
    return linear("modular_power", [bases], expected, exponent, modulus)


def set_source(create: Callable[[float], Job]) -> Callable[[float], Job]:
    return lambda scale: replace(create(scale), source=SOURCE)


JOBS = {
    create.__name__: set_source(create)
    for create in (
        sobel,
        nearest_centroid,
        fft,
        crc32,
        scatter_maximum,
        edit_distance,
        attention,
        layer_norm,
        max_pool,
        modular_power,
    )
}
