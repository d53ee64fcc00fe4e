import numpy as np
import pytest
import xesim


@pytest.fixture(scope="module")
def launch_copy(root):
    kernel = xesim.Module.load(root / "tests/checks/kernels/bin/faults.bmg.zebin")[
        "load_past_the_end"
    ]
    return lambda source, out: kernel.launch(
        source, out, None, None, 0, global_size=64, local_size=64, check="all"
    )


def test_an_unwritten_array_may_be_written_and_then_read(launch_copy):
    first, second = xesim.uninit((2, 32), np.int32), xesim.uninit(64, np.int32)
    launch_copy(np.arange(64, dtype=np.int32), first)
    launch_copy(first, second)
    assert np.array_equal(second, np.arange(64))


def test_a_use_of_an_unwritten_array_is_reported(launch_copy):
    with pytest.raises(xesim.FindingsError, match="unwritten part of argument 0"):
        launch_copy(xesim.uninit(64, np.int32), np.zeros(64, np.int32))


def test_an_output_that_stays_partly_unwritten_is_reported(launch_copy):
    with pytest.raises(xesim.FindingsError, match="4 of the 260 bytes"):
        launch_copy(np.zeros(64, np.int32), xesim.uninit(65, np.int32))
