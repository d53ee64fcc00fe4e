"""Times kernels of varied kinds under `xesim exec`, beside the faster of two CPU runtimes."""

import math
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean

import held_out
import ordinary
import runners
from jobs import Job
from runners import Speed

ROUND_COUNT = 3
SMALL_SCALE = 1 / 64
LINE = "{:<20}" + " {:>10}" * 8
COLUMNS = ("M items/s", "Intel CPU", "PoCL", "ratio", "run", "Python", "small", "Oclgrind")


def measure_in_turn(*sides: Callable[[], list[Speed]]) -> list[list[float]]:
    """Each side's best rate for each job. A shared host's speed drifts, so the sides alternate."""
    rounds = [[side() for side in sides] for _ in range(ROUND_COUNT)]
    return [
        [max(speeds).rate for speeds in zip(*side, strict=True)]
        for side in zip(*rounds, strict=True)
    ]


def compare_with_peers(jobs: list[Job], arch: str) -> list[list[float]]:
    """The rates of xesim, Intel's runtime and PoCL, and then those of the faster peer."""
    peers = (partial(runners.run_on_peer, name, jobs) for name in ("intel-cpu", "pocl"))
    ours, intel, pocl = measure_in_turn(partial(runners.run_under_exec, jobs, arch), *peers)
    return [ours, intel, pocl, list(map(max, intel, pocl))]


def divide(rates: list[float], peer_rates: list[float]) -> list[float]:
    return [rate / peer_rate for rate, peer_rate in zip(rates, peer_rates, strict=True)]


def print_table(title: str, creators: dict[str, Callable[[float], Job]], arch: str) -> None:
    large, small = ([create(scale) for create in creators.values()] for scale in (1, SMALL_SCALE))
    ours, intel, pocl, best = compare_with_peers(large, arch)
    first_launches = [runners.run(job, arch).rate for job in large]
    from_python = [math.nan] * len(large)
    if not runners.XESIM_OPTIONS:
        from_python = [speed.rate for speed in runners.run_from_python(large, arch)]
    small_ours, *_, small_best = compare_with_peers(small, arch)
    oclgrind = [speed.rate for speed in runners.run_on_peer("oclgrind", small)]
    ratios = [divide(rates, best) for rates in (ours, first_launches, from_python)]
    ratios += [divide(small_ours, small_best), divide(small_ours, oclgrind)]

    print(LINE.format(title, *COLUMNS))
    for name, *row in zip(creators, ours, intel, pocl, *ratios, strict=True):
        print(LINE.format(name, *(f"{value:.3g}" for value in row)))
    for name, summarize in (("geometric mean", geometric_mean), ("worst", min)):
        print(LINE.format(name, "", "", "", *(f"{summarize(column):.3g}" for column in ratios)))
    print(flush=True)


def print_tables(arch: str) -> None:
    print_table("tuned on", ordinary.JOBS, arch)
    print_table("held out", held_out.JOBS, arch)
