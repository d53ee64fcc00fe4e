"""Correct Level Zero programs, which must give right results and no findings."""

import time

import numpy as np
import ze

SOURCE = """
kernel void add(global int *x, int more) { x[get_global_id(0)] += more; }
kernel void measure(global uint *out) {
    atomic_inc(out);
    out[1] = get_num_groups(0), out[2] = get_global_size(1), out[3] = get_work_dim();
}
kernel void await(volatile global int *flag) { while (!atomic_or(flag, 0)); atomic_inc(flag + 1); }
"""
MODULE = ze.module(SOURCE)
add, measure, waiter = (ze.kernel(name, MODULE) for name in ("add", "measure", "await"))
same = np.testing.assert_array_equal


def test_every_kind_of_memory_on_every_kind_of_list():
    for immediate in (True, False):
        commands = ze.List(immediate)
        for kind in ("Device", "Host", "Shared"):
            x, out = ze.allocate(kind, 4000), np.zeros(1000, np.int32)
            commands.fill(x, b"\5\0\0\0", 4000)
            commands.launch(add, (10, 1, 1), (100, 1, 1), x, 2)
            commands.copy(out, x, 4000)
            commands.finish()
            same(out, 7)
            ze.call("MemFree", ze.context, x)


def test_shared_memory_moves_both_ways():
    commands, x = ze.List(), ze.allocate("Shared", 256)
    host = ze.view(x, np.int32, 64)
    host[:] = 1
    for _ in range(3):
        commands.launch(add, (1, 1, 1), (64, 1, 1), x, 1)
        commands.finish()
        host *= 2
    same(host, 22)


def test_the_copy_engine_waits_for_the_compute_engine_and_the_host():
    copies, kernels, x = ze.List(engine=ze.COPY), ze.List(), ze.allocate("Device", 1 << 20)
    out = ze.allocate("Host", 1 << 20)
    gate, filled, added = ze.events(3)
    copies.fill(x, b"\1", 1 << 20)
    copies.append("Barrier", signal=filled, wait=gate)
    kernels.launch(add, (1024, 1, 1), (256, 1, 1), x, 3, wait=filled, signal=added)
    copies.copy(out, x, 1 << 20, wait=added)
    time.sleep(0.01)
    same(ze.view(out, np.int32, 1 << 18), 0)
    ze.call("EventHostSignal", gate)
    copies.finish()
    same(ze.view(out, np.int32, 1 << 18), 0x01010104)


def test_timestamps():
    x, spans = ze.allocate("Device", 1 << 16), []
    first, second = ze.events(2, timestamps=True)
    ze.List().launch(add, (64, 1, 1), (256, 1, 1), x, 1, signal=first)
    ze.List(engine=ze.COPY).copy(
        ze.allocate("Host", 1 << 16), x, 1 << 16, signal=second, wait=first
    )
    for event in (first, second):
        times = np.zeros(4, np.uint64)
        ze.call("EventHostSynchronize", event, ze.FOREVER)
        ze.call("EventQueryKernelTimestamp", event, ze.address(times))
        spans.extend(times[:2].astype(np.uint32))
    # Some counters have 32 bits, and may wrap.
    assert 0 < np.diff(spans).min() <= np.diff(spans).max() < 2**30, spans


def test_indirect_dispatch():
    for immediate in (True, False):
        commands, counts, out = ze.List(immediate), ze.allocate("Host", 12), ze.allocate("Host", 16)
        ze.view(counts, np.uint32, 3)[:] = 2, 1, 0
        commands.launch(add, (1, 1, 1), (3, 1, 1), counts, 1)
        commands.launch(measure, counts, (8, 5, 1), out)
        commands.finish()
        same(ze.view(out, np.uint32, 4), [3 * 2 * 8 * 5, 3, 10, 2])


def test_a_kernel_waits_for_the_host():
    commands, flag = ze.List(), ze.allocate("Host", 8)
    commands.launch(waiter, (4, 1, 1), (1, 1, 1), flag)
    time.sleep(0.1)
    ze.view(flag, np.int32, 2)[0] = 1
    commands.finish()
    same(ze.view(flag, np.int32, 2), [1, 4])


def test_new_code_in_the_place_of_old():
    commands, x = ze.List(), ze.allocate("Host", 4)
    for value in (11, 22):
        module = ze.module(f"kernel void put(global int *x) {{ *x = {value}; }}")
        put = ze.kernel("put", module)
        commands.launch(put, (1, 1, 1), (1, 1, 1), x)
        commands.finish()
        same(ze.view(x, np.int32, 1), value)
        ze.call("KernelDestroy", put)
        ze.call("ModuleDestroy", module)


for name, test in list(globals().items()):
    if name.startswith("test_"):
        test()
