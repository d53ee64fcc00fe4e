import numpy as np
import pytest
import xesim
from numpy.lib.stride_tricks import as_strided, sliding_window_view


def offset(array):
    return xesim.address(array) - xesim.address(np.zeros(1))


def test_an_owner_is_page_aligned_wherever_the_host_put_it():
    arrays = [np.zeros(size, np.uint8) for size in range(100)]
    assert any(array.ctypes.data % 64 for array in arrays)
    assert all(xesim.address(array) % 4096 == 0 for array in arrays)


def test_a_view_lies_at_its_offset_in_the_owner(tmp_path):
    matrix, data = np.zeros((8, 16), np.float32, order="F"), bytearray(256)
    assert offset(matrix[1:, 2:]) == offset(matrix.T[2:][:, 1:]) == 4 + 2 * 32
    assert offset(matrix[::-1]) == 28
    assert offset(as_strided(matrix[3:], (2, 2), (4, 4))) == 12
    assert offset(sliding_window_view(matrix[1:], (2, 2))[1:]) == 8
    assert offset(np.broadcast_to(matrix[2, 1:], (3, 15))) == 8 + 32
    assert offset(np.frombuffer(data, np.uint8, offset=5)) == 5
    assert offset(np.asarray(memoryview(data)[7:])[1:]) == 8
    assert offset(np.asarray(memoryview(matrix.T[3:]))) == 96
    (tmp_path / "file").write_bytes(data)
    assert offset(np.memmap(tmp_path / "file", mode="r", offset=24)[1:]) == 25


def test_a_tensor_lies_at_its_offset_in_its_storage():
    storage = np.zeros(64, np.uint8)

    class Tensor:
        """What xesim asks of PyTorch's tensor and storage."""

        __array_interface__ = storage[12:].__array_interface__

        def untyped_storage(self):
            return self

        def data_ptr(self):
            return storage.ctypes.data

        def nbytes(self):
            return storage.nbytes

    assert offset(np.asarray(Tensor())) == 12


def test_a_kernel_sees_a_slices_alignment(tile):
    out = np.zeros(16, np.uint32)
    for matrix in [np.arange(8 * 32, dtype=np.uint32).reshape(8, 32).copy() for _ in range(8)]:
        tile.launch(matrix[:, 16:], out, 128, global_size=16)
        assert np.array_equal(out, matrix[7, 16:])
        for skipped in (4, 8, 12):
            with pytest.raises(xesim.FindingsError, match="base-alignment"):
                tile.launch(matrix[:, skipped:], out, 128, global_size=16)


def test_views_of_one_owner_are_one_allocation(kernels):
    both = np.arange(128, dtype=np.float32)
    kernels["axpy"].launch(both[:64], both[64:], 1, 64, global_size=64)
    assert np.array_equal(both[64:], 2 * np.arange(64) + 64)


def test_a_view_cannot_reach_past_its_owner(kernels):
    stretched = as_strided(np.zeros(16, np.float32), (64,), (4,))
    with pytest.raises(xesim.FindingsError, match="64 bytes"):
        kernels["axpy"].launch(stretched, np.zeros(64, np.float32), 1, 64, global_size=64)


def test_a_read_only_array_is_read_and_never_written(kernels):
    frozen, y = np.frombuffer(np.ones(64, np.float32).tobytes(), np.float32), np.ones(64, "f4")
    kernels["axpy"].launch(frozen, y, 2, 64, global_size=64)
    with pytest.raises(xesim.FindingsError, match=r"writes to argument 1 \(`float\* y`\)") as error:
        kernels["axpy"].launch(y, frozen, 2, 64, global_size=64)
    assert error.value.rules == {"read-only"} and (frozen == 1).all() and (y == 3).all()


@pytest.mark.parametrize("step", [2, -1])
def test_a_view_that_a_pointer_cannot_stand_for_is_refused(kernels, step):
    x = np.zeros(128, np.float32)
    with pytest.raises(ValueError, match=r"argument 0 .* misread strides"):
        kernels["axpy"].launch(x[::step], x, 1, 64, global_size=64)
