from pathlib import Path

import pytest
import xesim


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[3]


@pytest.fixture(scope="session")
def kernels(root):
    return xesim.Module.load(root / "tests/run/kernels/bin/launch.bmg.zebin")


@pytest.fixture(scope="session")
def tile(root):
    return xesim.Module.load(root / "tests/run/kernels/bin/tile.bmg.zebin")["tile"]
