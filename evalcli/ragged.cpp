// The inner loops of ragged.py.
#include <cstring>

#include "arrays.h"

namespace {

// Rows of values that take `width` bytes each, from `starts` to their `offsets`.
auto gather(In<uint8_t, -1> values, In<int64_t, -1> starts, In<int64_t, -1> offsets, size_t width) {
  constexpr size_t STEP = 16;  // copying this much costs less than asking how much
  check_offsets(offsets, SIZE_MAX);
  require(width && !offsets.data()[0] && offsets.size() == starts.size() + 1);
  const size_t count = values.size() / width, total = offsets.data()[starts.size()] * width;
  Buffer<uint8_t> gathered;
  {
    nb::gil_scoped_release unlocked;
    gathered.resize(total + STEP);
    for (size_t row = 0; row < starts.size(); ++row) {
      const size_t start = starts.data()[row], length = offsets.data()[row + 1] - offsets.data()[row];
      require(start <= count && length <= count - start);
      uint8_t *to = gathered.data() + offsets.data()[row] * width;
      const uint8_t *from = values.data() + start * width;
      if (length * width <= STEP && start * width + STEP <= values.size()) std::memcpy(to, from, STEP);
      else std::copy_n(from, length * width, to);
    }
  }
  return to_array(std::move(gathered), {total});
}

// Each text's code, and the first row of each code.
nb::tuple factorize(In<uint8_t, -1> text, In<int64_t, -1> offsets) {
  struct Slot { uint64_t key; uint32_t length; int32_t code = -1; };
  constexpr uint64_t ODD = 0x9E3779B97F4A7C15;
  check_offsets(offsets, text.size());
  require(offsets.size() <= INT32_MAX);
  const uint8_t *first = text.data(), *end = first + text.size();
  const int64_t *bounds = offsets.data();
  Buffer<int32_t> codes(offsets.size() - 1);
  std::vector<int64_t> rows;
  {
    nb::gil_scoped_release unlocked;
    static constexpr uint8_t ONES[16] = {255, 255, 255, 255, 255, 255, 255, 255};
    auto word = [&](const uint8_t *at, size_t size) {  // of up to eight bytes
      uint64_t bits = 0, mask;
      if (end - at >= 8) std::memcpy(&bits, at, 8);
      else std::copy_n(at, size, reinterpret_cast<uint8_t *>(&bits));
      std::memcpy(&mask, ONES + 8 - size, 8);
      return bits & mask;
    };
    int shift = 64 - 8;
    std::vector<Slot> slots(1 << 8);
    auto home = [&](uint64_t key) { return (key ^ key >> 32) * ODD >> shift; };
    for (size_t row = 0; row < codes.size(); ++row) {
      const uint8_t *at = first + bounds[row];
      const size_t length = bounds[row + 1] - bounds[row];
      uint64_t key = word(at, std::min<size_t>(length, 8));  // a short text is its own key
      for (size_t done = 8; done < length; done += 8)
        key = (key * ODD ^ key * ODD >> 29) + word(at + done, std::min<size_t>(length - done, 8));
      size_t place = home(key);
      for (; slots[place].code >= 0; place = (place + 1) & (slots.size() - 1)) {
        if (slots[place].key != key || slots[place].length != uint32_t(length)) continue;
        if (length <= 8) break;
        const int64_t *other = bounds + rows[slots[place].code];
        if (std::equal(at, at + length, first + other[0], first + other[1])) break;
      }
      if (slots[place].code < 0) slots[place] = {key, uint32_t(length), int32_t(rows.size())}, rows.push_back(row);
      codes[row] = slots[place].code;
      if (2 * rows.size() < slots.size()) continue;
      std::vector<Slot> old(4 * slots.size());
      old.swap(slots), shift -= 2;
      for (const Slot &slot : old) {
        if (slot.code < 0) continue;
        for (place = home(slot.key); slots[place].code >= 0;) place = (place + 1) & (slots.size() - 1);
        slots[place] = slot;
      }
    }
  }
  return nb::make_tuple(to_array(std::move(codes)), to_array(std::move(rows)));
}

}  // namespace

NB_MODULE(_ragged, module) {
  module.def("gather", gather);
  module.def("factorize", factorize);
}
