import numpy as np
import pytest
import xesim
from ml_dtypes import bfloat16

from encoder import tile


def tile_of(matrix, x=0, y=0):
    stride = matrix.strides[0] // matrix.itemsize
    return xesim.decode(tile(xesim.address(matrix), *matrix.shape, stride, x, y), elem_bytes=2)


def test_the_payload_describes_the_matrix():
    matrix = np.zeros((64, 96), bfloat16)[:, :80]
    expected = xesim.Descriptor.of(matrix, x=16, y=8, block_width=16, block_height=8)
    assert tile_of(matrix, 16, 8) == expected


def test_a_load_gives_the_tile():
    matrix = np.random.default_rng(0).random((64, 96)).astype(bfloat16)
    registers = xesim.load(tile_of(matrix, 16, 8), "bmg", matrix)
    assert np.array_equal(registers.reshape(8, 16), matrix[8:16, 16:32])


def test_every_tile_is_legal():
    matrix = np.zeros((1024, 1024), bfloat16)
    y, x = np.mgrid[0:1024:8, 0:1024:16]
    xesim.check(tile_of(matrix).vary(x=x, y=y), "bmg", matrix)


def test_a_slice_can_misalign_the_base():
    matrix = np.zeros((64, 96), bfloat16)[:, 8:]
    with pytest.raises(xesim.FindingsError, match="base-alignment"):
        xesim.check(tile_of(matrix), "bmg")
