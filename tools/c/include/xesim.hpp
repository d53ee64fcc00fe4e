// xesim for C++17: the functions of xesim.h, with values for results and exceptions for failures.
// GoogleTest, Catch2 and doctest all print an uncaught exception's text as the test's failure.

#ifndef XESIM_HPP
#define XESIM_HPP

#include <xesim.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <vector>

namespace xesim {

using descriptor = xesim_descriptor;
using message = xesim_message;

enum class arch : xesim_arch {
  pvc = XESIM_PVC,
  bmg = XESIM_BMG,
  lnl = XESIM_LNL,
  ptl = XESIM_PTL,
  cri = XESIM_CRI,
  nvl_p = XESIM_NVL_P,
};

// A descriptor is illegal, or is not the expected one. An unusable argument throws
// std::invalid_argument instead.
struct fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

namespace detail {

inline void require(xesim_status status) {
  if (status == XESIM_FAULTY) throw fault(xesim_last_error());
  if (status != XESIM_OK) throw std::invalid_argument(xesim_last_error());
}

template <class Range>
std::size_t bytes_in(const Range &range) {
  return std::size(range) * sizeof(*std::data(range));
}

// The elements of a contiguous range, as an allocation at `address`.
template <class Range>
xesim_memory memory(const Range &range, std::uint64_t address) {
  const void *bytes = std::data(range);
  return {address, bytes_in(range), const_cast<void *>(bytes)};
}

inline xesim_faults find_faults(const descriptor &d, arch chip) {
  xesim_faults faults{};
  const xesim_status status = xesim_check(&d, xesim_arch(chip), nullptr, &faults);
  if (status != XESIM_FAULTY) require(status);
  return faults;
}

inline std::vector<std::string_view> list_rule_names(std::uint64_t mask) {
  std::vector<std::string_view> names;
  for (std::uint32_t rule = 0; rule < 64; ++rule) {
    if (mask >> rule & 1) names.push_back(xesim_rule_name(rule));
  }
  return names;
}

}  // namespace detail

// Messages of elements of type T. transposed() and vnni() modify a load.
template <class T>
constexpr message load_of() {
  return {XESIM_LOAD, sizeof(T), 0, 0, 0, 0, 0, 0};
}

template <class T>
constexpr message store_of() {
  return {XESIM_STORE, sizeof(T), 0, 0, 0, 0, 0, 0};
}

template <class T>
constexpr message prefetch_of() {
  return {XESIM_PREFETCH, sizeof(T), 0, 0, 0, 0, 0, 0};
}

constexpr message transposed(message plain) {
  plain.transpose = 1;
  return plain;
}

constexpr message vnni(message plain) {
  plain.vnni = 1;
  return plain;
}

// The message that a `send` instruction's descriptors encode.
inline message decode_send(std::uint32_t desc, std::uint32_t exdesc = 0) {
  message decoded;
  detail::require(xesim_decode_send(desc, exdesc, &decoded));
  return decoded;
}

// Decodes an object that is 8 dwords, or XeTLA's 16: an array, a structure or a SIMD value.
template <class Dwords>
descriptor decode(const Dwords &payload, message what) {
  static_assert(sizeof payload == 32 || sizeof payload == 64, "a payload is 8 or 16 dwords");
  std::uint32_t dwords[8];
  std::memcpy(dwords, static_cast<const void *>(std::addressof(payload)), sizeof dwords);
  descriptor decoded;
  detail::require(xesim_decode(dwords, what, &decoded));
  return decoded;
}

inline std::array<std::uint32_t, 8> encode(const descriptor &d) {
  std::array<std::uint32_t, 8> dwords;
  detail::require(xesim_encode(&d, dwords.data()));
  return dwords;
}

// XeTLA's 16 dwords for global memory.
inline std::array<std::uint32_t, 16> encode_xetla(const descriptor &d) {
  std::array<std::uint32_t, 16> dwords;
  detail::require(xesim_encode_xetla(&d, dwords.data()));
  return dwords;
}

// XeTLA's 16 dwords for a 32-bit base in shared local memory.
inline std::array<std::uint32_t, 16> encode_xetla_local(const descriptor &d) {
  std::array<std::uint32_t, 16> dwords;
  detail::require(xesim_encode_xetla_local(&d, dwords.data()));
  return dwords;
}

// Throws unless the descriptor is legal on the chip.
inline void check(const descriptor &d, arch chip) {
  detail::require(xesim_check(&d, xesim_arch(chip), nullptr, nullptr));
}

// The same, and it must stay in the allocation of `size` bytes at `address`.
inline void check(const descriptor &d, arch chip, std::uint64_t address, std::size_t size) {
  const xesim_memory memory{address, size, nullptr};
  detail::require(xesim_check(&d, xesim_arch(chip), &memory, nullptr));
}

// Throws if the descriptor has an error or a warning on the chip.
inline void check_portable(const descriptor &d, arch chip) {
  detail::require(xesim_check_portable(&d, xesim_arch(chip)));
}

// Throws unless the descriptors are equal, naming each field that differs.
inline void check_equal(const descriptor &actual, const descriptor &expected) {
  detail::require(xesim_compare(&actual, &expected));
}

// The names of the rules that make the descriptor illegal on the chip.
inline std::vector<std::string_view> broken_rules(const descriptor &d, arch chip) {
  return detail::list_rule_names(detail::find_faults(d, chip).errors);
}

// The names of the rules that the descriptor breaks only on other chips, or that are only advice.
inline std::vector<std::string_view> warnings(const descriptor &d, arch chip) {
  return detail::list_rule_names(detail::find_faults(d, chip).warnings);
}

// Checks a load from `memory`, whose first element is at `address`, and gives its register image.
template <class Range>
auto load(const descriptor &d, arch chip, const Range &memory, std::uint64_t address) {
  using T = std::decay_t<decltype(*std::data(memory))>;
  const xesim_memory from = detail::memory(memory, address);
  std::vector<T> registers(XESIM_MAX_REGISTER_BYTES / sizeof(T));
  detail::require(
      xesim_load(&d, xesim_arch(chip), &from, registers.data(), detail::bytes_in(registers)));
  registers.resize(xesim_register_bytes(&d, xesim_arch(chip)) / sizeof(T));
  return registers;
}

// Checks a store of `registers` to `memory`, whose first element is at `address`, and makes it.
template <class Range, class Registers>
void store(const descriptor &d, arch chip, Range &&memory, std::uint64_t address,
           const Registers &registers) {
  static_assert(!std::is_const_v<std::remove_pointer_t<decltype(std::data(memory))>>,
                "a store needs writable memory");
  const xesim_memory to = detail::memory(memory, address);
  detail::require(
      xesim_store(&d, xesim_arch(chip), &to, std::data(registers), detail::bytes_in(registers)));
}

}  // namespace xesim

#endif  // XESIM_HPP
