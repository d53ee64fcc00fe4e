"""Check Intel Xe 2D block descriptors, and run Xe kernels on NumPy arrays with no GPU."""

from . import _native
from ._arguments import Image, Local, Sampler, Struct
from ._blocks import (
    Faults,
    check,
    decode,
    decode_batch,
    encode,
    encode_send,
    faults,
    findings,
    load,
    store,
)
from ._descriptor import Batch, Descriptor
from ._findings import RULES, Finding, FindingsError, FindingWarning, Report
from ._fuzz import FuzzResult, fuzz
from ._kernels import Kernel, Module, compile, list_kernels
from ._memory import address
from ._profile import Profile, ProfileComparison
from ._session import Session
from ._tensors import Plan, Run, contract, elementwise, plan
from ._unwritten import uninit
from ._values import read_trace

__version__ = _native.VERSION
__all__ = [
    "RULES",
    "Batch",
    "Descriptor",
    "Faults",
    "Finding",
    "FindingWarning",
    "FindingsError",
    "FuzzResult",
    "Image",
    "Kernel",
    "Local",
    "Module",
    "Plan",
    "Profile",
    "ProfileComparison",
    "Report",
    "Run",
    "Sampler",
    "Session",
    "Struct",
    "address",
    "check",
    "compile",
    "contract",
    "decode",
    "decode_batch",
    "elementwise",
    "encode",
    "encode_send",
    "faults",
    "findings",
    "fuzz",
    "list_kernels",
    "load",
    "plan",
    "read_trace",
    "store",
    "uninit",
]
