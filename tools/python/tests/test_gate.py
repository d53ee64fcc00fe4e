"""Suppressions and reports through the package, the pytest plugin and the CI example."""

import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import xesim


def run(*command, cwd):
    return subprocess.run(command, capture_output=True, text=True, check=False, cwd=cwd)


def list_failed_cases(path):
    cases = ElementTree.parse(path).iter("testcase")
    return [case.get("name") for case in cases if {"failure", "error"} & {c.tag for c in case}]


def read_results(path):
    return json.loads(path.read_text())["runs"][0]["results"]


def launch_with_bad_pitch(tile, **options):
    matrix, out = np.zeros((8, 18), np.uint32), np.zeros(16, np.uint32)
    return tile.launch(matrix, out, 72, global_size=16, **options)


@pytest.fixture(autouse=True)
def use_own_environment(monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)


def test_a_finding_names_its_test_and_its_python_frames(tile, request):
    with pytest.raises(xesim.FindingsError) as caught:
        launch_with_bad_pitch(tile)
    launch = caught.value.findings[0].details["launch"]
    assert (launch["test"], launch["global_size"]) == (request.node.nodeid, [16, 1, 1])
    assert launch["arguments"][2] == {"name": "pitch", "value": "72"}
    functions = [frame["function"] for frame in launch["backtrace"]]
    assert functions == ["launch_with_bad_pitch", request.node.name]
    assert f"launched by: launch_with_bad_pitch at {__file__}:" in str(caught.value)


def test_allow_takes_any_rule_and_a_kernel(tile):
    report = launch_with_bad_pitch(tile, allow=["data-race", "pitch-alignment@ti*"])
    assert ([*report.findings], [f.rule for f in report.suppressed]) == ([], ["pitch-alignment"])
    with pytest.raises(xesim.FindingsError):
        launch_with_bad_pitch(tile, allow="pitch-alignment@other")


def test_a_session_generates_a_baseline_and_applies_it(tile, tmp_path):
    baseline = tmp_path / "baseline.toml"
    with xesim.Session(generate_suppressions=baseline) as first, pytest.raises(xesim.FindingsError):
        launch_with_bad_pitch(tile)
    with xesim.Session(suppressions=baseline, allow="misaligned") as second:
        launch_with_bad_pitch(tile)
    assert (first.has_errors, second.has_errors) == (True, False)
    summary = "1 finding suppressed: 1 pitch-alignment\nnote: 1 suppression matched nothing:\n"
    assert second.format_summary().endswith(summary + "  misaligned\n")
    with pytest.raises(xesim.FindingsError):
        launch_with_bad_pitch(tile)
    with pytest.raises(OSError, match="would replace the input"):
        xesim.Session(suppressions=baseline, report=f"sarif={baseline}")


def test_a_trace_cannot_replace_a_header(tmp_path):
    (tmp_path / "value.h").write_text("#define VALUE 1\n")
    (tmp_path / "f.cl").write_text(
        '#include "value.h"\nkernel void f(global int* x) { *x = VALUE; }'
    )
    kernel = xesim.compile(tmp_path / "f.cl")["f"]
    with pytest.raises(OSError, match="would replace the input"):
        kernel.launch(np.zeros(1, np.int32), global_size=1, trace=tmp_path / "value.h")


