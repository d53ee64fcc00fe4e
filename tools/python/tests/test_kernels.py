import multiprocessing
import os
import signal
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xesim
from ml_dtypes import bfloat16

SOURCE = """
kernel void widen(global const ushort* x, ushort bias, float3 v, global float* y) {
  int i = get_global_id(0);
  y[i] = as_float(x[i] << 16) + as_float(bias << 16) + v.z * SCALE;
}
kernel void count_until(global volatile int* flags) {
  while (!flags[0]) flags[1]++;
}
"""


@pytest.fixture(scope="module")
def compiled():
    return xesim.compile(source=SOURCE, arch="pvc", options="-DSCALE=10")


def test_a_compiled_kernel_takes_bf16(compiled):
    x, y = np.arange(64).astype(bfloat16), np.zeros(64, np.float32)
    report = compiled["widen"].launch(x, bfloat16(0.5), [1, 2, 3], y, global_size=64, local_size=32)
    assert np.array_equal(y, np.arange(64) + 30.5)
    assert (report.arch, report.statistics["groups"]) == ("pvc", 2)


def test_a_finding_shows_its_line_of_the_source_text(compiled):
    x, y = np.zeros(64, bfloat16), np.zeros(60, np.float32)
    with pytest.raises(xesim.FindingsError, match=r"4 \|   y\[i\] = as_float") as caught:
        compiled["widen"].launch(x, 0, [0, 0, 0], y, global_size=64)
    assert caught.value.report.findings[0].details["source"]["line"] == 4


def test_the_compilers_refusal_is_quoted():
    with pytest.raises(ValueError, match="undeclared identifier 'SCALE'"):
        xesim.compile(source=SOURCE)
    with pytest.raises(FileNotFoundError, match=r"absent\.cl"):
        xesim.compile("absent.cl")
    with pytest.raises(TypeError, match="source="):
        xesim.compile(SOURCE)


def test_values_reach_the_kernel(kernels):
    out, data = np.zeros(8, np.int64), np.arange(8, dtype=np.int32)
    structure = xesim.Struct(np.int8(9), data[2:], np.int32(3))
    values = -3, np.int64(65535), -(2**40), 1.5, np.array([1, 2, 3, 4]), structure, None
    kernels["values"].launch(out, *values, global_size=1)
    assert out.tolist() == [-3, 65535, -(2**40), 0x3FF8 << 48, 41, 9, 5, 1] and data[2] == 77


def test_local_memory_and_the_grid(kernels):
    out = np.zeros(16, np.int32)
    kernels["locals"].launch(out, xesim.Local(16), xesim.Local(64), global_size=16, check="all")
    assert np.array_equal(out, 10101 * np.arange(16)[::-1])
    ids = np.zeros((6, 4, 3, 8), np.uint32)
    kernels["ids"].launch(ids, global_size=(4, 6), local_size=[2, 3], global_offset=(10, 20))
    assert ids[5, 3, :2, :3].tolist() == [[13, 1, 1], [25, 2, 1]]


def test_printf_goes_to_pythons_standard_output(kernels, capsys):
    report = kernels["print"].launch(7, 0.5, 9, global_size=1)
    assert capsys.readouterr().out == report.printf and "0.50 5.000000e-01" in report.printf


X = np.zeros(64, np.float32)


@pytest.mark.parametrize(
    ("arguments", "options", "text"),
    [
        ((X, X, 1), {}, r"axpy\(float\* x, .* was given 3"),
        ((X, X, 1, 1.0), {}, r"argument 3 \(`int n`\).*integer"),
        ((X, X, 1, np.float32(1)), {}, "argument 3"),
        ((X, X, 1, 2**31), {}, "cannot hold 2147483648"),
        ((X, X, 1e60, 1), {}, "cannot hold"),
        ((X, X, "1", 1), {}, "not a number"),
        ((X, X, X, 1), {}, "takes 1 number,"),
        ((X, 0, 1, 1), {}, "argument 1 .* not an array"),
        ((X, X.astype(object), 1, 1), {}, "not plain"),
        ((X, X, 1, 1), {"global_size": -1}, "axis of the grid"),
        ((X, X, 1, 1), {"local_size": 4096}, "too large"),
        ((X, X, 1, 1), {"threads": 0}, "threads"),
        ((X, X, 1, 1), {"check": "none"}, "check must be"),
    ],
)
def test_unusable_arguments_name_their_cause(kernels, arguments, options, text):
    with pytest.raises((TypeError, ValueError), match=text):
        kernels["axpy"].launch(*arguments, **{"global_size": 64} | options)


