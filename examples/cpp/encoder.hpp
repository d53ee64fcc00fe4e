// The code under test. It knows nothing of xesim.

#pragma once

#include <array>
#include <cstdint>

// XeTLA's 16 dwords for a tile of 8 rows and 16 columns in a row-major matrix of T.
template <class T>
std::array<std::uint32_t, 16> tile(std::uint64_t address, unsigned rows, unsigned columns,
                                   unsigned stride, int x, int y) {
  const unsigned size = sizeof(T);
  return {std::uint32_t(address), std::uint32_t(address >> 32),
          size * columns - 1,     rows - 1,
          size * stride - 1,      std::uint32_t(x),
          std::uint32_t(y),       7 << 8 | 15};
}
