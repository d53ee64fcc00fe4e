"""Lifetimes of buffers. argv[1] names a program, argv[2] an API, and argv[3] is 1 for a fault."""

import ctypes
import subprocess
import sys
import tempfile
from ctypes import c_size_t, c_void_p

import numpy as np

FAULT = int(sys.argv[3])
SOURCE = """
kernel void store(global int *out, int index) { out[index] = 1; }
kernel void follow(global int *out, ulong address) { *(global int *)address = *out = 1; }
"""
POOL = """
#include "../../../include/xesim_pool.h"
void mark_allocated(void *pointer, size_t size) { xesim_mark_allocated(pointer, size); }
void mark_freed(void *pointer) { xesim_mark_freed(pointer); }
"""


class OpenCl:
    def __init__(self):
        import pyopencl as cl

        self.cl, self.context = cl, cl.Context(cl.get_platforms()[0].get_devices())
        self.queue, self.allocations = cl.CommandQueue(self.context), {}
        self.program = cl.Program(self.context, SOURCE).build()

    def allocate(self, size):
        allocation = self.cl.SVMAllocation(self.context, size, 0, self.cl.svm_mem_flags.READ_WRITE)
        self.allocations[allocation.svm_ptr] = allocation
        return allocation.svm_ptr

    def free(self, address):
        self.allocations.pop(address).release()

    def launch(self, name, address, value):
        pointer = self.cl.SVM(np.frombuffer((ctypes.c_char * 4).from_address(address), np.uint8))
        scalar = np.uint64(value) if name == "follow" else np.int32(value)
        self.cl.Kernel(self.program, name)(self.queue, (1,), None, pointer, scalar)

    def count_held(self, addresses):
        return len(addresses)

    def finish(self):
        self.queue.finish()


class LevelZero:
    def __init__(self):
        import ze

        self.ze, self.module, self.commands = ze, ze.module(SOURCE), ze.List(immediate=False)
        self.finish = self.commands.finish

    def allocate(self, size):
        return self.ze.allocate("Device", size).value

    def free(self, address):
        self.ze.call("MemFree", self.ze.context, c_void_p(address))

    def count_held(self, addresses):
        """The driver takes new addresses before freed ones, so this asks which it still has."""
        count, properties = 0, np.uint32([0x17] + [0] * 9)
        for address in addresses:
            arguments = c_void_p(address), self.ze.address(properties), None
            self.ze.call("MemGetAllocProperties", self.ze.context, *arguments)
            count += properties[4] != 0
        return count

    def launch(self, name, address, value):
        scalar, one = c_size_t(value) if name == "follow" else value, (1, 1, 1)
        self.commands.launch(self.ze.kernel(name, self.module), one, one, c_void_p(address), scalar)


def reuse(api):
    """The quarantine is bounded, so most of many freed addresses are released."""
    stale = api.allocate(4000)
    api.launch("store", stale, 0)
    api.finish()
    api.free(stale)
    live = [api.allocate(4000) for _ in range(20)]
    for address in live:
        api.launch("store", address, 0)
    api.launch("follow", live[0], stale if FAULT else live[1])
    api.finish()
    addresses = set()
    for _ in range(0 if FAULT else 3000):
        addresses.add(address := api.allocate(4000))
        api.free(address)
    assert api.count_held(addresses) < 2000


def leak(api):
    addresses = [api.allocate(400) for _ in range(3)]
    api.launch("store", addresses[0], 0)
    api.finish()
    for address in addresses[2 * FAULT :]:
        api.free(address)
    # Python would otherwise free pyopencl's objects at its exit.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(api))


def load_pool():
    with tempfile.NamedTemporaryFile(suffix=".so") as library:
        command = "cc -std=c99 -Wall -Wextra -pedantic -Werror -shared -fPIC -I. -xc - -ldl -o"
        subprocess.run([*command.split(), library.name], input=POOL, text=True, check=True)
        pool = ctypes.CDLL(library.name)
    pool.mark_allocated.argtypes, pool.mark_freed.argtypes = [c_void_p, c_size_t], [c_void_p]
    return pool


def pieces(api):
    """The pool reuses each piece while its launch is still queued."""
    pool, start = load_pool(), api.allocate(1 << 16)
    pool.mark_allocated(start, 1000)
    pool.mark_allocated(start + 1000, 1000)
    api.launch("store", start, 249 + FAULT)
    pool.mark_freed(start)
    pool.mark_allocated(start, 8)
    if FAULT:
        pool.mark_freed(start + 1000)
    api.launch("follow", start + 1000, start)
    pool.mark_freed(start + 1000)
    api.finish()


def outside(_):
    pool = load_pool()
    pool.mark_allocated(4096, 1)
    pool.mark_freed(4096)


globals()[sys.argv[1]]({"opencl": OpenCl, "level_zero": LevelZero, "none": object}[sys.argv[2]]())
