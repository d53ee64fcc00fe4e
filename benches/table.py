"""Time xesim beside its peers, and print the ratios. Every result is verified.

Times are the best of repeated launches, without compilation or transfers. A ratio above 1 means
that xesim is the faster. Memory is the peak of the whole process.
"""

import argparse
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import checks
import jobs
import launch_cost
import runners
import suite
from checks import ALL, MIB
from runners import Speed

MILLION = 1 << 20
ROUNDS = 3
LINE = "{:<36} {:>18} {:>8} {:>8}   {:<18} {:>18} {:>8} {:>6}"
HOSTS = {"exec": runners.run_under_exec, "Python": runners.run_from_python}
OCLGRIND_CHECKS = ("OCLGRIND_DATA_RACES=1", "OCLGRIND_UNINITIALIZED=1")


@dataclass
class Row:
    """xesim's speed at some work, beside a peer's, and the ratio that is the goal."""

    name: str
    ours: Callable[[], Speed]
    peer_name: str
    theirs: Callable[[], Speed]
    goal: float | None = None


def intel_gemm(size: int) -> Speed:
    """Intel's CPU runtime, on whichever tile suits it better."""
    return max(
        runners.run_on_peer("intel-cpu", [jobs.emulated_gemm(size, tile) for tile in (32, 64)])
    )


