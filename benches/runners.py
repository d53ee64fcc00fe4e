"""Ways to run work. Each verifies the result, and fails if it is wrong or has an error finding."""

import functools
import json
import math
import pickle
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jobs import Job, axpy

HERE = Path(__file__).resolve().parent
REPEATS = 7
FORMULAS = (
    "1.5",
    "b * 1.2",
    "a * b",
    "a + b",
    "a * a",
    "a * 3.14 + b * 2.7",
    "select(a > 0.5, b, c)",
)

Command = list[str | Path]

XESIM_OPTIONS: list[str] = []
# pyopencl's cache would give a peer a binary for another target.
PEER_SETTINGS = ["PYOPENCL_NO_CACHE=1"]


def limit_to_avx2() -> None:
    """Holds the xesim command and every peer to AVX2. The Python package has no such option."""
    XESIM_OPTIONS.append("--simd=avx2")
    PEER_SETTINGS.extend(["CL_CONFIG_CPU_TARGET_ARCH=core-avx2", "OPENBLAS_CORETYPE=Haswell"])
    PEER_SETTINGS.extend(["POCL_LLVM_CPU_NAME=haswell", "POCL_KERNELLIB_NAME=avx2"])


@functools.cache
def build_xesim() -> Path:
    """Builds the command and its preloaded library as the wheel does, and returns the command."""
    cargo = ["cargo", "build", "--release", "--locked", "--package=xesim", "--package=xesim-node"]
    output = subprocess.check_output([*cargo, "--message-format=json-render-diagnostics"], cwd=HERE)
    files = (file for line in output.splitlines() for file in json.loads(line).get("filenames", ()))
    return next(path for path in map(Path, files) if path.name == "xesim")


class Timing(NamedTuple):
    seconds: float
    peak_bytes: int


class Speed(NamedTuple):
    """Ordered by rate, so that `max` picks the fastest."""

    rate: float
    unit: str
    peak_bytes: int
    buffer_bytes: int

    def __str__(self) -> str:
        return f"{self.rate:.4g} {self.unit}/s"


def speed_of(job: Job, timing: Timing) -> Speed:
    work, unit = (
        (job.flops / 1e9, "GFLOP") if job.flops else (math.prod(job.global_size) / 1e6, "M items")
    )
    buffer_bytes = sum(array.nbytes for array in job.buffers())
    return Speed(work / timing.seconds, unit, timing.peak_bytes, buffer_bytes)


def measure(*command: str | Path) -> list[Timing]:
    """Run a command that prints a line for each job: a JSON object with `kernel_seconds`."""
    peak = [sys.executable, "-S", str(HERE / "peak.py")]
    done = subprocess.run([*peak, *command], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}error: this failed: {' '.join(map(str, command))}")
    *reports, peak_bytes = done.stdout.splitlines()
    return [Timing(json.loads(report)["kernel_seconds"], int(peak_bytes)) for report in reports]


def xesim(*arguments: str | Path) -> Timing:
    """The best time and the worst memory of several runs."""
    runs = [measure(build_xesim(), *arguments, *XESIM_OPTIONS, "--json")[0] for _ in range(REPEATS)]
    return Timing(min(run.seconds for run in runs), max(run.peak_bytes for run in runs))


def product(m: int, n: int, k: int, element_bytes: int, timing: Timing) -> Speed:
    buffer_bytes = (m + n) * k * element_bytes + 4 * m * n
    return Speed(2e-9 * m * n * k / timing.seconds, "GFLOP", timing.peak_bytes, buffer_bytes)


def gemm(sizes: str, arch: str, *options: str) -> Speed:
    m, n, k = map(int, sizes.split())
    timing = xesim("gemm", *sizes.split(), "--arch", arch, *options)
    return product(m, n, k, 1 if "int8" in options else 2, timing)


def contraction(size: int, arch: str) -> Speed:
    problem = ("Contraction_l_Ailk_Bljk_Cijk_Dijk", "--sizes", f"{size},{size},1,{size}")
    return product(
        size, size, size, 2, xesim("contract", *problem, "--type", "bf16", "--arch", arch)
    )


def run_einsum(subscripts: str, size: int, arch: str, *options: str) -> Speed:
    sizes = ("--sizes", f"i={size},j={size},k={size}")
    timing = xesim("contract", subscripts, *sizes, "--type", "bf16", "--arch", arch, *options)
    return product(size, size, size, 2, timing)


