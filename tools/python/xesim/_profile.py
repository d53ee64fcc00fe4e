"""Profiles and their comparison."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import _native


class ProfileComparison(dict[str, Any]):
    """What `xesim profile diff --json` prints. `str` gives its text."""

    def __init__(self, keys: str, text: str) -> None:
        super().__init__(json.loads(keys))
        self._text = text

    def __str__(self) -> str:
        return self._text


class Profile(dict[str, Any]):
    """The `profile` that `--profile --json` prints. `str` gives its text."""

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Profile":
        """Reads what `save`, `--profile-output` or `--profile --json` wrote."""
        return cls(json.loads(_native.read_profile(Path(path))))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Replaces the file at `path` with its JSON."""
        _native.write_profile(json.dumps(self), Path(path))

    @property
    def totals(self) -> Mapping[str, int]:
        """The counters of all kernels, by name."""
        return dict(self["totals"])

    def compare(self, later: "Profile") -> ProfileComparison:
        """The counters that differ in `later`."""
        return ProfileComparison(*_native.compare_profiles(json.dumps(self), json.dumps(later)))

    def __str__(self) -> str:
        return _native.format_profile(json.dumps(self))
