"""The code under test. It knows nothing of xesim."""


def tile(address: int, rows: int, columns: int, stride: int, x: int, y: int) -> list[int]:
    """The payload for a tile of 8 rows and 16 columns in a row-major matrix of 16-bit elements."""
    surface = [2 * columns - 1, rows - 1, 2 * stride - 1]
    return [address & 0xFFFF_FFFF, address >> 32, *surface, x, y, 7 << 8 | 15]
