"""Kernels that poll a flag, and programs that end while they do. argv[1] names a scenario."""

import os
import signal
import sys
import threading
import time

import numpy as np
import ze

SOURCE = """
__attribute__((intel_reqd_sub_group_size(16)))
kernel void poll_flag(volatile global uint *flags, int index) {
    uint rows[8];
    intel_sub_group_2d_block_read_32b_8r16x1c((global uint *)flags, 64, 8, 64, (int2)(0, 0), rows);
    flags[index] = rows[7];
    atomic_or(flags + 1, 1);
    while (!atomic_or(flags, 0));
}
kernel void count_then_set(volatile global uint *flags) {
    while (!atomic_or(flags + 2, 0)) atomic_inc(flags + 3);
    atomic_or(flags, 1);
}
"""
ONE = (1, 1, 1)
# Longer than the tests' --hang-timeout and two of the driver's hang checks.
DELAY_SECONDS = 1.6
MODULE, POINTER = ze.module(SOURCE), ze.allocate("Host", 512)
flags, commands = ze.view(POINTER, np.uint32, 128), ze.List()
(finished,) = ze.events(1)


def start_polling(index=8):
    """An index of 128 is out of bounds."""
    commands.launch(
        ze.kernel("poll_flag", MODULE), ONE, (16, 1, 1), POINTER, index, signal=finished
    )
    while not flags[1]:
        time.sleep(0.001)


def set_late():
    start_polling()
    deadline = time.monotonic() + DELAY_SECONDS
    while time.monotonic() < deadline:
        assert ze.LOADER.zeEventQueryStatus(finished) == 1
    flags[0] = 1
    commands.finish()


def wait_for_other_queue():
    start_polling()
    # Lists of the same priority share one hardware queue.
    other = ze.List(priority=ze.LOW_PRIORITY)
    other.launch(ze.kernel("count_then_set", MODULE), ONE, ONE, POINTER)
    threading.Timer(DELAY_SECONDS, flags.__setitem__, (2, 1)).start()
    other.finish()
    commands.finish()


def never_set():
    start_polling()
    commands.finish()


def exit_early():
    start_polling(128)


def send_signal(name, target):
    start_polling(128)
    supervisor = int(os.environ.get("SUPERVISOR", os.getppid()))
    print(os.getpid(), flush=True)
    process = {"xesim": supervisor, "group": -supervisor, "program": os.getpid()}[target]
    os.kill(process, signal.Signals[name])
    commands.finish()


globals()[sys.argv[1]](*sys.argv[2:])
