"""Faults that only an API's knowledge of an argument shows.

argv[1] names a program, which is correct if argv[2] is 0. Each succeeds as far as it can tell.
"""

import sys
from ctypes import c_char, c_size_t

import numpy as np

SOURCE = """
kernel void store(global int *out, int index) {
    out[index] = 1;
}
kernel void copy(global int *in, global int *out, int offset) {
    out[get_global_id(0)] = in[get_global_id(0) + offset] + 1;
}
kernel void fill(global int *out, int count) {
    if (get_global_id(0) < count) out[get_global_id(0)] = 2;
}
kernel void set_element(global int4 *out) {
    out[get_global_id(0)].z = 1;
}
kernel void add_to_element(global int4 *out) {
    out[get_global_id(0)].z += 1;
}
kernel void number(global int *out) {
    int index = get_global_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[index] = index;
}
kernel void stage(global int *out, int index, local int *shared) {
    local int own[5];
    shared[index] = own[*out % 5] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    *out = shared[*out & 63] + own[index % 5];
}
kernel void stage_three(global int *out, int index, local int *a, local int *b, local int *c) {
    a[*out & 3] = b[index] = c[*out & 3] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    *out = a[index & 3] + b[*out & 3] + c[index & 3];
}
constant int squares[5] = {0, 1, 4, 9, 16}, cubes[5] = {0, 1, 8, 27, 64};
kernel void look_up(global int *out) {
    out[get_global_id(0)] = squares[get_global_id(0)] + cubes[get_global_id(0) % 5];
}
"""
ONE = (1, 1, 1)


class OpenCl:
    def __init__(self, options=()):
        import pyopencl

        self.cl, self.flags = pyopencl, pyopencl.mem_flags
        self.context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices())
        self.queue = pyopencl.CommandQueue(self.context)
        self.program = pyopencl.Program(self.context, SOURCE).build(list(options))

    def allocate(self, size, flags=0):
        return self.cl.Buffer(self.context, flags, size)

    def launch(self, name, count, *arguments):
        arguments = [np.int32(each) if isinstance(each, int) else each for each in arguments]
        self.cl.Kernel(self.program, name)(self.queue, (count,), None, *arguments).wait()


def other_buffer(fault):
    api = OpenCl()
    buffers = [api.allocate(1 << 20) for _ in range(8)]
    for buffer in buffers:
        api.launch("store", 1, buffer, 0)
    api.launch("store", 1, buffers[4], fault * (1 << 19))


def sub_buffer(fault):
    api = OpenCl()
    pool = api.allocate(1 << 16)
    api.launch("store", 1, pool.get_sub_region(4096, 1000), 249 + fault)
    api.launch("copy", 500, pool, pool.get_sub_region(0, 2000), 1000)


def vector_element(fault):
    """The compiler loads the whole vector in both kernels."""
    api = OpenCl()
    api.launch(["set_element", "add_to_element"][fault], 4, api.allocate(64, api.flags.WRITE_ONLY))


def middle_local(fault):
    api = OpenCl()
    local = [api.cl.LocalMemory(40) for _ in range(3)]
    api.launch("stage_three", 1, api.allocate(4), 9 + fault, *local)


def table(fault):
    api = OpenCl()
    api.launch("look_up", 5 + fault, api.allocate(400))


def read_only(fault):
    api = OpenCl()
    api.launch("store", 1, api.allocate(400, api.flags.READ_ONLY if fault else 0), 0)


def write_only(fault):
    api = OpenCl()
    source = api.allocate(400, api.flags.WRITE_ONLY if fault else api.flags.READ_ONLY)
    api.launch("copy", 100, source, api.allocate(400, api.flags.WRITE_ONLY), 0)


def mapped(fault):
    api = OpenCl()
    buffer = api.allocate(400)
    array, _ = api.cl.enqueue_map_buffer(api.queue, buffer, api.cl.map_flags.WRITE, 0, 100, "i4")
    if not fault:
        array.base.release(api.queue)
    api.launch("store", 1, buffer, 0)


def local_opencl(fault):
    api = OpenCl()
    api.launch("stage", 1, api.allocate(4), 63 + fault, api.cl.LocalMemory(256))


def local_level_zero(fault):
    import ze

    kernel, commands = ze.kernel("stage", ze.module(SOURCE)), ze.List()
    ze.call("KernelSetArgumentValue", kernel, 2, c_size_t(256), None)
    commands.launch(kernel, ONE, ONE, ze.allocate("Device", 4), 63 + fault)
    commands.finish()


def copy_level_zero(fault):
    import ze

    commands, target = ze.List(), ze.allocate("Device", 1000)
    commands.copy(target, ze.allocate("Host", 2000), 1000 + 1000 * fault)
    commands.launch(ze.kernel("store", ze.module(SOURCE)), ONE, ONE, target, 0)
    commands.finish()


def fill_opencl(fault):
    api = OpenCl()
    target = api.cl.SVMAllocation(api.context, 1000, 0, api.cl.svm_mem_flags.READ_WRITE)
    view = np.frombuffer((c_char * (1000 + 1000 * fault)).from_address(target.svm_ptr), np.uint8)
    api.cl.enqueue_svm_memfill(api.queue, api.cl.SVM(view), np.int32(0)).wait()
    api.launch("store", 1, target, 0)


def unwritten_opencl(fault):
    """A kernel, a copy and a fill each write a third."""
    api = OpenCl()
    middle, out = api.allocate(1200), api.allocate(1200)
    api.launch("fill", 100, middle, 100 - fault)
    api.cl.enqueue_copy(api.queue, middle, np.zeros(100, np.int32), dst_offset=400)
    api.cl.enqueue_fill_buffer(api.queue, middle, np.int32(0), 800, 400)
    api.launch("copy", 300, middle, out, 0)


def unwritten_level_zero(fault):
    import ze

    commands, module = ze.List(), ze.module(SOURCE)
    first, second, out = (ze.allocate("Device", 400) for _ in range(3))
    commands.fill(first, b"\0", 400 - 8 * fault)
    commands.copy(second, first, 400)
    commands.launch(ze.kernel("copy", module), ONE, (100, 1, 1), second, out, 0)
    commands.finish()


def unoptimised(_):
    api = OpenCl(["-cl-opt-disable"])
    api.cl.Kernel(api.program, "number")(api.queue, (256,), (64,), api.allocate(1024)).wait()


globals()[sys.argv[1]](int(sys.argv[2]))
