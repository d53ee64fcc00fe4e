"""Ordinary PyOpenCL tests. All of them pass on their results alone."""

import uuid
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest

ROOT = Path(__file__).parent


@pytest.fixture(scope="module")
def queue():
    return cl.CommandQueue(cl.Context(dev_type=cl.device_type.GPU))


def launch_kernel(queue, path, name, global_size, *arguments):
    """Builds a kernel, and runs it on copies of the arrays, which it then reads back."""
    source = f'#define NAME {name}\n#line 1 "{ROOT / path}"\n{(ROOT / path).read_text()}'
    kernel = cl.Kernel(cl.Program(queue.context, source).build(), name)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffers = [cl.Buffer(queue.context, flags, hostbuf=a) if a.ndim else a for a in arguments]
    kernel(queue, (global_size,), (16,), *buffers)
    for array, buffer in zip(arguments, buffers, strict=True):
        if array.ndim:
            cl.enqueue_copy(queue, array, buffer)


@pytest.mark.parametrize("count", [64, 60], ids=["whole_groups", "partial_group"])
def test_scale(queue, count):
    x = np.ones(count, np.float32)
    launch_kernel(queue, "kernels/scale.cl", "scale", 64, x, np.float32(2), np.int32(count))
    assert (x == 2).all()


def test_pool(queue):
    x, weights, y = np.ones((3, 64), np.float32)
    weights[-1] = 0
    launch_kernel(queue, "third_party/pool.cl", f"pool_{uuid.uuid4().hex}", 64, x, weights, y)
    assert (y[:-1] == 2).all()
