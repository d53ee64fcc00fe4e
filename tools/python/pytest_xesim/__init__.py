"""xesim's pytest plugin, which fails the test that launches a faulty kernel.

pytest loads it for every project, so it imports `xesim`, and with that NumPy, only when needed.
"""

import contextlib
import json
import os
import socket
import warnings
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

__tracebackhide__ = True

_MARKER = "xesim_allow"
_MARKER_SESSION = pytest.StashKey[contextlib.ExitStack]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("xesim", "kernels launched through the xesim package")
    for name, metavar, description in [
        ("allow", "RULE[@KERNEL]", "suppress a rule's findings"),
        ("suppressions", "FILE", "suppress the findings that a TOML file describes"),
        ("report", "FORMAT=FILE", "write a junit, sarif or github report"),
    ]:
        group.addoption(
            f"--xesim-{name}", action="append", default=[], metavar=metavar, help=description
        )
    group.addoption(
        "--xesim-generate-suppressions",
        metavar="FILE",
        help="write suppressions for the findings that are not suppressed yet",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{_MARKER}(*rules): suppress each RULE or RULE@KERNEL in this test"
    )
    supervisor = None
    if settings := os.environ.get("XESIM_EXEC"):
        supervisor = _Supervisor(Path(json.loads(settings)["directory"], "socket"))
        config.pluginmanager.register(supervisor)
    config.pluginmanager.register(_Markers(supervisor))

    names = ["allow", "suppressions", "report", "generate_suppressions"]
    options = {name: config.getoption(f"xesim_{name}") for name in names}
    if any(options.values()):
        config.pluginmanager.register(_PackageSession(config, options))


class _Supervisor:
    """Asks `xesim exec` for the findings of each phase of a test."""

    def __init__(self, socket_path: Path) -> None:
        self._socket_path = socket_path

    def send_message(self, kind: str, **fields: object) -> bytes:
        with socket.socket(socket.AF_UNIX) as stream:
            stream.connect(str(self._socket_path))
            stream.sendall(json.dumps({kind: fields}).encode())
            stream.shutdown(socket.SHUT_WR)
            return b"".join(iter(lambda: stream.recv(1 << 16), b""))

    def _check_phase(self, item: pytest.Item) -> Generator[None, None, None]:
        try:
            yield
        except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:
            if isinstance(error, pytest.exit.Exception):
                raise
            # The finding is the likelier cause, and the test's own exception stays as its context.
            self._raise_findings(item)
            raise
        self._raise_findings(item)

    def _raise_findings(self, item: pytest.Item) -> None:
        reply = json.loads(self.send_message("TakeTestFindings", test=item.nodeid))
        if text := reply["text"].rstrip():
            import xesim

            if reply["has_errors"]:
                raise xesim.FindingsError(text)
            warnings.warn(text, xesim.FindingWarning, stacklevel=1)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        yield from self._check_phase(item)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        yield from self._check_phase(item)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        yield from self._check_phase(item)


class _Markers:
    """Applies a test's markers from its setup to its teardown."""

    def __init__(self, supervisor: _Supervisor | None) -> None:
        self._supervisor = supervisor

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        markers = list(item.iter_markers(_MARKER))
        if not markers:
            return
        if any(marker.kwargs.keys() - {"reason"} or not marker.args for marker in markers):
            raise TypeError(f"{_MARKER} takes one or more RULE[@KERNEL], and optionally reason=")
        import xesim

        allow = [rule for marker in markers for rule in marker.args]
        item.stash[_MARKER_SESSION] = stack = contextlib.ExitStack()
        stack.enter_context(xesim.Session(allow=allow))
        if self._supervisor:
            self._supervisor.send_message("AllowInTest", test=item.nodeid, allow=allow)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        with item.stash.get(_MARKER_SESSION, contextlib.ExitStack()):
            yield


class _PackageSession:
    """The `xesim.Session` of the `--xesim-` options, merged over pytest-xdist's workers."""

    def __init__(self, config: pytest.Config, options: dict[str, Any]) -> None:
        import xesim

        if hasattr(config, "workerinput"):
            options |= {"report": [], "generate_suppressions": None}
        try:
            session = xesim.Session(**options)
        except (OSError, ValueError) as error:
            raise pytest.UsageError(f"xesim: {error}") from None
        self._stack = contextlib.ExitStack()
        self._session = self._stack.enter_context(session)
        config.add_cleanup(self._stack.close)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if (output := getattr(session.config, "workeroutput", None)) is not None:
            output["xesim"] = self._session._native.take_snapshot()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        if snapshot := getattr(node, "workeroutput", {}).get("xesim"):
            self._session._native.merge_snapshot(snapshot)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.section("xesim")
        terminalreporter.write(
            self._session.format_summary()
            or "No kernel was launched through the xesim package, so the --xesim- options had no "
            "effect. `xesim exec` has its own options.\n"
        )
