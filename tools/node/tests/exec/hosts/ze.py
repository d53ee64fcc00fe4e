"""Just enough of Level Zero for the tests."""

import ctypes
from ctypes import byref, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p

import numpy as np

LOADER = ctypes.CDLL("libze_loader.so.1")
FOREVER = c_uint64(2**64 - 1)
COMPUTE, COPY = 1, 2
NATIVE, OPENCL_C = 1, 3
LOW_PRIORITY = 1


def call(name, *arguments):
    status = getattr(LOADER, "ze" + name)(*arguments) & 0xFFFFFFFF
    if status:
        raise RuntimeError(f"ze{name} gave {status:#x}")


def create(name, *arguments, after=()):
    handle = c_void_p()
    call(name, *arguments, byref(handle), *after)
    return handle


def description(kind, *fields):
    """A structure that starts with its type and no extension. A plain number is a dword."""
    values = [c_uint32(v) if isinstance(v, int) else v for v in (kind, c_void_p(), *fields)]
    layout = {"_fields_": [(f"f{n}", type(value)) for n, value in enumerate(values)]}
    return byref(type("Description", (ctypes.Structure,), layout)(*values))


def address(memory):
    return c_void_p(memory.ctypes.data) if isinstance(memory, np.ndarray) else memory


def view(pointer, dtype, count):
    size = np.dtype(dtype).itemsize * count
    return np.frombuffer((ctypes.c_char * size).from_address(pointer.value), dtype)


call("Init", 1)
driver = create("DriverGet", byref(c_uint32(1)))
device = create("DeviceGet", driver, byref(c_uint32(1)))
context = create("ContextCreate", driver, description(0xD, 0))


def allocate(kind, size):
    on_device, on_host = description(0x15, 0, 0), description(0x16, 0)
    size = c_size_t(size), c_size_t(64)
    arguments = {
        "Device": (on_device, *size, device),
        "Host": (on_host, *size),
        "Shared": (on_device, on_host, *size, device),
    }
    return create("MemAlloc" + kind, context, *arguments[kind])


def module(code):
    """Loads a zebin, or compiles OpenCL C."""
    form, code = (NATIVE, code) if isinstance(code, bytes) else (OPENCL_C, code.encode() + b"\0")
    fields = form, c_size_t(len(code)), c_char_p(code), c_char_p(b""), c_void_p()
    return create("ModuleCreate", context, device, description(0x1B, *fields), after=[None])


def kernel(name, module):
    return create("KernelCreate", module, description(0x1D, 0, c_char_p(name.encode())))


def queue_description(engine, in_order=False, priority=0):
    """An asynchronous queue, in the last group of engines that has that ability."""
    count = c_uint32(8)
    groups = np.zeros((count.value, 10), np.uint32)
    groups[:, 0] = 0x6
    call("DeviceGetCommandQueueGroupProperties", device, byref(count), address(groups))
    ordinal = int(np.flatnonzero(groups[:, 4] & engine)[-1])
    return ordinal, description(0xE, ordinal, 0, 2 if in_order else 0, 2, priority)


def events(count, timestamps=False):
    pool = description(0x10, 5 if timestamps else 1, count)
    pool = create("EventPoolCreate", context, pool, 0, None)
    return [create("EventCreate", pool, description(0x11, n, 4, 4)) for n in range(count)]


class List:
    """A command list that is immediate, or regular with a queue of its own."""

    def __init__(self, immediate=True, engine=COMPUTE, priority=0, in_order=True):
        self.in_order = in_order
        ordinal, queue = queue_description(engine, immediate and in_order, priority=priority)
        self.queue = None if immediate else create("CommandQueueCreate", context, device, queue)
        if immediate:
            self.handle = create("CommandListCreateImmediate", context, device, queue)
        else:
            self.handle = create("CommandListCreate", context, device, description(0xF, ordinal, 0))

    def append(self, name, *arguments, signal=None, wait=None):
        waits = (1, byref(wait)) if wait else (0, None)
        call("CommandListAppend" + name, self.handle, *arguments, signal, *waits)
        if self.queue and self.in_order:
            call("CommandListAppendBarrier", self.handle, None, 0, None)

    def copy(self, to, source, size, **events):
        self.append("MemoryCopy", address(to), address(source), c_size_t(size), **events)

    def fill(self, to, pattern, size):
        self.append("MemoryFill", to, pattern, c_size_t(len(pattern)), c_size_t(size))

    def launch(self, kernel, groups, size, *arguments, **events):
        """`groups` is three counts, or a pointer to them."""
        call("KernelSetGroupSize", kernel, *size)
        for index, value in enumerate(arguments):
            value = c_uint32(value) if isinstance(value, int) else value
            size = c_size_t(ctypes.sizeof(value))
            call("KernelSetArgumentValue", kernel, index, size, byref(value))
        if isinstance(groups, c_void_p):
            self.append("LaunchKernelIndirect", kernel, groups, **events)
        else:
            self.append("LaunchKernel", kernel, (c_uint32 * 3)(*groups), **events)

    def finish(self):
        if self.queue:
            call("CommandListClose", self.handle)
            call("CommandQueueExecuteCommandLists", self.queue, 1, byref(self.handle), None)
            call("CommandQueueSynchronize", self.queue, FOREVER)
            call("CommandListReset", self.handle)
        else:
            call("CommandListHostSynchronize", self.handle, FOREVER)