def time_long_formula(element_type: str, arch: str) -> float:
    numerator = "abs(a - b)" if element_type == "i32" else "exp(a - b)"
    options = ("--sizes", "100,100,100", "--type", element_type, "--arch", arch)
    return xesim("elementwise", f"{numerator} / (c * c + 1) + a * b", *options).seconds


def slowest_elementwise(arch: str) -> float:
    options = ("--sizes", "100,100,100", "--arch", arch)
    return max(xesim("elementwise", formula, *options).seconds for formula in FORMULAS)


def run_arguments(job: Job, arch: str, scratch: str) -> Command:
    """Those of `xesim run`, with its arrays in the folder `scratch`."""
    arguments = []
    for index, array in enumerate(job.buffers()):
        arguments.append(f"{scratch}/{index}.npy")
        np.save(arguments[-1], array)
    arguments += [f"i32:{value}" for value in job.integers]
    return [
        *("run", job.binary(arch), "--kernel", job.kernel),
        *("--save", f"{len(job.inputs)}={scratch}/output.npy"),
        *("--global", ",".join(map(str, job.global_size))),
        *("--local", ",".join(map(str, job.local_size))),
        *(f"--arg={argument}" for argument in arguments),
    ]


def run(job: Job, arch: str, *options: str) -> Speed:
    with tempfile.TemporaryDirectory() as scratch:
        timing = xesim(*run_arguments(job, arch, scratch), *options)
        job.verify(np.load(f"{scratch}/output.npy"))
    return speed_of(job, timing)


def start_to_exit(arch: str) -> float:
    """Seconds for the whole of `xesim run` on a small kernel."""
    job = axpy(1024)
    with tempfile.TemporaryDirectory() as scratch:
        command = [build_xesim(), *run_arguments(job, arch, scratch)]
        times = timeit.repeat(
            lambda: subprocess.run(command, check=True, capture_output=True), number=1, repeat=20
        )
        job.verify(np.load(f"{scratch}/output.npy"))
    return min(times)


def run_host(jobs: list[Job], launcher: Command, host: str, *arguments: str) -> list[Speed]:
    """Run one of the host programs in this directory on `jobs`."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(pickle.dumps(jobs))
        timings = measure(*launcher, sys.executable, HERE / host, file.name, *arguments)
    return [speed_of(job, timing) for job, timing in zip(jobs, timings, strict=True)]


def run_on_peer(name: str, jobs: list[Job], *settings: str) -> list[Speed]:
    """Run on a runtime that tools/peers knows, with more NAME=VALUE settings."""
    select: Command = [HERE.parent / "tools/peers", name]
    subprocess.run([*select, "true"], check=True)  # any installation stays out of the peak
    return run_host(jobs, [*select, "env", *PEER_SETTINGS, *settings], "opencl.py")


def run_under_exec(jobs: list[Job], arch: str, *options: str) -> list[Speed]:
    launcher: Command = [build_xesim(), "exec", "--arch", arch, *XESIM_OPTIONS, *options, "--"]
    return run_host(jobs, launcher, "opencl.py")


def run_from_python(jobs: list[Job], arch: str) -> list[Speed]:
    return run_host(jobs, [], "package.py", arch)


def run_openblas(size: int) -> Speed:
    """NumPy's sgemm, with the kernel that OpenBLAS itself chooses for this host."""
    clean: Command = ["env", "-u", "OPENBLAS_CORETYPE", "-u", "OPENBLAS_L2_SIZE", *PEER_SETTINGS]
    [timing] = measure(*clean, sys.executable, HERE / "blas.py", str(size))
    return product(size, size, size, 4, timing)


def descriptors() -> None:
    """Print what checks and block loads cost from Rust, C and Python."""
    subprocess.run(["cargo", "bench", "--quiet", "--locked", "--bench", "descriptors"], check=True)
    with tempfile.TemporaryDirectory() as prefix:
        source, program = HERE / "descriptors/check.c", f"{prefix}/check"
        package = (f"-I{prefix}/include", f"-L{prefix}/lib", "-lxesim", f"-Wl,-rpath,{prefix}/lib")
        subprocess.run([HERE.parent / "tools/c/install", "--prefix", prefix], check=True)
        subprocess.run(["cc", "-O2", source, *package, "-o", program], check=True)
        subprocess.run([program], check=True)
    subprocess.run([sys.executable, HERE / "descriptors/batch.py"], check=True)
