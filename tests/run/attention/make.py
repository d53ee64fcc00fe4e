"""Writes the inputs of paged.cl, and NumPy's result, to the working directory."""

import numpy as np

HEADS, HEAD_SIZE, PAGE_SIZE, LENGTH = 16, 32, 16, 40

random = np.random.default_rng(0)
pages = np.array([2, 0, 3], np.int32)
rows = (pages[:, None] * PAGE_SIZE + np.arange(PAGE_SIZE)).ravel()[:LENGTH]
q = random.standard_normal((HEADS, HEAD_SIZE), np.float32)
# The rows that no token uses hold whatever the allocator left there.
k_cache, v_cache = np.full((2, 4 * PAGE_SIZE, HEAD_SIZE), np.nan, np.float16)
k_cache[rows], v_cache[rows] = random.standard_normal((2, LENGTH, HEAD_SIZE))

weights = np.exp(q.astype(np.float64) @ k_cache[rows].T / np.sqrt(HEAD_SIZE))
expected = weights / weights.sum(axis=1, keepdims=True) @ v_cache[rows]

np.save("q.npy", q)
np.save("k_cache.npy", k_cache)
np.save("v_cache.npy", v_cache)
np.save("pages.npy", pages)
np.save("expected.npy", expected.astype(np.float32))
