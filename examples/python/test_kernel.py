from pathlib import Path

import numpy as np
import pytest
import xesim


@pytest.fixture(scope="module")
def double_tiles():
    return xesim.compile(Path(__file__).with_name("double.cl"), "bmg")["double_tiles"]


def test_a_ragged_matrix_is_doubled(double_tiles):
    matrix = np.ones((20, 48), np.float32)
    double_tiles.launch(matrix, 20, 41, 48, global_size=(48, 3))
    assert (matrix[:, :41] == 2).all() and (matrix[:, 41:] == 1).all()


def test_dense_rows_of_41_floats_have_an_illegal_pitch(double_tiles):
    matrix = np.ones((20, 41), np.float32)
    with pytest.raises(xesim.FindingsError, match="pitch-alignment"):
        double_tiles.launch(matrix, 20, 41, 41, global_size=(48, 3))
