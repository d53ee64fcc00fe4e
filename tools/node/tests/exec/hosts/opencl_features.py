"""Correct pyopencl programs, which must give right results and no findings."""

import threading

import numpy as np
import pyopencl as cl
import pyopencl.array

SOURCE = """
kernel void scale(global float *x, float by) { x[get_global_id(0)] *= by; }
kernel void say(void) { printf("item %d says %s\\n", (int)get_global_id(0), "hello"); }
kernel void place(global int *out) {
    size_t x = get_global_id(0), y = get_global_id(1);
    out[y * get_global_size(0) + x] = 100 * get_local_id(1) + get_local_id(0);
}
kernel void reverse(global int *x, local int *stage) {
    stage[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = stage[get_local_size(0) - 1 - get_local_id(0)];
}
#define PICK(name, size) kernel void name(global int *x) { \\
    int own[size], id = get_global_id(0); \\
    for (int i = 0; i < size; i++) own[i] = i * id; \\
    x[id] = own[x[id] % size]; }
PICK(pick_scratch, 200)
PICK(pick_private, 5000)
"""

context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
program = cl.Program(context, SOURCE).build("-DUNUSED")
same = np.testing.assert_array_equal


def launch(name, *arguments, on=queue, **options):
    return cl.Kernel(program, name)(on, *arguments, **options)


def test_options_read_back_as_given():
    options = program.get_build_info(queue.device, cl.program_build_info.OPTIONS)
    assert "-DUNUSED" in options
    assert "-g" not in options.split()[-1]


def test_arrays():
    x = cl.array.arange(queue, 10007, dtype=np.int32)
    same((x * 3 + 1).get(), range(1, 3 * 10007, 3))


def test_copies_and_fills_at_every_alignment():
    data = np.arange(777).astype(np.uint8)
    source = cl.array.to_device(queue, data)
    for offset in range(5):
        target, expected = cl.Buffer(context, 0, 800), np.tile(np.uint8([1, 2, 3, 4]), 200)
        cl.enqueue_fill_buffer(queue, target, np.uint32(0x04030201), 0, 800)
        cl.enqueue_copy(queue, target, source.data, byte_count=770, src_offset=offset, dst_offset=3)
        expected[3:773] = data[offset:][:770]
        same(cl.array.Array(queue, 800, np.uint8, data=target).get(), expected)


def test_rectangles():
    data, out = np.arange(64 * 50, dtype=np.uint16).view(np.uint8), np.zeros((20, 33), np.uint8)
    shape = {"region": (33, 20), "buffer_pitches": (128,), "host_pitches": (33,)}
    buffer = cl.array.to_device(queue, data).data
    cl.enqueue_copy(queue, out, buffer, buffer_origin=(5, 7), host_origin=(0, 0), **shape)
    same(out, data.reshape(50, 128)[7:27, 5:38])


def test_buffers_on_the_hosts_memory():
    room = np.ones(8192, np.float32)
    aligned = room[-room.ctypes.data % 4096 // 4 :]
    for host in (aligned[:1024], aligned[1024 + 16 :][:2048], aligned[4099:][:100]):
        buffer = cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=host)
        launch("scale", host.shape, None, buffer, np.float32(3))
        mapped, _ = cl.enqueue_map_buffer(queue, buffer, cl.map_flags.READ, 0, host.shape, "f4")
        same(mapped, 3)


def test_svm():
    x = cl.svm_empty(context, cl.svm_mem_flags.READ_WRITE, 100, np.float32)
    # A map that does not wait for the kernel fails only now and then.
    for _ in range(50):
        with cl.SVM(x).map_rw(queue) as host:
            host[:] = 2
        launch("scale", x.shape, None, cl.SVM(x), np.float32(4))
        with cl.SVM(x).map_ro(queue) as host:
            same(host, 8)


def test_local_ids_from_the_hardware_and_from_the_driver():
    for size in ((16, 4), (10, 7)):
        out = cl.array.zeros(queue, (2 * size[1], 3 * size[0]), np.int32)
        launch("place", out.shape[::-1], size, out.data)
        y, x = np.indices(out.shape)
        same(out.get(), 100 * (y % size[1]) + x % size[0])


def test_local_scratch_and_private_memory():
    x = cl.array.arange(queue, 192, dtype=np.int32)
    launch("reverse", (192,), (96,), x.data, cl.LocalMemory(96 * 4))
    same(x.get(), np.arange(192).reshape(2, 96)[:, ::-1].ravel())
    for name in ("pick_scratch", "pick_private"):
        x = cl.array.arange(queue, 192, dtype=np.int32)
        launch(name, (192,), (32,), x.data)
        same(x.get(), np.arange(192) ** 2)


def test_events_order_queues_and_time_them():
    x, gate = cl.array.to_device(queue, np.ones(4096, np.float32)), cl.UserEvent(context)
    first = launch("scale", x.shape, None, x.data, np.float32(2), wait_for=[gate])
    other = cl.CommandQueue(context, properties=queue.properties)
    second = launch("scale", x.shape, None, x.data, np.float32(5), wait_for=[first], on=other)
    gate.set_status(cl.command_execution_status.COMPLETE)
    second.wait()
    same(x.get(), 10)
    assert first.profile.start < first.profile.end <= second.profile.start < second.profile.end


def test_host_threads():
    results = {}

    def work(by):
        own = cl.CommandQueue(context)
        x = cl.array.to_device(own, np.ones(500, np.float32))
        for _ in range(5):
            launch("scale", x.shape, None, x.data, np.float32(by), on=own)
        results[by] = x.get().tolist()

    threads = [threading.Thread(target=work, args=[by]) for by in range(2, 6)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert results == {by: [by**5] * 500 for by in range(2, 6)}


def test_printf():
    # On Xe3p the driver loses the output of a kernel that is released before it has run.
    kernel = cl.Kernel(program, "say")
    kernel(queue, (1,), None, global_offset=(5,)).wait()


for name, test in list(globals().items()):
    if name.startswith("test_"):
        test()
