"""Suppressions and report files for a group of launches."""

import os
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from . import _native
from ._findings import Told, names

_Path: TypeAlias = str | os.PathLike[str]
_MAX_FRAMES = 16
_TEST_RUNNERS = ("_pytest", "pluggy", "unittest", "runpy")

_active_sessions: list[_native.Session] = []


class Session:
    """While a `with` block runs, applies suppressions to the launches of every thread, and collects
    their findings. The files are written when it ends. The options are those of `xesim run`."""

    def __init__(
        self,
        *,
        allow: str | Iterable[str] = (),
        suppressions: _Path | Iterable[_Path] = (),
        report: str | Iterable[str] = (),
        generate_suppressions: _Path | None = None,
    ) -> None:
        paths = [suppressions] if isinstance(suppressions, str | os.PathLike) else suppressions
        self._native = _native.Session(
            names(allow), [*map(Path, paths)], names(report), generate_suppressions
        )

    def __enter__(self) -> "Session":
        _active_sessions.append(self._native)
        return self

    def __exit__(self, *exception: object) -> None:
        _active_sessions.remove(self._native)
        self._native.write_files()

    @property
    def has_errors(self) -> bool:
        """Whether any launch had an error that is not suppressed."""
        return self._native.has_errors

    def format_summary(self) -> str:
        """Launches and time by kernel, suppressed findings, and entries that matched nothing."""
        return self._native.format_summary()


def finish_launch(result: _native.LaunchResult) -> Told:
    """Attaches the caller's backtrace to a launch, and passes it to the active sessions."""
    return result.finish(_capture_backtrace() if result.has_findings else [], [*_active_sessions])


def _capture_backtrace() -> list[tuple[str, str, int | None]]:
    """The frames between this package and the test runner, innermost first."""
    frames: list[tuple[str, str, int | None]] = []
    for frame, line in traceback.walk_stack(sys._getframe()):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package in _TEST_RUNNERS or len(frames) == _MAX_FRAMES:
            break
        if package != __package__:
            # A file name that is not UTF-8 has lone surrogates.
            file = frame.f_code.co_filename.encode(errors="replace").decode()
            frames.append((frame.f_code.co_name, file, line))
    return frames
