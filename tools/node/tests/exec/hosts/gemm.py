"""Runs each kernel of the zebin argv[2] through the API argv[1], and holds it to NumPy."""

import sys
from pathlib import Path

import numpy as np

M, N, K = 136, 144, 96
GROUPS, GROUP = (2, 2, 1), (32, 4, 1)
ENCODINGS = {
    "bf16": lambda values: (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16),
    "f16": lambda values: values.astype(np.float16),
    "tf32": lambda values: values.astype(np.float32),
    "int8": lambda values: values.astype(np.int8),
}


def opencl(zebin):
    import pyopencl as cl
    import pyopencl.array

    queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()))
    program = cl.Program(queue.context, [queue.device], [zebin]).build()

    def run(name, matrices, numbers):
        matrices = [cl.array.to_device(queue, matrix) for matrix in matrices]
        arguments = [matrix.data for matrix in matrices] + [np.int32(n) for n in numbers]
        cl.Kernel(program, name)(queue, GROUPS, GROUP, *arguments, g_times_l=True)
        return matrices[2].get()

    return run


def level_zero(zebin):
    import ze

    commands, module = ze.List(), ze.module(zebin)

    def run(name, matrices, numbers):
        pointers = [ze.allocate("Device", matrix.nbytes) for matrix in matrices]
        for pointer, matrix in zip(pointers, matrices, strict=True):
            commands.copy(pointer, matrix, matrix.nbytes)
        commands.launch(ze.kernel(name, module), GROUPS, GROUP, *pointers, *numbers)
        commands.copy(matrices[2], pointers[2], matrices[2].nbytes)
        commands.finish()
        return matrices[2]

    return run


run = globals()[sys.argv[1]](Path(sys.argv[2]).read_bytes())
random = np.random.default_rng(1)
for element, encode in ENCODINGS.items():
    for suffix in ("", "_tb"):
        # Small whole numbers make every sum exact.
        a, b = random.integers(-8, 9, (M, K)), random.integers(-8, 9, (K, N))
        stored = encode(b.T.copy() if suffix else b)
        c = np.full((M, N), 77, np.int32 if element == "int8" else np.float32)
        numbers = M, N, K, K, stored.shape[1], N
        c = run(f"gemm_{element}{suffix}", [encode(a), stored, c], numbers)
        np.testing.assert_array_equal(c, a @ b)
