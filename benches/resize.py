"""Times a bilinear resize on each OpenCL device. docs/images.md has the command."""

import timeit

import numpy as np
import pyopencl as cl

from jobs import Array

SOURCE = """
kernel void resize(read_only image2d_t in, write_only image2d_t out, float2 scale) {
    const sampler_t linear = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(out, at, read_imagef(in, linear, (convert_float2(at) + 0.5f) * scale));
}
"""
INPUT_SIZE, OUTPUT_SIZE = (1280, 720), (1920, 1088)


def time_resize(device: cl.Device, texels: Array) -> tuple[float, Array]:
    """The best time of a launch, and its output."""
    queue = cl.CommandQueue(context := cl.Context([device]))
    kernel = cl.Kernel(cl.Program(context, SOURCE).build(), "resize")
    rgba, flags = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNORM_INT8), cl.mem_flags
    source = cl.create_image(context, flags.COPY_HOST_PTR, rgba, INPUT_SIZE, hostbuf=texels)
    target = cl.create_image(context, flags.WRITE_ONLY, rgba, OUTPUT_SIZE)
    arguments = source, target, np.divide(INPUT_SIZE, OUTPUT_SIZE, dtype=np.float32)
    times = timeit.repeat(lambda: kernel(queue, OUTPUT_SIZE, (32, 8), *arguments).wait(), number=1)
    output = np.empty((*OUTPUT_SIZE[::-1], 4), np.uint8)
    cl.enqueue_copy(queue, output, target, origin=(0, 0), region=OUTPUT_SIZE)
    return min(times), output


if __name__ == "__main__":
    image = np.random.default_rng(0).integers(0, 256, (*INPUT_SIZE[::-1], 4), np.uint8)
    devices = {it.type: it for platform in cl.get_platforms() for it in platform.get_devices()}
    seconds, actual = time_resize(devices[cl.device_type.GPU], image)
    cpu_seconds, expected = time_resize(devices[cl.device_type.CPU], image)
    np.testing.assert_allclose(actual.astype(int), expected, atol=1)
    for name, time in ("xesim", seconds), ("Intel CPU", cpu_seconds):
        print(f"{name}: {actual.size / 4e6 / time:.3g} M pixels/s")
    print(f"ratio: {cpu_seconds / seconds:.2f}")
