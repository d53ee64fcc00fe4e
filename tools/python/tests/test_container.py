import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xesim

ZEBIN = Path(__file__).parents[3] / "tests/run/kernels/bin/launch.bmg.zebin"
# A version 3 descriptor of one ahead-of-time image, as DPC++ emits it.
ASSEMBLY = f"""
.section .note.GNU-stack
.data
.quad 0x40003, target, 0, 0, begin, end, 0, 0, 0, 0
target: .asciz "spir64_gen"
begin: .incbin "{ZEBIN}"
end:
"""


def test_a_librarys_kernels_are_listed_and_launched(tmp_path):
    library = tmp_path / "libkernels.so"
    command = ["cc", "-shared", "-xassembler", "-", "-o", library]
    subprocess.run(command, input=ASSEMBLY, text=True, check=True)
    assert xesim.list_kernels(library)["axpy"] == ["bmg"]
    x, y = np.arange(32, dtype=np.float32), np.ones(32, np.float32)
    xesim.Module.load(library, kernel="axpy")["axpy"].launch(x, y, 2.0, 32, global_size=32)
    assert (y == 2 * x + 1).all()
    with pytest.raises(ValueError, match="no kernel is named `saxpy`"):
        xesim.Module.load(library, kernel="saxpy")
    with pytest.raises(ValueError, match="no SYCL kernel"):
        xesim.list_kernels(sys.executable)
