"""Compares a launch's buffers with a reference function. reference.rs describes the request."""

import inspect
import json
import os
import runpy
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]

# The default absolute and relative tolerance of each type. Other types are compared exactly.
TOLERANCES = {"bf16": 1.6e-2, "f16": 2e-3, "f32": 1e-4, "c64": 1e-4, "f64": 1e-7, "c128": 1e-7}


def decode_array(data: bytes, offset: int, argument: Mapping[str, Any]) -> Array:
    """bf16 becomes float32, and other types that NumPy lacks become bytes."""
    name = argument["type"]
    if name == "bf16":
        bits = np.frombuffer(data, "<u2", argument["bytes"] // 2, offset)
        return (bits.astype(np.uint32) << 16).view(np.float32).reshape(argument["shape"])
    is_standard = name[0] in "iufc" and name[1:].isdigit()
    dtype = np.dtype(f"<{name[0]}{int(name[1:]) // 8}" if is_standard else "u1")
    array = np.frombuffer(data, dtype, argument["bytes"] // dtype.itemsize, offset)
    return array.astype(bool if name == "bool" else dtype).reshape(argument["shape"])


def describe_mismatch(
    index: int, actual: Array, expected: Array, atol: float, rtol: float
) -> str | None:
    if expected.shape != actual.shape and 1 in (expected.ndim, actual.ndim):
        expected = expected.reshape(actual.shape) if expected.size == actual.size else expected
    if expected.shape != actual.shape:
        raise ValueError(f"argument {index} has shape {actual.shape}, not {expected.shape}")
    is_close = np.isclose(actual, expected, rtol, atol, equal_nan=True)
    is_wrong = ~is_close if atol or rtol or actual.dtype.kind in "fc" else actual != expected
    if not is_wrong.any():
        return None
    first = tuple(int(coordinate) for coordinate in np.argwhere(is_wrong)[0])
    return (
        f"{is_wrong.sum()} of {actual.size} elements of argument {index} differ from the "
        f"reference; element {list(first)} is {actual[first]!s}, expected {expected[first]!s}"
    )


def check_launch(reference: Callable[..., Any], request: bytes) -> str | None:
    """Returns a description of the first buffer that differs from the reference, if any does."""
    offset = request.index(b"\n") + 1
    header = json.loads(request[:offset])
    arguments: list[Any] = []
    outputs = {}
    for index, argument in enumerate(header["arguments"]):
        if argument is None:
            arguments.append(None)
            continue
        # Indexing by () turns an array of rank 0 into a scalar.
        arguments.append(decode_array(request, offset, argument)[()])
        offset += argument["bytes"]
        if argument["is_buffer"]:
            outputs[index] = decode_array(request, offset, argument)
            offset += argument["bytes"]

    parameters = inspect.signature(reference).parameters.values()
    names = {each.name for each in parameters if each.kind == each.KEYWORD_ONLY}
    if any(each.kind == each.VAR_KEYWORD for each in parameters):
        names = header["values"].keys() - {each.name for each in parameters} | names
    results = reference(*arguments, **{k: v for k, v in header["values"].items() if k in names})
    if not isinstance(results, Mapping) or not results or not results.keys() <= outputs.keys():
        raise TypeError(f"it must return {{index: array}}, with indices among {list(outputs)}")
    for index, expected in results.items():
        default = TOLERANCES.get(header["arguments"][index]["type"], 0)
        atol, rtol = (default if header[key] is None else header[key] for key in ("atol", "rtol"))
        expected = np.asarray(expected)
        expected = expected.astype(np.float32) if expected.dtype.kind == "V" else expected
        if mismatch := describe_mismatch(index, outputs[index], expected, atol, rtol):
            return mismatch
    return None


def serve_requests(path: str, function_name: str) -> None:
    """Answers each length-prefixed request on standard input with a line of JSON."""
    # What the reference prints goes to standard error.
    responses = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    sys.path[0] = str(Path(path).resolve().parent)
    definitions = runpy.run_path(path)
    if function_name not in definitions:
        sys.exit(f"{path} defines no `{function_name}`")
    while prefix := sys.stdin.buffer.read(8):
        request = sys.stdin.buffer.read(int.from_bytes(prefix, "little"))
        mismatch = check_launch(definitions[function_name], request)
        print(json.dumps(mismatch), file=responses, flush=True)


if __name__ == "__main__":
    serve_requests(*sys.argv[1:])
