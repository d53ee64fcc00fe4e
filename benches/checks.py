"""Times `--check all` beside the default checks."""

from functools import partial
from statistics import geometric_mean

import held_out
import jobs
import ordinary
import runners
from suite import divide, measure_in_turn

ALL = ("--check", "all")
MIB = 1 << 20
LINE = "{:<20} {:>12} {:>12} {:>8}"


def print_suite_table(arch: str) -> None:
    creators = ordinary.JOBS | held_out.JOBS
    work = [create(1) for create in creators.values()]
    run = partial(runners.run_under_exec, work, arch)
    default, checked = measure_in_turn(run, partial(run, *ALL))
    ratios = divide(default, checked)
    print(LINE.format("M items/s", "default", "--check all", "times"))
    for name, *row in zip(creators, default, checked, ratios, strict=True):
        print(LINE.format(name, *(f"{value:.3g}" for value in row)))
    for name, summarize in (("geometric mean", geometric_mean), ("worst", max)):
        print(LINE.format(name, "", "", f"{summarize(ratios):.3g}"))


def print_scatter_table(arch: str) -> None:
    """A random permutation, whose time for each item should not grow with its size."""
    print("\n" + LINE.format("scatter, M items/s", "default", "--check all", "peak MiB (buffers)"))
    for item_count in (1 << 20, 8 << 20):
        job = jobs.scatter(item_count)
        default, checked = runners.run(job, arch), runners.run(job, arch, *ALL)
        memory = f"{checked.peak_bytes / MIB:.0f} ({checked.buffer_bytes / MIB:.0f})"
        print(LINE.format(item_count, f"{default.rate:.3g}", f"{checked.rate:.3g}", memory))


def print_tables(arch: str) -> None:
    print_suite_table(arch)
    print_scatter_table(arch)
    print(flush=True)
