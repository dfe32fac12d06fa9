// Numbers as JSON writes them, rounded as from_chars rounds them, but faster. The text must end with a NUL.
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#if defined(__SIZEOF_INT128__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
struct Ten {
  uint64_t power = 1, inverse = 0;  // the latter is 2^(63 + bits) / power, rounded down
  int bits = 0;
};
constexpr auto TENS = [] {
  std::array<Ten, 20> tens{};
  for (size_t i = 1; i < tens.size(); ++i) {
    const uint64_t power = 10 * tens[i - 1].power;
    const int bits = 64 - __builtin_clzll(power);
    tens[i] = {power, uint64_t((__uint128_t(1) << (63 + bits)) / power), bits};
  }
  return tens;
}();

// Appends up to eight digits to `value`, and gives their number.
inline int eight_digits(const char *at, uint64_t &value) {
  constexpr uint64_t ONES = 0x0101010101010101;
  uint64_t word;
  std::memcpy(&word, at, 8);
  word ^= '0' * ONES;
  const uint64_t others = (word | (word + (127 - 9) * ONES)) & 128 * ONES;
  const int count = others ? __builtin_ctzll(others) / 8 : 8;
  if (others) word = word << 8 << (56 - 8 * count);  // what follows the digits becomes leading zeros
  word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF;
  word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF;
  value = value * TENS[count].power + uint32_t(word * 10000 + (word >> 32));
  return count;
}

// Appends up to `most` digits to `value`, and gives their number.
inline int few_digits(const char *at, int most, uint64_t &value) {
  int count = 0;
  for (; count < most && unsigned(at[count] - '0') < 10; ++count) value = 10 * value + (at[count] - '0');
  return count;
}

// The end of a usual number such as 12.34, or null. There must be 32 bytes to read.
[[gnu::always_inline]] inline const char *decimal(const char *start, double &value) {
  uint64_t size = 0;
  const int whole = few_digits(start, 8, size);
  if (!whole || whole == 8 || (*start == '0' && whole > 1)) return nullptr;
  const char *at = start + whole;
  if (*at != '.') return value = int64_t(size), (*at | 32) == 'e' ? nullptr : at;
  int places = few_digits(++at, 4, size);
  if (places == 4) places += eight_digits(at + 4, size);
  if (places == 12) places += eight_digits(at + 12, size);
  if (!places || places + (*start == '0' ? 0 : whole) > 19 || (at[places] | 32) == 'e') return nullptr;
  if (places < 4)  // both terms are exact, so the quotient is rounded once
    return value = double(int64_t(size)) / double(int64_t(TENS[places].power)), at + places;
  if (!size) return nullptr;
  // Scaled to 62 bits, the quotient lies within 2 of this one. If both ends round alike, so does it.
  const int shift = __builtin_clzll(size);
  const int64_t least = __uint128_t(size << shift) * TENS[places].inverse >> 66;
  const uint64_t exponent = uint64_t(1023 + 3 - TENS[places].bits - shift) << 52;
  std::memcpy(&value, &exponent, 8);
  value *= least;
  return double(least) == double(least + 2) ? at + places : nullptr;
}
#else
inline const char *decimal(const char *, double &) { return nullptr; }
#endif

inline const char *after_digits(const char *at) {
  const char *start = at;
  while (unsigned(*at - '0') < 10) ++at;
  return at == start ? nullptr : at;
}

// The end of an integer of up to 18 digits, or null.
inline const char *whole_number(const char *at, int64_t &value) {
  const bool negative = *at == '-';
  const char *start = at += negative;
  uint64_t size = 0;
  for (; unsigned(*at - '0') < 10; ++at) size = 10 * size + (*at - '0');
  if (at == start || at - start > 18 || (*start == '0' && at - start > 1)) return nullptr;
  value = negative ? -int64_t(size) : int64_t(size);
  return at;
}

[[gnu::noinline]] inline const char *unusual_number(const char *start, double &value) {
  int64_t whole;
  const char *at = whole_number(start, whole);
  if (!at) return nullptr;
  if (*at != '.' && (*at | 32) != 'e') return value = whole, at;
  if (*at == '.' && !(at = after_digits(at + 1))) return nullptr;
  if ((*at | 32) == 'e' && !(at = after_digits(at + 1 + (at[1] == '+' || at[1] == '-')))) return nullptr;
#ifdef __cpp_lib_to_chars
  return std::from_chars(start, at, value).ec == std::errc() ? at : nullptr;
#else
  char *stop;  // short of `at` in a locale with a decimal comma
  value = std::strtod(start, &stop);
  return stop == at && std::isfinite(value) ? at : nullptr;
#endif
}

// The end of any number, or null. -0 is an integer, and so has no sign.
[[gnu::always_inline]] inline const char *read_number(const char *at, const char *end, double &value) {
  const bool negative = *at == '-';
  const char *after = end - at > 32 ? decimal(at + negative, value) : nullptr;
  if (!after || (negative && !value)) return unusual_number(at, value);
  return value = negative ? -value : value, after;
}
