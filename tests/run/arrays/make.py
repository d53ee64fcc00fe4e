"""Write these files with NumPy, ml_dtypes and safetensors, as people would."""

from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

HERE = Path(__file__).parent
COUNTING = np.arange(24).reshape(2, 3, 4)

np.save(HERE / "f32.npy", COUNTING.astype("<f4"))
np.save(HERE / "fortran.npy", np.asfortranarray(COUNTING.astype("<f4")))
np.save(HERE / "big-endian.npy", COUNTING.astype(">f4"))
np.save(HERE / "bf16.npy", COUNTING.astype(ml_dtypes.bfloat16))
np.save(HERE / "bool.npy", COUNTING % 3 == 0)
np.save(HERE / "scalar.npy", np.int64(-5))
np.save(HERE / "text.npy", np.array(["a", "b"]))
np.savez(HERE / "one.npz", COUNTING.astype("<f4"))
np.savez_compressed(HERE / "two.npz", w=np.asfortranarray(COUNTING.astype("<f4")), b=[7, 8])
save_file({"w": COUNTING.astype(ml_dtypes.bfloat16)}, HERE / "one.safetensors")
save_file({"w": COUNTING.astype("<f4"), "b": np.array([7, 8])}, HERE / "two.safetensors")
