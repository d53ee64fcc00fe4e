"""Times NumPy's product of two square f32 matrices of the size given, and prints JSON."""

import json
import sys
import timeit

import numpy as np

from jobs import small_integers

if __name__ == "__main__":
    a, b, c = small_integers(3, int(sys.argv[1]), int(sys.argv[1]))
    seconds = min(timeit.repeat(lambda: np.matmul(a, b, out=c), number=1, repeat=30))
    np.testing.assert_array_equal(c, a.astype(np.float64) @ b)
    print(json.dumps({"kernel_seconds": seconds}))
