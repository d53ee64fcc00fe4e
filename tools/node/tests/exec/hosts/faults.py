"""Programs that are at fault. argv[1] names one; each succeeds as far as it can tell."""

import ctypes
import os
import re
import sys
from pathlib import Path

import numpy as np

SOURCE = """
kernel void mark(global int *out, int at) {
    out[at] = 1;
}
kernel void follow(global ulong *link) {
    *(global int *)*link = 1;
}
kernel void stage(global int *out, int at) {
    local int own[16];
    own[at] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    *out = own[*out];
}
__attribute__((intel_reqd_sub_group_size(16)))
kernel void tile(global uint *surface, int pitch) {
    uint rows[8];
    intel_sub_group_2d_block_read_32b_8r16x1c(surface, 64, 8, pitch, (int2)(0, 0), rows);
    surface[get_global_id(0)] = rows[7];
}
"""
ONE = (1, 1, 1)


def opencl():
    global cl, queue
    import pyopencl as cl

    queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()))
    program = cl.Program(queue.context, SOURCE).build()

    def launch(name, memory, number, size=1):
        cl.Kernel(program, name)(queue, (size,), (size,), memory, np.int32(number)).wait()

    return launch


def cl_mem(ints, at, flags=0):
    """Writes one element of the middle one of three buffers."""
    launch, (ints, at, flags) = opencl(), map(int, (ints, at, flags))
    room = np.zeros(3 * ints + 1024, np.int32)
    hosts = room[-room.ctypes.data % 4096 // 4 :][: 3 * ints].reshape(3, ints)
    buffers = [cl.Buffer(queue.context, flags, 4 * ints, host if flags else None) for host in hosts]
    for buffer in buffers:
        launch("mark", buffer, 0)
    launch("mark", buffers[1], at)


def svm():
    launch = opencl()
    launch("mark", cl.SVMAllocation(queue.context, 4000, 0, cl.svm_mem_flags.READ_WRITE), 1000)


def local_memory():
    opencl()("stage", cl.Buffer(queue.context, 0, 4), 16)


def pitch(bytes):
    launch = opencl()
    for _ in range(3):
        launch("tile", cl.Buffer(queue.context, 0, 1024), int(bytes), size=16)


def create_mipmapped_image():
    from images import create_image

    opencl()
    description = cl.ImageDescriptor()
    description.image_type, description.shape = cl.mem_object_type.IMAGE2D, (8, 8, 1)
    description.pitches, description.buffer = (0, 0), None
    description.array_size, description.num_samples, description.num_mip_levels = 0, 0, 2
    image_format = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT8)
    return create_image(queue.context, cl.mem_flags.READ_ONLY, image_format, description)


def build_image_kernel():
    source = "kernel void load(read_only image2d_t in, global uint4 *out) {"
    source += "*out = read_imageui(in, (int2)(0, 0)); }"
    return cl.Program(queue.context, source).build().load


def image():
    mipmapped = create_mipmapped_image()
    try:
        build_image_kernel()(queue, (1,), None, mipmapped, cl.Buffer(queue.context, 0, 16)).wait()
    except cl.Error:
        print("lost")


def upload_image():
    """The device is lost in one of the driver's own kernels."""
    mipmapped, texels = create_mipmapped_image(), np.ones((8, 8, 4), np.uint8)
    try:
        cl.enqueue_copy(queue, mipmapped, texels, origin=(0, 0), region=(8, 8))
    except cl.Error:
        print("lost")


def release_after_loss():
    """Releases a buffer that both engines use, while its kernel loses the device."""
    mipmapped = create_mipmapped_image()
    buffer = cl.Buffer(queue.context, 0, 8 << 20)
    cl.enqueue_copy(queue, buffer, np.zeros(8 << 20, np.uint8))
    build_image_kernel()(queue, (1,), None, mipmapped, buffer)
    buffer.release()
    try:
        queue.finish()
    except cl.Error:
        print("lost")


def level_zero_image():
    import ze

    # A 2D image of 32 x 8 single bytes, with two levels of detail.
    fields = 0, 2, 0, 0, 0, 1, 2, 3, ctypes.c_uint64(32), 8, 1, 0, 2
    image = ze.create("ImageCreate", ze.context, ze.device, ze.description(0x13, *fields))
    commands, texels = ze.List(), ze.allocate("Host", 256)
    try:
        commands.append("ImageCopyFromMemory", image, texels, None)
        commands.finish()
    except RuntimeError:
        print("lost")
    ze.call("MemFree", ze.context, texels)
    ze.call("ImageDestroy", image)
    ze.call("CommandListDestroy", commands.handle)


def build_binary():
    opencl()
    return cl.Program(queue.context, SOURCE).build().binaries[0]


def save_binary(path):
    # Without its SPIR-V, the driver cannot recompile the binary for another chip.
    Path(path).write_bytes(remove_spirv(build_binary()))


def remove_spirv(zebin):
    """Changes the type of the SPIR-V section to that of miscellaneous data."""
    return zebin.replace((0xFF000009).to_bytes(4, "little"), (0xFF000014).to_bytes(4, "little"))


def load_binary(path):
    import ze

    commands, mark = ze.List(), ze.kernel("mark", ze.module(Path(path).read_bytes()))
    commands.launch(mark, ONE, ONE, ze.allocate("Device", 4000), 1000)
    commands.finish()


def load_unreadable_binary():
    zebin = re.sub(rb"(simd_size: +)16", rb"\1 8", build_binary())
    cl.Program(queue.context, [queue.device], [zebin]).build()


def usm(kind, ints):
    import ze

    commands, mark = ze.List(), ze.kernel("mark", ze.module(SOURCE))
    pointers = [ze.allocate(kind, 4 * int(ints)) for _ in range(3)]
    for pointer, at in (*((p, int(ints) - 1) for p in pointers), (pointers[1], int(ints))):
        commands.launch(mark, ONE, ONE, pointer, at)
    commands.finish()


def use_after_free():
    import ze

    commands, follow = ze.List(), ze.kernel("follow", ze.module(SOURCE))
    link, target = ze.allocate("Host", 8), ze.allocate("Device", 400)
    ze.view(link, np.uint64, 1)[0] = target.value
    ze.call("KernelSetIndirectAccess", follow, 7)
    commands.launch(follow, ONE, ONE, link)
    commands.finish()
    ze.call("MemFree", ze.context, target)
    commands.launch(follow, ONE, ONE, link)
    commands.finish()


def forked():
    """A child that only exits is harmless, and leaves its parent's memory as it was."""
    launch = opencl()
    buffer, out = cl.Buffer(queue.context, 0, 400), np.zeros(100, np.int32)
    launch("mark", buffer, 5)
    if os.fork() == 0:
        sys.exit()
    assert os.wait()[1] == 0
    cl.enqueue_copy(queue, out, buffer)
    assert out[5] == 1


globals()[sys.argv[1]](*sys.argv[2:])
