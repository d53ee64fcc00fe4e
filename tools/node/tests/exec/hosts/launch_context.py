"""Faulty launches whose context the findings must name. argv[1] names one."""

import ctypes
import os
import sys
from pathlib import Path

import numpy as np

SOURCE = """
kernel void scale(global float *out, int index, float factor, global int *optional, long count) {
    if (get_global_id(0) + get_global_id(1) == get_global_size(0) + get_global_size(1) - 2)
        out[index] = optional ? count : factor;
}
"""
# Two kernels with the same machine code.
TWINS = """
kernel void first(global int *out, int index) { out[index] = 1; }
kernel void second(global int *out, int index) { out[index] = 1; }
"""
ONE = (1, 1, 1)


def create_queue():
    global cl
    import pyopencl as cl

    return cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()))


def set_test(name):
    os.environ["PYTEST_CURRENT_TEST"] = f"suite.py::{name} (call)"


def allocate_output(queue):
    return cl.Buffer(queue.context, 0, 400)


def opencl(blocked, width):
    """Only the second of three launches is faulty. If `blocked`, all wait for a user event."""
    queue = create_queue()
    scale = cl.Program(queue.context, SOURCE).build("-cl-std=CL3.0").scale
    out, gate = allocate_output(queue), cl.UserEvent(queue.context)

    def launch(index):
        arguments = out, np.int32(index), np.float32(1.5), None, np.int64(-7)
        scale(queue, (int(width), 14), (10, 7), *arguments, wait_for=[gate][: int(blocked)])

    def launch_légal():
        set_test("legal")
        launch(0)

    def launch_faulty():
        set_test("faulty")
        launch(100)

    launch_légal()
    launch_faulty()
    launch_légal()
    gate.set_status(0)
    queue.finish()


def level_zero(immediate):
    import ze

    commands, module = ze.List(immediate=bool(int(immediate))), ze.module(TWINS)
    first, second = ze.kernel("first", module), ze.kernel("second", module)
    out = ze.allocate("Device", 400)

    def launch_faulty():
        commands.launch(second, (3, 2, 1), (5, 1, 2), out, 100)

    set_test("faulty")
    commands.launch(second, ONE, ONE, out, 0)
    commands.fill(out, b"\0", 400)
    launch_faulty()
    commands.launch(first, ONE, ONE, out, 0)
    commands.finish()


def save_binary(path):
    queue = create_queue()
    Path(path).write_bytes(cl.Program(queue.context, TWINS).build().binaries[0])


def launch_first(queue, program):
    program.first(queue, (1,), None, allocate_output(queue), np.int32(100)).wait()


def load_with_opencl(path):
    queue = create_queue()
    program = cl.Program(queue.context, [queue.device], [Path(path).read_bytes()])
    launch_first(queue, program.build())


def load_with_level_zero(path):
    import ze

    commands, first = ze.List(), ze.kernel("first", ze.module(Path(path).read_bytes()))
    commands.launch(first, ONE, ONE, ze.allocate("Device", 400), 100)
    commands.finish()


def link(text):
    """Compiles and links the kernels, which are in the main source or in a header."""
    queue = create_queue()
    header = cl.Program(queue.context, TWINS)
    main = cl.Program(queue.context, TWINS if text == "main" else '#include "twins.h"')
    compiled = main.compile(headers=[("twins.h", header)])
    launch_first(queue, cl.link_program(queue.context, [compiled]))


def read_on_host(kind):
    """Reads shared USM, which the driver migrates, and then device USM or a null pointer."""
    import ze

    commands, first = ze.List(), ze.kernel("first", ze.module(TWINS))
    shared, device = ze.allocate("Shared", 400), ze.allocate("Device", 400)
    commands.launch(first, ONE, ONE, shared, 3)
    commands.finish()
    print(ze.view(shared, np.int32, 4)[3], flush=True)
    print(ctypes.c_int.from_address(8 + (device.value if kind == "device" else 0)).value)


globals()[sys.argv[1]](*sys.argv[2:])
