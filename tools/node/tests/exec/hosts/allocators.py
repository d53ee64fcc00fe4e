"""The OpenCL driver's allocating functions, called through ctypes. argv[1] names a scenario."""

import ctypes
import re
import sys
from ctypes import CFUNCTYPE, byref, c_size_t, c_uint64, c_void_p
from pathlib import Path

import numpy as np
import pyopencl as cl

SIZE = 4000
(platform,) = (platform for platform in cl.get_platforms() if "Graphics" in platform.name)
queue = cl.CommandQueue(cl.Context(platform.get_devices()))
context, device = queue.context.int_ptr, queue.device.int_ptr
LIBRARIES = set(re.findall(r"/.*\.so.*", Path("/proc/self/maps").read_text()))
LOADER = ctypes.CDLL(next(path for path in LIBRARIES if "libOpenCL" in path))
LOADER.clGetExtensionFunctionAddressForPlatform.restype = c_void_p
backing = np.zeros(8192, np.uint8)
HOST = backing.ctypes.data + -backing.ctypes.data % 4096
# CL_MEM_FLAGS is CL_MEM_USE_HOST_PTR.
USE_HOST = (c_uint64 * 3)(0x1101, 8, 0)
CALLS = [
    ("clCreateBuffer", context, 0, SIZE, None, None),
    ("clCreateBufferWithProperties", context, None, 0, SIZE, None, None),
    ("clCreateBufferWithPropertiesINTEL", context, None, 0, SIZE, None, None),
    ("clCreateBufferWithPropertiesINTEL", context, USE_HOST, 0, 4096 - 64, HOST, None),
    ("clSVMAlloc", context, 1, SIZE, 0),
    ("clHostMemAllocINTEL", context, None, SIZE, 0, None),
    ("clDeviceMemAllocINTEL", context, device, None, SIZE, 0, None),
    ("clSharedMemAllocINTEL", context, device, None, SIZE, 0, None),
]


def call(name, *arguments):
    lookup = LOADER.clGetExtensionFunctionAddressForPlatform
    is_extension = name.endswith("INTEL")
    function = lookup(c_void_p(platform.int_ptr), name.encode()) if is_extension else (name, LOADER)
    return CFUNCTYPE(c_void_p, *[c_void_p] * len(arguments))(function)(*arguments)


def overrun_each():
    """Each kernel stores past the end of one allocation, inside its last page."""
    driver = Path(next(path for path in LIBRARIES if "libigdrcl" in path)).read_bytes()
    exported = re.findall(rb"\0(cl(?:CreateBuffer\w*|[A-Z]\w+Alloc(?:INTEL)?))(?=\0)", driver)
    assert {name.decode() for name in exported} == {name for name, *_ in CALLS}, set(exported)
    source = "kernel void store%d(global int *x) { x[1020] = %d; }"
    program = cl.Program(queue.context, "".join(source % (n, n) for n in range(len(CALLS)))).build()
    for kernel, (name, *arguments) in zip(program.all_kernels(), CALLS, strict=True):
        memory = call(name, *arguments)
        assert memory, name
        if "Buffer" in name:
            call(
                "clSetKernelArg",
                kernel.int_ptr,
                0,
                ctypes.sizeof(c_size_t),
                byref(c_void_p(memory)),
            )
        else:
            call("clSetKernelArgMemPointerINTEL", kernel.int_ptr, 0, memory)
        cl.enqueue_nd_range_kernel(queue, kernel, (1,), None).wait()


def count_mappings():
    return Path("/proc/self/maps").read_text().count("\n")


def hold_many():
    """Small buffers of each kind use no mappings, and keep their own contents."""
    add = cl.Program(queue.context, "kernel void add(global int *x) { x[15] += 1; }").build().add
    mapping_count, buffers, result = count_mappings(), [], np.zeros(16, np.int32)
    for index in range(1000):
        data = np.full(16, index, np.int32)
        buffers.append(cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data))
        add(queue, (1,), None, buffers[-1])
        assert call("clSVMAlloc", context, 1, 64, 0)
        assert call("clHostMemAllocINTEL", context, None, 64, 0, None)
        assert call("clDeviceMemAllocINTEL", context, device, None, 64, 0, None)
    for _ in range(1000):
        shared = call("clSharedMemAllocINTEL", context, device, None, 64, 0, None)
        call("clSetKernelArgMemPointerINTEL", add.int_ptr, 0, shared)
        cl.enqueue_nd_range_kernel(queue, add, (1,), None)
    for index, buffer in enumerate(buffers):
        cl.enqueue_copy(queue, result, buffer)
        assert result.tolist() == [index] * 15 + [index + 1]
    assert ctypes.c_int32.from_address(shared + 60).value == 1
    assert count_mappings() - mapping_count < 200, count_mappings() - mapping_count


globals()[sys.argv[1]]()
