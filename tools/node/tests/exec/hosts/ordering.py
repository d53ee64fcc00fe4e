"""Pairs of commands on one buffer, through the API in argv[1]. They are ordered if argv[2] is 0.

Each scenario has kernels of its own, so that each has its own finding.
"""

import sys
from ctypes import byref

import numpy as np

FAULT = int(sys.argv[2])
COUNT = 256
SOURCE = """
kernel void produce(global int *x, int offset) { x[get_global_id(0) + offset] = 1; }
kernel void count(global int *x, int offset) { atomic_inc(x + offset); }
"""
CONSUMER = "kernel void %s(global int *x, int offset) { x[get_global_id(0) + offset] += %d; }\n"
SCENARIOS = [
    "event",
    "host_wait",
    "barrier",
    "in_order",
    "chain",
    "late_signal",
    "halves",
    "atomics",
    "copy",
    "poll",
]
SOURCE += "".join(CONSUMER % (name, 2 + index) for index, name in enumerate(SCENARIOS))


def run_opencl():
    import pyopencl as cl

    context = cl.Context(cl.get_platforms()[0].get_devices())
    program = cl.Program(context, SOURCE).build()
    first, second = cl.CommandQueue(context), cl.CommandQueue(context)
    out_of_order = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    unordered = cl.CommandQueue(context, properties=out_of_order)
    host = np.zeros(COUNT, np.int32)

    def launch(queue, name, offset=0, waits=None):
        kernel = cl.Kernel(program, name)
        return kernel(queue, (COUNT,), None, buffer, np.int32(offset), wait_for=waits)

    for name in SCENARIOS:
        buffer = cl.Buffer(context, 0, 8 * COUNT)
        queue = unordered if name == "barrier" else first
        produced = launch(queue, "count" if name == "atomics" else "produce")
        waits = None if FAULT else [produced]
        match name:
            case "event":
                launch(second, name, waits=waits)
            case "host_wait":
                (unordered if FAULT else first).finish()
                launch(second, name)
            case "poll":
                while not FAULT and produced.command_execution_status > 0:
                    pass
                launch(second, name)
            case "barrier":
                (cl.enqueue_marker if FAULT else cl.enqueue_barrier)(unordered)
                launch(unordered, name)
            case "in_order":
                launch(second if FAULT else first, name)
            case "chain":
                launch(second, name, waits=[cl.enqueue_marker(unordered, waits)])
            case "late_signal":
                gate = cl.UserEvent(context)
                launch(second, name, waits=[gate])
                (unordered if FAULT else first).finish()
                gate.set_status(cl.command_execution_status.COMPLETE)
            case "halves":
                launch(second, name, COUNT - FAULT)
            case "atomics":
                launch(second, name if FAULT else "count")
            case "copy":
                cl.enqueue_copy(second, host, buffer, wait_for=waits)
        for queue in first, second, unordered:
            queue.finish()


def run_level_zero():
    import ze

    module, first, second = ze.module(SOURCE), ze.List(), ze.List()
    unordered, regular = ze.List(in_order=False), ze.List(immediate=False, in_order=False)
    host = ze.allocate("Host", 4 * COUNT)

    def launch(commands, name, offset=0, **events):
        groups, size = (COUNT // 64, 1, 1), (64, 1, 1)
        commands.launch(ze.kernel(name, module), groups, size, buffer, offset, **events)

    for name in SCENARIOS:
        buffer, (produced, gate) = ze.allocate("Device", 8 * COUNT), ze.events(2)
        commands = {"barrier": regular, "in_order": unordered if FAULT else first}.get(name, first)
        launch(commands, "count" if name == "atomics" else "produce", signal=produced)
        wait = None if FAULT else produced
        match name:
            case "event":
                launch(second, name, wait=wait)
            case "host_wait":
                (unordered if FAULT else first).finish()
                launch(second, name)
            case "poll":
                while not FAULT and ze.LOADER.zeEventQueryStatus(produced):
                    pass
                launch(second, name)
            case "barrier":
                if not FAULT:
                    regular.append("Barrier")
                launch(regular, name)
            case "in_order":
                launch(commands, name)
            case "chain":
                unordered.append("Barrier", signal=gate, wait=wait)
                ze.call("CommandListAppendWaitOnEvents", second.handle, 1, byref(gate))
                launch(second, name)
            case "late_signal":
                launch(second, name, wait=gate)
                if not FAULT:
                    ze.call("EventHostSynchronize", produced, ze.FOREVER)
                ze.call("EventHostSignal", gate)
            case "halves":
                launch(second, name, COUNT - FAULT)
            case "atomics":
                launch(second, name if FAULT else "count")
            case "copy":
                second.copy(host, buffer, 4 * COUNT, wait=wait)
        for commands in regular, second, unordered, first:
            commands.finish()


globals()["run_" + sys.argv[1]]()
