"""Arrays that a kernel must write before it reads them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._memory import Array, place


def uninit(shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> Array:
    """A new array whose bytes count as unwritten, like `uninit:` in `xesim run`.

    With the `uninitialised` check, a launch reports a use of an element that nothing has
    written, and an array that it leaves partly unwritten.
    """
    array = np.empty(shape, dtype)
    _native.fill_unwritten(place(array).owner)
    return array
