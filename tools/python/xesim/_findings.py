"""What xesim finds, and how it reaches a test."""

import dataclasses
import json
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from . import _native
from ._profile import Profile

__tracebackhide__ = True

Told: TypeAlias = tuple[str, str, list[str]]
"""From `_native`: a report's JSON, its text, and the text of each finding, suppressed ones last."""

RULES: tuple[str, ...] = tuple(_native.RULES)
"""The names of the 2D block rules."""


@dataclasses.dataclass(frozen=True)
class Finding:
    """One rule broken, by a descriptor or at an instruction. `str` explains it."""

    rule: str
    severity: Literal["error", "warning"]
    message: str
    count: int = 1
    """How often it was broken. The other attributes tell of the first time."""
    field: str | None = None
    value: int | None = None
    nearest: int | None = None
    """The nearest legal value of `field`."""
    index: int | None = None
    """The descriptor's place in its batch."""
    text: str = dataclasses.field(default="", repr=False)
    details: Mapping[str, Any] = dataclasses.field(default_factory=dict, repr=False, compare=False)
    """The other keys that `--json` prints, such as `source` and `work_group`."""

    def __str__(self) -> str:
        return self.text


@dataclasses.dataclass(frozen=True)
class Report:
    """The result of a launch."""

    kernel: str
    arch: str
    findings: Sequence[Finding]
    printf: str
    kernel_seconds: float
    statistics: Mapping[str, int]
    text: str = dataclasses.field(repr=False)
    """The findings, as `xesim run` prints them."""
    suppressed: Sequence[Finding] = ()
    """The findings that a suppression matches, which are not in `findings`."""
    profile: Profile | None = dataclasses.field(default=None, repr=False)
    """The launch's profile, if it was requested."""
    printed: Sequence[Mapping[str, Any]] = dataclasses.field(default=(), repr=False)
    """The records of `print`, as in the `print.records` of `--json`."""


class FindingsError(AssertionError):
    """A descriptor or a kernel is at fault. A launch's error also has its `report`."""

    def __init__(
        self, text: str, findings: Sequence[Finding] = (), report: Report | None = None
    ) -> None:
        super().__init__(text)
        self.findings = findings
        self.report = report

    @property
    def rules(self) -> set[str]:
        """The names of the rules behind the errors."""
        return {finding.rule for finding in self.findings if finding.severity == "error"}


class FindingWarning(UserWarning):
    """A finding that is no error on this chip."""


FindingsError.__module__ = FindingWarning.__module__ = "xesim"


def finding_from(keys: dict[str, Any]) -> Finding:
    known = {f.name: keys.pop(f.name) for f in dataclasses.fields(Finding) if f.name in keys}
    return Finding(**known, details=keys)


def report_from(told: Told, extra: Sequence[Finding] = ()) -> Report:
    """The report of a launch, with `extra` findings in front."""
    keys = json.loads(told[0])
    count = len(keys["findings"])
    found = zip(keys["findings"] + keys["suppressed"], told[2], strict=True)
    findings = [finding_from(f | {"text": text.rstrip()}) for f, text in found]
    keys["findings"], keys["suppressed"] = [*extra, *findings[:count]], findings[count:]
    keys["text"] = "\n\n".join([*map(str, extra), told[1]]).rstrip()
    return Report(
        **{
            field.name: keys[field.name]
            for field in dataclasses.fields(Report)
            if field.name in keys
        }
    )


def enforce(subject: str, findings: Sequence[Finding], report: Report | None = None) -> None:
    """Raises if any finding is an error, or else warns the caller of the public function."""
    text = report.text if report else "\n\n".join(map(str, findings))
    if errors := [finding for finding in findings if finding.severity == "error"]:
        raise FindingsError(f"{subject}: {errors[0].message}\n\n{text}", findings, report)
    if findings:
        warnings.warn(text, FindingWarning, stacklevel=3)


def names(rules: str | Iterable[str]) -> list[str]:
    return [rules] if isinstance(rules, str) else list(rules)
