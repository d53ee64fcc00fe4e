"""Times descriptor checks from Python, for each descriptor. Needs the xesim package installed."""

import timeit
from collections.abc import Callable

import numpy as np
import xesim

COUNT = 100_000


def measure(name: str, work: Callable[[], object], count: int = COUNT) -> None:
    print(f"{min(timeit.repeat(work, number=1, repeat=500)) / count * 1e9:8.1f} ns  {name}")


def main() -> None:
    matrix = np.ones((64, 160), np.uint16)[:, :128]
    one = xesim.Descriptor.of(matrix, block_width=16, block_height=32)
    x, y = np.arange(COUNT) % 8 * 16, np.arange(COUNT) % 33
    legal, illegal = one.vary(x=x, y=y), one.vary(x=x, y=y, pitch_bytes=264)
    payloads, few = xesim.encode(legal), legal[:1000]

    def decode_and_check() -> None:
        xesim.check(xesim.decode_batch(payloads, elem_bytes=2), "bmg")

    measure("Python batch check", lambda: xesim.check(legal, "bmg"))
    measure("Python batch check, with the allocation", lambda: xesim.check(legal, "bmg", matrix))
    measure("Python batch verdicts, illegal pitch", lambda: xesim.faults(illegal, "bmg"))
    measure("Python batch decode and check", decode_and_check)
    measure("Python batch load, 32 rows of 16 d16", lambda: xesim.load(few, "bmg", matrix), 1000)
    measure("Python check of a lone descriptor", lambda: xesim.check(one, "bmg"), 1)


if __name__ == "__main__":
    main()
