// A failed xesim call throws, and so fails a test in any framework, or in none.

#include "encoder.hpp"

#include <xesim.hpp>

#include <iostream>
#include <numeric>

constexpr std::uint64_t address = 0x7f'1000'0000;
constexpr auto bmg = xesim::arch::bmg;

void expect(bool holds, const char *what) {
  if (!holds) throw std::logic_error(what);
}

void every_tile_is_legal() {
  for (int y = 0; y < 100; y += 8) {
    for (int x = 0; x < 100; x += 16) {
      const auto d = xesim::decode(tile<float>(address, 100, 100, 100, x, y), xesim::load_of<float>());
      xesim::check(d, bmg, address, 100 * 100 * sizeof(float));
    }
  }
}

void a_tile_is_loaded_and_stored() {
  std::vector<float> from(64 * 32), to(64 * 32);
  std::iota(from.begin(), from.end(), 0.f);
  const auto payload = tile<float>(address, 64, 32, 32, 16, 8);
  const auto registers = xesim::load(xesim::decode(payload, xesim::load_of<float>()), bmg, from, address);
  expect(registers.size() == 8 * 16 && registers[16] == from[9 * 32 + 16], "row 1 is wrong");
  xesim::store(xesim::decode(payload, xesim::store_of<float>()), bmg, to, address, registers);
  expect(to[15 * 32 + 31] == from[15 * 32 + 31] && to[16 * 32 + 31] == 0, "the store is wrong");
}

void dense_rows_of_18_floats_suit_only_pvc() {
  const auto d = xesim::decode(tile<float>(address, 64, 18, 18, 0, 0), xesim::load_of<float>());
  xesim::check(d, xesim::arch::pvc);
  expect(xesim::broken_rules(d, bmg) == std::vector<std::string_view>{"pitch-alignment"},
         "bmg should refuse the pitch");
  expect(xesim::warnings(d, xesim::arch::pvc) == xesim::broken_rules(d, bmg),
         "pvc should warn that the pitch is not portable");
}

void a_tile_round_trips_through_xetlas_dwords() {
  auto d = xesim::decode(tile<float>(address, 64, 32, 32, 16, 8), xesim::load_of<float>());
  xesim::check_portable(d, bmg);
  xesim::check_equal(xesim::decode(xesim::encode_xetla(d), d.message), d);
  d.base = 1024;
  expect(xesim::encode_xetla_local(d)[2] == 32 * sizeof(float), "the local width has no minus-one");
}

int main() try {
  every_tile_is_legal();
  a_tile_is_loaded_and_stored();
  dense_rows_of_18_floats_suit_only_pvc();
  a_tile_round_trips_through_xetlas_dwords();
} catch (const std::exception &failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
