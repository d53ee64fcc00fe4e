"""Runs a kernel that uses a barrier, with the barrier count in its binary set to the argument."""

import re
import sys

import pyopencl as cl

SOURCE = """
kernel void reverse(global int *out) {
    local int values[256];
    values[get_local_id(0)] = get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_local_id(0)] = values[255 - get_local_id(0)];
}
"""

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
(binary,) = cl.Program(context, SOURCE).build().binaries
binary, match_count = re.subn(rb"(barrier_count: +)1", rb"\g<1>" + sys.argv[1].encode(), binary)
assert match_count == 1
program = cl.Program(context, context.devices, [binary]).build()
program.reverse(queue, (256,), (256,), cl.Buffer(context, cl.mem_flags.READ_WRITE, 1024)).wait()
