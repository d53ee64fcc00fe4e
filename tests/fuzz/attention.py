"""The reference for one sequence of opencl/attention.cl."""

from typing import Any

import numpy as np


def reference(*arguments: Any) -> dict[int, Any]:
    q, k, v, _output, _query_starts, _key_starts, scale, causal = arguments
    scores = scale * np.einsum("qhd,khd->hqk", q, k)
    if causal:
        scores = np.where(np.tri(len(q), len(k), len(k) - len(q)), scores, -np.inf)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return {3: np.einsum("hqk,khd->qhd", weights / weights.sum(axis=-1, keepdims=True), v)}
