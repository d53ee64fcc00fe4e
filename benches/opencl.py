"""Times the pickled jobs in a file on the only OpenCL device, verifies them, and prints JSON."""

import functools
import json
import pickle
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pyopencl as cl

from jobs import Job

SECONDS_OF_REPEATS = 0.4


@functools.cache
def build_program(context: cl.Context, source: Path, options: str) -> cl.Program:
    program = cl.Program(context, source.read_text())
    program.build([*options.split(), "-I", str(source.parent)])
    return program


def find_best_time(context: cl.Context, job: Job) -> float:
    """From enqueue to finish: compilation and transfers are left out."""
    queue = cl.CommandQueue(context)
    kernel = cl.Kernel(build_program(context, job.source, job.options), job.kernel)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffers = [cl.Buffer(context, flags, hostbuf=array) for array in job.buffers()]
    kernel.set_args(*buffers, *map(np.int32, job.integers))

    times: list[float] = []
    while sum(times) < SECONDS_OF_REPEATS:
        start = time.perf_counter()
        cl.enqueue_nd_range_kernel(queue, kernel, job.global_size, job.local_size).wait()
        times.append(time.perf_counter() - start)
    output = np.empty_like(job.expected)
    cl.enqueue_copy(queue, output, buffers[-1])
    job.verify(output)
    return min(times)


if __name__ == "__main__":
    warnings.simplefilter("ignore", cl.CompilerWarning)
    device_context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    for each in pickle.loads(Path(sys.argv[1]).read_bytes()):
        print(json.dumps({"kernel_seconds": find_best_time(device_context, each)}))