def oclgrind(make_job: Callable[[int], jobs.Job], *settings: str) -> Speed:
    """Its speed does not depend on the size, and it would take minutes over ours."""
    return runners.run_on_peer("oclgrind", [make_job(MILLION // 8)], *settings)[0]


def run_hosted(
    host: Callable[[list[jobs.Job], str], list[Speed]],
    make_job: Callable[[int], jobs.Job],
    size: int,
    arch: str,
) -> Speed:
    return host([make_job(size)], arch)[0]


def gemm_rows(arch: str) -> Iterator[Row]:
    def row(name: str, sizes: str, options: str, goal: float | None, peer_size: int = 1024) -> Row:
        ours = partial(runners.gemm, sizes, arch, *options.split())
        return Row(f"GEMM {name}", ours, "Intel CPU, bf16", partial(intel_gemm, peer_size), goal)

    yield row("bf16 1024", "1024 1024 1024", "", 2)
    yield row("bf16 2048", "2048 2048 2048", "", 2, peer_size=2048)
    yield row("bf16 256", "256 256 256", "", 1, peer_size=256)
    yield row("bf16 1000x1001x999", "1000 1001 999", "--pad", None)
    yield row("int8 1024", "1024 1024 1024", "--type int8", 2)
    yield row("f16 1024", "1024 1024 1024", "--type f16", 2)

    def plain(*options: str) -> Speed:
        return runners.gemm("1024 1024 1024", arch, *options)

    def checking_peer() -> Speed:
        return runners.run_on_peer(
            "oclgrind", [jobs.emulated_gemm(64, 32, "vector")], *OCLGRIND_CHECKS
        )[0]

    yield Row(
        "GEMM bf16 1024, all checks", partial(plain, *ALL), "Oclgrind, checks", checking_peer, 1000
    )
    yield Row(
        "GEMM bf16 1024, BLAS", plain, "OpenBLAS sgemm", partial(runners.run_openblas, 1024), 0.6
    )
    for host, hosted in HOSTS.items():
        ours = partial(run_hosted, hosted, jobs.gemm, 1024, arch)
        yield Row(f"GEMM bf16 1024, {host}", ours, "xesim gemm", plain, 0.9)
    two, one = (partial(plain, "--threads", threads) for threads in "21")
    yield Row("GEMM bf16 1024, 2 threads", two, "xesim, 1 thread", one, 1.8)
    yield Row(
        "contraction bf16 1024", partial(runners.contraction, 1024, arch), "xesim gemm", plain, 0.8
    )
    for einsum in ("ik,kj->ij", "ik,jk->ij", "ki,kj->ij", "ik,kj->ij --out-type bf16"):
        subscripts, *options = einsum.split()
        ours = partial(runners.run_einsum, subscripts, 1024, arch, *options)
        yield Row(f"einsum {einsum}", ours, "xesim gemm", plain, 0.8)


def ordinary_rows(arch: str, make_job: Callable[[int], jobs.Job]) -> Iterator[Row]:
    name, peer = make_job.__name__, partial(oclgrind, make_job)

    def run(count: int, *options: str) -> Speed:
        return runners.run(make_job(count), arch, *options)

    usual, tenfold = partial(run, MILLION), partial(run, 10 * MILLION)
    yield Row(f"{name} 1M", usual, "Oclgrind", peer, 500)
    yield Row(f"{name} 16K", partial(run, 1 << 14), "Oclgrind", peer, 200)
    for host, hosted in HOSTS.items():
        ours = partial(run_hosted, hosted, make_job, MILLION, arch)
        yield Row(f"{name} 1M, {host}", ours, "Oclgrind", peer, 500)
    yield Row(f"{name} 1M, interpreter", partial(usual, "--tier", "interpreter"), "Oclgrind", peer)
    yield Row(
        f"{name} 1M, all checks",
        partial(usual, *ALL),
        "Oclgrind, checks",
        partial(peer, *OCLGRIND_CHECKS),
        200,
    )
    yield Row(f"{name} 10M", tenfold, "xesim, 1M", usual, 1 / 1.2)
    two, one = (partial(tenfold, "--threads", threads) for threads in "21")
    yield Row(f"{name} 10M, 2 threads", two, "xesim, 1 thread", one, 1.8)


def measured(row: Row) -> str:
    """The two sides take turns, since a shared host's speed drifts from second to second."""
    rounds = [(row.ours(), row.theirs()) for _ in range(ROUNDS)]
    ours, theirs = (max(side) for side in zip(*rounds, strict=True))
    memory = (f"{size / MIB:.0f} MiB" for size in (ours.peak_bytes, ours.buffer_bytes))
    ratio, goal = ours.rate / theirs.rate, f"{row.goal:.4g}" if row.goal else ""
    return LINE.format(
        row.name, str(ours), *memory, row.peer_name, str(theirs), f"{ratio:.2f}", goal
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    parser.add_argument(
        "only",
        nargs="?",
        default="",
        help="only rows with this in their name, or `descriptors`, `suite`, `checks` or `launch`",
    )
    parser.add_argument("--arch", choices=["pvc", "bmg"], help="only this chip")
    parser.add_argument("--avx2", action="store_true", help="hold all sides but Python to AVX2")
    args = parser.parse_args()
    if args.avx2:
        runners.limit_to_avx2()
        del HOSTS["Python"]
    if args.only.lower() == "descriptors":
        return runners.descriptors()
    if args.only.lower() == "suite":
        return suite.print_tables(args.arch or "bmg")
    if args.only.lower() == "checks":
        return checks.print_tables(args.arch or "bmg")
    for arch in [args.arch] if args.arch else ["bmg", "pvc"]:
        print(f"{arch}, {len(os.sched_getaffinity(0))} cores")
        print(LINE.format("work", "xesim", "memory", "buffers", "peer", "", "ratio", "goal"))
        rows = [
            *gemm_rows(arch),
            *ordinary_rows(arch, jobs.axpy),
            *ordinary_rows(arch, jobs.reduce),
        ]
        for row in rows:
            if args.only.lower() in row.name.lower():
                print(measured(row), flush=True)
        if args.only.lower() in ("", "launch"):
            seconds = launch_cost.measure_launch_seconds(runners.build_xesim())
            print(f"an empty launch and wait under exec: {seconds * 1e6:.0f} µs of CPU time")
        if not args.only:
            print(f"a small kernel, start to exit: {runners.start_to_exit(arch) * 1e3:.1f} ms")
            for element_type in ("f16", "bf16", "f32", "f64", "i32"):
                seconds = runners.time_long_formula(element_type, arch)
                print(f"elementwise, a long formula in {element_type}: {seconds * 1e3:.1f} ms")
            slowest = runners.slowest_elementwise(arch)
            print(f"elementwise, the slowest of seven: {slowest * 1e3:.1f} ms\n")
    if not args.only:
        suite.print_tables(args.arch or "bmg")
        checks.print_tables(args.arch or "bmg")
        runners.descriptors()


if __name__ == "__main__":
    main()
