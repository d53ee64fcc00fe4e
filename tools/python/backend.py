"""The build backend: maturin's, with the `xesim` command and its preloaded library added."""

import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin

# maturin copies this directory into the wheel, and pip installs each part under the prefix.
DATA = Path("wheel-data")
DESTINATIONS = {"xesim": "scripts", "libxesim_node.so": "data/lib/xesim"}


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    try:
        for file in build_command():
            (DATA / DESTINATIONS[file.name]).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, DATA / DESTINATIONS[file.name])
        return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))
    finally:
        shutil.rmtree(DATA, ignore_errors=True)


def build_command() -> list[Path]:
    """Builds the files that `DESTINATIONS` names."""
    cargo = [os.environ.get("CARGO", "cargo"), "build", "--release", "--locked"]
    cargo += ["--package=xesim", "--package=xesim-node", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(cargo).splitlines())
    files = {Path(f).name: Path(f) for message in messages for f in message.get("filenames", ())}
    return [files[name] for name in DESTINATIONS]
