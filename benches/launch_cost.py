"""Times an empty kernel's launch and wait under `xesim exec`, and prints JSON.

Usage: launch_cost.py XESIM [LIVE_BUFFER_COUNT]
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

LAUNCHES_PER_BATCH = 200
BATCH_COUNT = 50
# A test's helpers put several frames on the stack, and each launch records them.
CALL_DEPTH = 10
WORKER_OPTION = "--worker"


def time_launches(live_buffer_count: int) -> float:
    """The process's CPU seconds for one launch, in the fastest batch."""
    # Wake-ups across cores vary by more than the cost that is measured.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    import pyopencl as cl

    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    kernel = cl.Program(context, "kernel void empty(global int *unused) {}").build().empty
    buffers = [cl.Buffer(context, cl.mem_flags.READ_WRITE, 64) for _ in range(live_buffer_count)]
    kernel.set_args(buffers[-1])

    def time_batch(depth: int) -> float:
        if depth > 0:
            return time_batch(depth - 1)
        start = time.process_time()
        for _ in range(LAUNCHES_PER_BATCH):
            cl.enqueue_nd_range_kernel(queue, kernel, (1,), (1,)).wait()
        return (time.process_time() - start) / LAUNCHES_PER_BATCH

    return min(time_batch(CALL_DEPTH) for _ in range(BATCH_COUNT))


def measure_launch_seconds(xesim: Path, live_buffer_count: int = 1) -> float:
    worker = [sys.executable, __file__, WORKER_OPTION, str(live_buffer_count)]
    return float(subprocess.check_output([str(xesim), "exec", "--", *worker]))


if __name__ == "__main__":
    if sys.argv[1] == WORKER_OPTION:
        print(time_launches(int(sys.argv[2])))
    else:
        seconds = measure_launch_seconds(Path(sys.argv[1]), *map(int, sys.argv[2:]))
        print(json.dumps({"launch_seconds": seconds}))
