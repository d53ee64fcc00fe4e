"""Level Zero virtual memory: physical objects mapped contiguously. argv[1] names a scenario."""

import sys
from ctypes import c_size_t, c_void_p

import numpy as np
import ze

SOURCE = """
kernel void add(global int *x, int addend) { x[get_global_id(0)] += addend; }
kernel void store(global int *x, int index) { x[index] = 1; }
__attribute__((intel_reqd_sub_group_size(16)))
kernel void load_block(global uint *surface, global uint *out) {
    uint rows[8];
    intel_sub_group_2d_block_read_32b_8r16x1c(surface, 64, 8, 64, (int2)(0, 0), rows);
    for (int row = 0; row < 8; row++) out[16 * row + get_global_id(0)] = rows[row];
}
"""
OBJECT_BYTES = 2 << 20
ONE = (1, 1, 1)
MODULE = ze.module(SOURCE)


def reserve_range(object_count, start=None):
    size = c_size_t(object_count * OBJECT_BYTES)
    return ze.create("VirtualMemReserve", ze.context, c_void_p(start), size).value


def map_object(address):
    size = c_size_t(OBJECT_BYTES)
    physical = ze.create("PhysicalMemCreate", ze.context, ze.device, ze.description(0x20, 0, size))
    ze.call("VirtualMemMap", ze.context, c_void_p(address), size, physical, c_size_t(0), 1)


def check_boundary(boundary):
    start, out = c_void_p(boundary - 256), ze.allocate("Host", 512)
    source, result = ze.allocate("Host", 512), ze.view(out, np.uint32, 128)
    expected = ze.view(source, np.uint32, 128)
    for engine in (ze.COPY, ze.COMPUTE):
        commands = ze.List(engine=engine)
        commands.fill(start, bytes([engine]), 512)
        commands.copy(out, start, 512)
        commands.finish()
        np.testing.assert_array_equal(result, engine * 0x01010101)
        expected[:] = np.arange(128) + 1000 * engine
        commands.copy(start, source, 512)
        commands.copy(out, start, 512)
        commands.finish()
        np.testing.assert_array_equal(result, expected)
    commands.launch(ze.kernel("add", MODULE), ONE, (128, 1, 1), start, 7)
    commands.launch(ze.kernel("load_block", MODULE), ONE, (16, 1, 1), start, out)
    commands.finish()
    np.testing.assert_array_equal(result, expected + 7)


def grow_and_remap():
    start = reserve_range(4)
    map_object(start + OBJECT_BYTES)
    map_object(start)
    check_boundary(start + OBJECT_BYTES)
    map_object(start + 2 * OBJECT_BYTES)
    check_boundary(start + 2 * OBJECT_BYTES)
    ze.call("VirtualMemUnmap", ze.context, c_void_p(start), c_size_t(OBJECT_BYTES))
    map_object(start)
    check_boundary(start + OBJECT_BYTES)


def overrun():
    start, commands = reserve_range(4), ze.List()
    map_object(start)
    map_object(start + OBJECT_BYTES)
    commands.launch(ze.kernel("store", MODULE), ONE, ONE, c_void_p(start), 2 * OBJECT_BYTES // 4)
    commands.finish()


globals()[sys.argv[1]]()
