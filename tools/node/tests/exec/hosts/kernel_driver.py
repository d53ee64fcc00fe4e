"""Talks to the simulated node as no driver does, with an unknown "command" or "ioctl"."""

import errno
import fcntl
import mmap
import os
import struct
import sys
from ctypes import addressof, create_string_buffer
from pathlib import Path

assert os.environ["XESIM_SIMULATED"]
node = os.open(Path("/dev/dri/by-path") / os.listdir("/dev/dri/by-path")[0], os.O_RDWR)  # noqa: PTH208


def ioctl(number, layout, *fields):
    argument = bytearray(struct.pack(layout, *fields).ljust(256, b"\0"))
    fcntl.ioctl(node, 0xC0106400 | number, argument)
    return struct.unpack_from(layout, argument)


try:
    if sys.argv[1] == "ioctl":
        ioctl(0x7F, "Q", 0)
    _, space = ioctl(0x43, "8xII", 0, 0)
    _, batch = ioctl(0x41, "8xQ12xI", 4096, 0)
    _, offset = ioctl(0x42, "8xI4xQ", batch, 0)
    # 3DPRIMITIVE draws triangles.
    mmap.mmap(node, 4096, offset=offset).write(struct.pack("I24xI", 0x7B000005, 0x05000000))
    ioctl(0x45, "8xI8xI8xI12xQQ", space, 1, batch, 4096, 1 << 20)
    *_, queue = ioctl(0x46, "8xH2xI4xI", 1, space, 0)
    ioctl(0x49, "8xI12xQ", queue, 1 << 20)
    fence = create_string_buffer(8)
    ioctl(0x4A, "8xQ8xQqq", addressof(fence), 1, -1, -1)
except OSError as error:
    assert error.errno in (errno.EINVAL, errno.EIO)
    print("lost")
