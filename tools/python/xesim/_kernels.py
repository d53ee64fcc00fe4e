"""Compiling, loading and launching kernels."""

import dataclasses
import json
import operator
import os
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, SupportsIndex, TypeAlias

from numpy.typing import ArrayLike

from . import _native
from ._arguments import Argument, Arguments
from ._findings import Finding, FindingWarning, Report, enforce, names, report_from
from ._profile import Profile
from ._session import finish_launch
from ._values import Groups, describe_arrays, format_groups, format_type

__tracebackhide__ = True

Checks: TypeAlias = str | Iterable[str]
_Axes: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
_SOURCE_NAME = "kernel.cl"
_MAX_THREADS = 1024


class Kernel:
    """A kernel of a `Module`. Any number of threads may launch it at once."""

    def __init__(self, executable: _native.Executable, name: str) -> None:
        self.name = name
        self._executable = executable
        self._parameters = executable.parameters(name)

    def launch(
        self,
        *arguments: Argument,
        global_size: _Axes,
        local_size: _Axes = (),
        global_offset: _Axes = (),
        check: Checks = "default",
        allow: str | Iterable[str] = (),
        deny: str | Iterable[str] = (),
        deny_warnings: bool = False,
        threads: int | None = None,
        step_limit: int | None = None,
        trace: str | os.PathLike[str] | None = None,
        expect: Mapping[int, ArrayLike] | None = None,
        atol: float = 0.0,
        rtol: float = 0.0,
        profile: bool = False,
        budget: Mapping[str, int] | None = None,
        product: str | None = None,
        bank_model: str | None = None,
        print: str | Iterable[str] = (),
        print_group: Groups | None = None,
        print_type: Any = None,
        print_limit: int | None = None,
    ) -> Report:
        """Runs the kernel on the arrays in place. An error finding raises `FindingsError`.

        Sizes count work-items, as in OpenCL. The options are those of `xesim run`.
        """
        if len(arguments) != len(self._parameters):
            raise TypeError(f"`{self}` was given {len(arguments)} arguments")
        grid = (_axes(global_size), _axes(local_size), _axes(global_offset))
        bound = Arguments(self._parameters, arguments)
        how = options(check, allow, deny, deny_warnings, threads, step_limit)
        arrays = describe_arrays(arguments, bound.values, expect or {}, (atol, rtol))
        budgets = [f"{counter}={maximum}" for counter, maximum in (budget or {}).items()]
        profiling = (budgets, product, bank_model)
        printing = (names(print), format_groups(print_group), format_type(print_type), print_limit)
        requests = (
            profiling if profile or any(profiling) else None,
            printing if printing[0] else None,
        )
        inspection = _native.Inspection(*requests) if any(requests) else None
        told = finish_launch(
            self._executable.launch(
                self.name, grid, (bound.values, arrays), (how, inspection), trace
            )
        )
        report = report_from(told, [_read_only(name) for name in bound.written_read_only()])
        sys.stdout.write(report.printf)
        if inspection:
            report = _add_inspection(report, inspection)
        enforce(f"kernel `{self.name}` on {report.arch}", report.findings, report)
        return report

    def __str__(self) -> str:
        return f"{self.name}({', '.join(declaration for declaration, _ in self._parameters)})"

    def __repr__(self) -> str:
        return f"<Kernel {self}>"


class Module(Mapping[str, Kernel]):
    """A loaded binary: its kernels by name. Program-scope variables last between launches."""

    def __init__(self, executable: _native.Executable) -> None:
        self.arch = executable.arch
        self._executable = executable
        self._kernels = {name: Kernel(executable, name) for name in executable.kernels}

    @classmethod
    def load(
        cls,
        zebin: bytes | str | os.PathLike[str],
        arch: str | None = None,
        *,
        kernel: str | None = None,
    ) -> "Module":
        """Loads a zebin from its bytes or its file. `arch` picks from an archive of several.

        From a SYCL executable or shared library, loads the device image that holds `kernel`.
        """
        path = None if isinstance(zebin, bytes) else Path(zebin).absolute()
        contents = zebin if isinstance(zebin, bytes) else Path(zebin).read_bytes()
        contents, log = _native.extract_zebin(contents, kernel, arch) or (contents, "")
        if log:
            warnings.warn(log, stacklevel=2)
        directories, inputs = (path.parents[:2], [path]) if path else ((), [])
        return cls(_native.Executable(contents, arch, directories, None, inputs))

    def __getitem__(self, name: str) -> Kernel:
        """The kernel with that symbol, that id, or that unique part of a C++ name."""
        try:
            return self._kernels[self._executable.find_kernel(name)]
        except (TypeError, ValueError) as error:
            raise KeyError(str(error)) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._kernels)

    def __len__(self) -> int:
        return len(self._kernels)

    def __repr__(self) -> str:
        return f"<Module for {self.arch}: {', '.join(self)}>"


def list_kernels(path: str | os.PathLike[str]) -> dict[str, list[str]]:
    """The targets of each kernel in a SYCL executable or shared library, by its symbol."""
    return dict(_native.list_kernels(Path(path)))


def compile(
    path: str | os.PathLike[str] | None = None,
    arch: str = "bmg",
    *,
    source: str | None = None,
    options: str = "",
) -> Module:
    """Compiles a file of OpenCL C or SPIR-V, or OpenCL C `source`, with Intel's ocloc."""
    if source is None and path is not None and "\n" not in str(path):
        zebin, log = _native.compile(Path(path).absolute(), arch, options)
    elif source is not None and path is None:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, _SOURCE_NAME)
            file.write_text(source, encoding="utf-8")
            zebin, log = _native.compile(file, arch, options)
    else:
        raise TypeError("give either a file's path, or the kernel's text as source=")
    if log:
        warnings.warn(log, stacklevel=2)
    text = None if source is None else (_SOURCE_NAME, source)
    files = [] if path is None else [Path(path).absolute()]
    headers = [header for file in files for header in _native.list_headers(file, options)]
    return Module(_native.Executable(zebin, arch, [], text, files + headers))


def options(
    check: Checks,
    allow: str | Iterable[str],
    deny: str | Iterable[str],
    deny_warnings: bool,
    threads: int | None,
    step_limit: int | None,
) -> _native.Options:
    if threads is not None and not 1 <= threads <= _MAX_THREADS:
        raise ValueError(f"threads must be from 1 to {_MAX_THREADS}, not {threads}")
    return _native.Options(
        names(check), names(allow), names(deny), deny_warnings, threads or 0, step_limit
    )


def _axes(given: _Axes) -> list[int]:
    sizes = given if isinstance(given, Iterable) else [given]
    axes = [operator.index(size) for size in sizes]
    if not all(0 <= size < 2**32 for size in axes):
        raise ValueError(f"an axis of the grid goes from 0 to 2^32 - 1, not {given}")
    return axes


def _add_inspection(report: Report, inspection: _native.Inspection) -> Report:
    """`report` with its profile and printed values. Those also go to standard output."""
    results, text, messages = inspection.take_results()
    keys = json.loads(results)
    sys.stdout.write(text)
    for message in messages:
        warnings.warn(message, FindingWarning, stacklevel=3)
    profile = Profile(keys["profile"]) if "profile" in keys else None
    printed = keys["print"]["records"] if "print" in keys else ()
    return dataclasses.replace(report, profile=profile, printed=printed)


def _read_only(argument: str) -> Finding:
    message = f"the kernel writes to {argument}, which is read-only"
    text = f"error[read-only]: {message}\n  = note: the array is unchanged"
    return Finding("read-only", "error", message, text=text)
