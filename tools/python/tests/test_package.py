import re
import subprocess
import sys

import numpy as np
import xesim


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def manual(root, language):
    return re.findall(f"```{language}\n(.*?)```", (root / "docs/python.md").read_text(), re.DOTALL)


def test_the_manuals_examples_run(root):
    for example in manual(root, "python"):
        exec(example, {})


def test_pytest_prints_the_failure_that_the_manual_shows(root, tmp_path):
    (tmp_path / "test_it.py").write_text(manual(root, "python")[0])
    printed = run(sys.executable, "-m", "pytest", cwd=tmp_path).stdout
    assert manual(root, "text")[0] in printed and "the nearest legal value is 208" in printed
    assert "test_it.py:6: FindingsError" in printed and "site-packages" not in printed


def test_the_stubs_describe_the_native_module(tmp_path):
    done = run(sys.executable, "-m", "mypy.stubtest", "xesim._native", cwd=tmp_path)
    assert done.returncode == 0, done.stdout


def test_the_command_is_installed():
    assert run("xesim", "--version").stdout == f"xesim {xesim.__version__}\n"


def test_the_command_compares_launches_traces(tile, tmp_path):
    for name, value in [("a", 1), ("b", 1), ("c", 2)]:
        matrix, out = np.full((8, 16), value, np.uint32), np.zeros(16, np.uint32)
        tile.launch(matrix, out, 64, global_size=16, trace=tmp_path / name)
    assert [run("xesim", "diff", "a", other, cwd=tmp_path).returncode for other in "bc"] == [0, 1]


OPENCL_PROGRAM = """
import numpy as np, pyopencl as cl
queue = cl.CommandQueue(context := cl.Context(dev_type=cl.device_type.GPU))
program = cl.Program(context, "kernel void f(global int* x) { x[get_global_id(0)] = 7; }").build()
buffer, result = cl.Buffer(context, cl.mem_flags.READ_WRITE, 64), np.zeros(16, np.int32)
program.f(queue, result.shape, None, buffer)
cl.enqueue_copy(queue, result, buffer)
print(result.sum())
"""


def test_the_commands_exec_gives_a_program_a_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("PYOPENCL_NO_CACHE", "1")
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    done = run("xesim", "exec", "--", sys.executable, "-c", OPENCL_PROGRAM, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "112\n"), done.stderr
