"""Launches a kernel three times on 64 floats, of which element 37 is a NaN."""

import numpy as np
import pyopencl as cl

SOURCE = """kernel void scale(global const float *in, global float *out) {
    out[get_global_id(0)] = 2 * in[get_global_id(0)];
}
"""

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
kernel = cl.Program(context, SOURCE).build().scale
values = np.arange(64, dtype=np.float32)
values[37] = np.nan
for _ in range(3):
    source = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    destination = cl.Buffer(context, cl.mem_flags.READ_WRITE, values.nbytes)
    kernel(queue, (64,), (32,), source, destination).wait()