def test_unusable_binaries_name_their_cause(kernels):
    with pytest.raises(KeyError, match="axpy"):
        kernels["absent"]
    with pytest.raises(ValueError, match=r"ELF|zebin"):
        xesim.Module.load(b"not a binary")


def once_counting(flags, action):
    def wait():
        while not flags[1]:
            time.sleep(0.001)
        action()

    threading.Thread(target=wait, daemon=True).start()


def test_python_runs_while_a_kernel_does(compiled):
    flags = np.zeros(2, np.int32)
    once_counting(flags, lambda: flags.put(0, 1))
    assert not compiled["count_until"].launch(flags, global_size=1).findings


def test_ctrl_c_stops_the_kernel(compiled):
    flags = np.zeros(2, np.int32)
    once_counting(flags, lambda: os.kill(os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        compiled["count_until"].launch(flags, global_size=2, local_size=1, step_limit=2**62)
    signal.signal(signal.SIGINT, previous)
    count = flags[1]
    time.sleep(0.05)
    assert flags[1] == count


def doubles(kernels):
    y = np.ones(1 << 14, np.float32)
    kernels["axpy"].launch(y.copy(), y, 1, y.size, global_size=y.size, threads=3)
    assert (y == 2).all()


def test_threads_launch_at_once(kernels):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(doubles, [kernels] * 16))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_launches(kernels):
    doubles(kernels)
    child = multiprocessing.get_context("fork").Process(target=doubles, args=[kernels], daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    doubles(kernels)


def test_a_tolerated_surface_warns_unless_it_is_denied(root):
    load = xesim.Module.load(root / "tests/block/kernels/bin/surface.bmg.zebin")["load"]
    arguments = np.zeros(1024, np.uint32), np.zeros(16, np.uint32), 32, 8, 64, 0
    with pytest.warns(xesim.FindingWarning, match="width-min"):
        load.launch(*arguments, global_size=16, deny="out-of-bounds")
    for options in ({"deny": "width-min"}, {"deny": ["width-min"]}, {"deny_warnings": True}):
        with pytest.raises(xesim.FindingsError) as caught:
            load.launch(*arguments, global_size=16, **options)
        assert caught.value.rules == {"width-min"}
    with pytest.raises(ValueError, match="no rule is named `width`"):
        load.launch(*arguments, global_size=16, deny="width")


def test_a_trace_replaces_neither_the_binary_nor_an_old_file_when_nothing_runs(root, tmp_path):
    zebin = (root / "tests/run/kernels/bin/tile.bmg.zebin").read_bytes()
    binary, old = tmp_path / "tile.zebin", tmp_path / "old.jsonl"
    binary.write_bytes(zebin)
    old.write_text("old")
    tile = xesim.Module.load(binary)["tile"]
    arguments = np.zeros(128, np.uint32), np.zeros(16, np.uint32), 64
    with pytest.raises(OSError, match="would replace the input"):
        tile.launch(*arguments, global_size=16, trace=binary)
    with pytest.raises(ValueError, match="work-group"):
        tile.launch(*arguments, global_size=16, local_size=4096, trace=old)
    assert (binary.read_bytes(), old.read_text()) == (zebin, "old")


def test_the_scoreboard_check_is_selected_by_name(root):
    module = xesim.Module.load(root / "tests/checks/kernels/bin/scoreboard.bmg.zebin")

    def list_findings(check, fault):
        buffers = [np.zeros(2048, np.int32) for _ in range(4)]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            report = module["rounding_after_dpas"].launch(
                *buffers, fault, global_size=256, local_size=64, check=check
            )
        return [(finding.rule, finding.count) for finding in report.findings]

    for check in ("all", "race,scoreboard", ["race", "scoreboard"]):
        assert list_findings(check, 1) == [("cr0-during-dpas", 16)]
        assert list_findings(check, 0) == []
    assert list_findings("race", 1) == []
