from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from ._findings import Told
from ._memory import Strided

_Bytes: TypeAlias = NDArray[np.uint8]
_Extent: TypeAlias = tuple[int, int] | None

VERSION: str
RULES: list[str]

def decode_send(desc: int, exdesc: int) -> bytes: ...
def decode_sendg(desc: int, prefetch: bool) -> bytes: ...
def encode_send(record: _Bytes) -> tuple[int, int]: ...
def describe(record: _Bytes) -> str: ...
def decode(payloads: NDArray[np.uint32], message: bytes, records: _Bytes) -> None: ...
def encode(records: _Bytes, payloads: NDArray[np.uint32]) -> None: ...
def faults(
    records: _Bytes, arch: str, allocation: _Extent, allow: list[str], masks: NDArray[np.uint64]
) -> None: ...
def findings(
    records: _Bytes, arch: str, allocation: _Extent, allow: list[str]
) -> list[dict[str, Any]]: ...
def load(records: _Bytes, arch: str, memory: _Bytes, address: int) -> tuple[_Bytes, int]: ...
def store(records: _Bytes, arch: str, memory: _Bytes, address: int, images: bytes) -> None: ...
def compile(path: Path, arch: str, options: str) -> tuple[bytes, str]: ...
def list_headers(path: Path, options: str) -> list[Path]: ...
def contraction_output(
    identifier: str, a: Strided, b: Strided, arithmetic: str | None
) -> tuple[list[int], str]: ...
def contract(
    identifier: str,
    operands: Sequence[Strided],
    arithmetic: str | None,
    scales: Sequence[tuple[float, float]],
    arch: str,
    options: Options,
) -> tuple[LaunchResult, list[str]]: ...
def elementwise_inputs(formula: str) -> list[str]: ...
def elementwise_output(formula: str, shapes: Sequence[Sequence[int]]) -> list[int]: ...
def elementwise(
    formula: str, inputs: Sequence[Strided], output: Strided, arch: str, options: Options
) -> tuple[LaunchResult, list[str]]: ...

@final
class Plan:
    def __new__(
        cls, array: Strided, arch: str, op: str, tile: tuple[int, int] | None, vnni: bool
    ) -> Plan: ...
    def verdict(self) -> tuple[bool, int, list[str], list[str]]: ...
    def write(self, records: _Bytes) -> None: ...

@final
class Options:
    def __new__(
        cls,
        check_all: bool,
        allow: list[str],
        deny: list[str],
        deny_warnings: bool,
        threads: int,
        step_limit: int | None,
    ) -> Options: ...

@final
class Executable:
    def __new__(
        cls,
        zebin: bytes,
        arch: str | None,
        folders: Sequence[Path],
        text: tuple[str, str] | None,
        input_paths: Sequence[Path],
    ) -> Executable: ...
    @property
    def arch(self) -> str: ...
    @property
    def kernels(self) -> list[str]: ...
    def parameters(self, kernel: str) -> list[tuple[str, str | None]]: ...
    def launch(
        self,
        kernel: str,
        grid: tuple[list[int], list[int], list[int]],
        arguments: Sequence[object],
        options: Options,
        trace: str | PathLike[str] | None,
    ) -> LaunchResult: ...

@final
class LaunchResult:
    @property
    def has_findings(self) -> bool: ...
    def finish(
        self, backtrace: Sequence[tuple[str, str, int | None]], sessions: Sequence[Session]
    ) -> Told: ...

@final
class Session:
    def __new__(
        cls,
        allow: list[str],
        suppression_paths: Sequence[Path],
        reports: list[str],
        baseline_path: str | PathLike[str] | None,
    ) -> Session: ...
    @property
    def has_errors(self) -> bool: ...
    def format_summary(self) -> str: ...
    def write_files(self) -> None: ...
    def take_snapshot(self) -> str: ...
    def merge_snapshot(self, snapshot: str) -> None: ...
