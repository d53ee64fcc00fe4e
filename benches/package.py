"""Times the pickled jobs in a file through the Python package, verifies them, and prints JSON."""

import json
import pickle
import sys
import timeit
from pathlib import Path

import xesim

from jobs import Job


def find_best_time(job: Job, arch: str) -> float:
    kernel, buffers = xesim.Module.load(job.binary(arch))[job.kernel], job.buffers()

    def launch() -> None:
        kernel.launch(
            *buffers, *job.integers, global_size=job.global_size, local_size=job.local_size
        )

    times = timeit.repeat(launch, number=1, repeat=20)
    job.verify(buffers[-1])
    return min(times)


if __name__ == "__main__":
    for each in pickle.loads(Path(sys.argv[1]).read_bytes()):
        print(json.dumps({"kernel_seconds": find_best_time(each, sys.argv[2])}))
