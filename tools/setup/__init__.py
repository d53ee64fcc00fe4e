"""Installs tools into xesim's cache directory, without root.

`xesim toolchain install` embeds this package, so it uses only Python 3.10's standard library.
"""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "xesim"
# Lists a directory's packages. It is written last, so it also marks the installation as complete.
VERSIONS = "versions.txt"


def run_command(*command: str | Path, cwd: Path | None = None, **environment: str) -> str:
    """Return a command's standard output, or exit with its output if it fails."""
    result = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode:
        sys.exit(f"error: {command[0]} failed\n{result.stdout}{result.stderr}")
    return result.stdout


def ensure_installed(
    directory: Path,
    install: Callable[[Path, Path], str],
    is_current: Callable[[str], bool] = lambda _versions: True,
) -> Path:
    """Call `install(directory, scratch)` for its `versions`, unless `is_current(versions)`.

    Concurrent runs wait for each other. The previous installation is restored if `install` fails,
    and the next run removes whatever a killed one left.
    """
    versions = directory / VERSIONS
    if versions.exists() and is_current(versions.read_text()):
        return directory
    directory.parent.mkdir(parents=True, exist_ok=True)
    scratch = directory.with_name(f".{directory.name}.partial")
    with directory.with_name(f".{directory.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if versions.exists():
            if is_current(versions.read_text()):
                return directory
        elif any(directory.glob("*")) and not scratch.exists():
            sys.exit(f"error: {directory} is not empty, and is not an installation of xesim's")
        print(f"Setting up {directory}", file=sys.stderr)
        previous = scratch / "previous"
        scratch.mkdir(exist_ok=True)
        for leftover in scratch.iterdir():
            shutil.rmtree(leftover)
        for required in (directory, scratch / "work"):
            required.mkdir(exist_ok=True)
        directory.rename(previous)
        try:
            directory.mkdir()
            versions.write_text(install(directory, scratch / "work"))
        except BaseException:
            shutil.rmtree(directory)
            previous.rename(directory)
            raise
        finally:
            shutil.rmtree(scratch)
    return directory


def run_main(main: Callable[[], None]) -> None:
    """Call `main`, and report an `OSError` or an interrupt without a traceback."""
    try:
        main()
    except OSError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