PACKAGE_TESTS = """
import numpy as np, xesim
def launch(is_faulty):
    matrix, out = np.zeros((8, 20), np.uint32), np.zeros(16, np.uint32)
    xesim.Module.load(ZEBIN)["tile"].launch(matrix, out, 72 if is_faulty else 80, global_size=16)
"""
DEVICE_TESTS = """
import numpy as np, pyopencl as cl
queue = cl.CommandQueue(context := cl.Context(dev_type=cl.device_type.GPU))
kernel = cl.Program(context, "kernel void tile(global int* x, int i) { x[i] = 1; }").build().tile
def launch(is_faulty):
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 64)
    kernel(queue, (1,), None, buffer, np.int32(16 if is_faulty else 0)).wait()
"""
MARKED_TESTS = """
import pytest
@pytest.mark.xesim_allow("pitch-alignment@tile", "out-of-bounds", reason="known")
def test_allowed(): launch(True)
def test_clean(): launch(False)
"""
FAULTY_TESTS = """
def test_faulty(): launch(True)
def test_clean_after_a_fault(): launch(False)
@pytest.mark.xesim_allow("pitch-alignment@other", "data-race")
def test_allowed_elsewhere(): launch(True)
@pytest.fixture
def faulty_fixture(): launch(True)
def test_faulty_fixture(faulty_fixture): pass
@pytest.mark.xesim_allow("no-such-rule")
def test_unknown_rule(): pass
"""


@pytest.mark.parametrize("mode", ["package", "exec"])
def test_the_plugin_fails_only_the_tests_that_launch_a_faulty_kernel(mode, root, tmp_path):
    zebin = root / "tests/run/kernels/bin/tile.bmg.zebin"
    command = [sys.executable, "-m", "pytest", "--junitxml=pytest.xml"]
    if mode == "package":
        prelude = f"ZEBIN = {str(zebin)!r}" + PACKAGE_TESTS
        command.append("--xesim-report=junit=xesim.xml")
    else:
        prelude = DEVICE_TESTS
        command = ["xesim", "exec", "--report=junit=xesim.xml", "--", *command]

    (tmp_path / "test_it.py").write_text(prelude + MARKED_TESTS)
    done = run(*command, cwd=tmp_path)
    assert done.returncode == 0 and "1 finding suppressed" in done.stdout + done.stderr, done

    (tmp_path / "test_it.py").write_text(prelude + MARKED_TESTS + FAULTY_TESTS)
    done = run(*command, cwd=tmp_path)
    faulty = ["test_faulty", "test_allowed_elsewhere", "test_faulty_fixture"]
    assert list_failed_cases(tmp_path / "pytest.xml") == [*faulty, "test_unknown_rule"], done
    assert list_failed_cases(tmp_path / "xesim.xml") == sorted(faulty)
    assert done.returncode == 1 and "no rule is named `no-such-rule`" in done.stdout


def test_the_plugin_imports_nothing_into_other_projects(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "from sys import modules\n"
        "def test_it(): assert 'pytest_xesim' in modules and 'xesim' not in modules"
    )
    assert run(sys.executable, "-m", "pytest", cwd=tmp_path).returncode == 0


def test_the_ci_example_fails_exactly_one_test(root, tmp_path):
    project = shutil.copytree(root / "examples/ci", tmp_path / "ci")
    done = run(project / "check", cwd=tmp_path)
    test = "test_kernels.py::test_scale[partial_group]"
    failed = [line.split()[1] for line in done.stdout.splitlines() if line.startswith("FAILED")]
    assert (done.returncode, failed) == (1, [test]) and "1 failed, 2 passed" in done.stdout, done
    assert list_failed_cases(tmp_path / "xesim.xml") == ["test_scale[partial_group]"]

    error, suppressed = read_results(tmp_path / "xesim.sarif")
    assert (error["level"], error["properties"]["tests"]) == ("error", [test])
    location = error["locations"][0]["physicalLocation"]
    assert location["artifactLocation"]["uri"] == "kernels/scale.cl"
    assert location["region"]["startLine"] == 4
    assert (suppressed["level"], len(suppressed["suppressions"])) == ("note", 1)

    kernel = project / "kernels/scale.cl"
    kernel.write_text(kernel.read_text().replace("i <= count", "i < count"))
    done = run(project / "check", cwd=tmp_path)
    assert done.returncode == 0 and "2 kernels ran on bmg; 1 suppressed" in done.stderr, done
    assert list_failed_cases(tmp_path / "xesim.xml") == []
