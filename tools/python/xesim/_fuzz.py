"""Fuzzing a kernel over its sizes, against a reference."""

import dataclasses
import json
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _native
from ._findings import Report, enforce, report_from
from ._kernels import Checks
from ._kernels import options as create_options
from ._session import finish_launch

__tracebackhide__ = True


@dataclasses.dataclass(frozen=True)
class FuzzResult:
    """What a campaign with no error covered."""

    cases: int
    launches: int
    unreached_lines: Sequence[tuple[str, int]]
    """The file and the number of each source line that has code, and that no launch executed."""
    slow_case: Mapping[str, int] | None
    """The variables of a long launch that the time limit cancelled."""
    report: Report


def fuzz(
    path: str | os.PathLike[str],
    *arguments: str,
    let: Mapping[str, str | int],
    global_size: str,
    local_size: str | None = None,
    global_offset: str | None = None,
    kernel: str | None = None,
    options: str = "",
    reference: Callable[..., Mapping[int, Any]] | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    cases: int | None = None,
    time_limit: float | None = None,
    seed: int = 0,
    arch: str | None = None,
    check: Checks = "default",
    allow: str | Iterable[str] = (),
    deny: str | Iterable[str] = (),
    deny_warnings: bool = False,
    threads: int | None = None,
) -> FuzzResult:
    """Fuzzes a zebin, OpenCL C or SPIR-V as `xesim fuzz` does, whose syntax the strings have.

    An error raises `FindingsError`, whose messages end with the smallest failing variables.
    """
    file = Path(path).absolute()
    is_source = file.suffix.lower() in (".cl", ".spv")
    if options and not is_source:
        raise ValueError("options apply only to OpenCL C (.cl) and SPIR-V (.spv)")

    def build_zebin(build_options: str) -> bytes:
        if is_source:
            return _native.compile(file, arch or "bmg", build_options)[0]
        return file.read_bytes()

    request = {
        "build": build_zebin,
        "build_options": options,
        "source_directories": file.parents[:2],
        "arch": arch,
        "kernel": kernel,
        "variables": [f"{name}={values}" for name, values in let.items()],
        "grid": (global_size, local_size, global_offset),
        "arguments": arguments,
        "reference": reference,
        "tolerances": (atol, rtol),
        "seed": seed,
        "cases": cases,
        "time_limit": time_limit,
    }
    simulation = create_options(check, allow, deny, deny_warnings, threads, None)
    result, summary_json = _native.fuzz(request, simulation)
    report, summary = report_from(finish_launch(result)), json.loads(summary_json)
    enforce(f"kernel `{report.kernel}` on {report.arch}", report.findings, report)
    if slow_case := summary["slow_case"]:
        warnings.warn(f"the time limit cancelled the launch with {slow_case}", stacklevel=2)
    unreached_lines = [(name, line) for name, line in summary["unreached_lines"]]
    return FuzzResult(summary["cases"], summary["launches"], unreached_lines, slow_case, report)
