// The loops of plain.py, which says what they accept.
#include <optional>

#include "../../arrays.h"
#include "../decimals.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

namespace {

size_t count_lines(const char *at, const char *end) {
  size_t count = 0;
  for (; end - at >= 240; at += 240) {  // a sum in one byte is the quickest that compilers make of this
    uint8_t some = 0;
    for (int i = 0; i < 240; ++i) some += at[i] == '\n';
    count += some;
  }
  return count + std::count(at, end, '\n');
}

struct Column {
  char kind, stop;  // the latter follows each of its cells
  Buffer<double> floats;
  Buffer<int64_t> integers;  // or the offsets of texts
  Buffer<uint8_t> text;
};

// The text ends with a NUL, which no rule accepts, so the reader never passes it.
struct Reader {
  const char *end;
  char delimiter, quote;

  // The next control character, quote or `stop`.
  [[gnu::always_inline]] const char *after_text(const char *at, char stop) const {
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
      typedef uint8_t Bytes __attribute__((vector_size(16)));
      Bytes own;
      std::memcpy(&own, at, 16);
      const auto stops = (own < ' ') | (own == uint8_t(stop)) | (own == uint8_t(quote));
      if (int found = _mm_movemask_epi8(__m128i(stops))) return at + __builtin_ctz(found);
    }
#endif
    while (uint8_t(*at) >= ' ' && *at != stop && *at != quote) ++at;
    return at;
  }

  // The end of the cell, or null.
  [[gnu::always_inline]] const char *cell(const char *at, Column &column, size_t row) const {
    if (column.kind == 'i') return whole_number(at, column.integers[row]);
    if (column.kind == 'f') {
      const char *after = read_number(at, end, column.floats[row]);
      if (after && *at == '-' && !column.floats[row]) column.floats[row] = -0.0;
      return after;
    }
    const bool enclosed = quote && *at == quote;
    const char *after = after_text(at += enclosed, enclosed ? quote : delimiter);
    if (enclosed && *after != quote) return nullptr;
    if (column.kind == '-') return after + enclosed;
    if (at == after || *at == ' ' || after[-1] == ' ') return nullptr;
    const size_t used = column.integers[row], length = after - at;
    if (column.text.size() < used + length + 16) column.text.resize(2 * (used + length) + 16);
    if (length <= 16 && end - at >= 16) std::memcpy(&column.text[used], at, 16);  // which needs no call
    else std::memcpy(&column.text[used], at, length);
    column.integers[row + 1] = used + length;
    return after + enclosed;
  }
};

nb::object cells(nb::bytes data, std::optional<In<int64_t, -1>> starts, std::string kinds, char delimiter, bool quoted) {
  require(!kinds.empty() && kinds.find_first_not_of("ift-") == kinds.npos && delimiter);
  const char *first = data.c_str(), *at = first;
  const Reader reader{first + data.size(), delimiter, quoted ? '"' : '\0'};
  std::vector<Column> columns;
  size_t rows = 0;
  const bool plain = [&] {
    nb::gil_scoped_release unlocked;
    rows = starts ? starts->size() : count_lines(first, reader.end);
    if (rows * kinds.size() > data.size()) return false;  // before any room is made for them
    for (char kind : kinds) {
      Column &column = columns.emplace_back(Column{kind, delimiter});
      if (kind == 'f') column.floats.resize(rows);
      if (kind == 'i' || kind == 't') column.integers.resize(rows + (kind == 't'));
      if (kind == 't') column.text.resize(data.size() / kinds.size()), column.integers[0] = 0;
    }
    columns.back().stop = '\n';
    for (size_t row = 0; row < rows; ++row) {
      if (starts) require(size_t(starts->data()[row]) < data.size()), at = first + starts->data()[row];
      for (Column &column : columns) {
        if (!(at = reader.cell(at, column, row))) return false;
        if (*at != column.stop && (column.stop != '\n' || *at != '\r' || *++at != '\n')) return false;
        ++at;
      }
    }
    return starts || at == reader.end;
  }();
  if (!plain) return nb::none();
  nb::list found;
  for (Column &own : columns) {
    if (own.kind == 't') own.text.resize(own.integers.back());
    if (own.kind == 't') found.append(nb::make_tuple(to_array(std::move(own.text)), to_array(std::move(own.integers))));
    else if (own.kind == 'i') found.append(to_array(std::move(own.integers)));
    else if (own.kind == 'f') found.append(to_array(std::move(own.floats)));
    else found.append(nb::none());
  }
  return nb::make_tuple(rows, found);
}

// The starts, ends and numbers of the lines that are not empty, and the numbers of those that are.
nb::tuple filled_lines(nb::bytes data, int64_t number) {
  const char *first = data.c_str(), *end = first + data.size();
  Buffer<int64_t> starts, ends, numbers, empty;
  {
    nb::gil_scoped_release unlocked;
    const size_t most = count_lines(first, end);
    for (auto *own : {&starts, &ends, &numbers, &empty}) own->resize(most);
    size_t filled = 0, blank = 0;
    int64_t start = 0;
    auto add = [&](int64_t stop) {  // to both kinds, so that there is no branch to mispredict
      starts[filled] = start, ends[filled] = stop, numbers[filled] = empty[blank] = number++;
      filled += stop > start, blank += stop == start, start = stop + 1;
    };
    const char *at = first;
#ifdef __SSE2__
    for (; end - at >= 64; at += 64) {
      uint64_t found = 0;
      for (int i = 0; i < 64; i += 16)
        found |= uint64_t(_mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)(at + i)), _mm_set1_epi8('\n')))) << i;
      for (; found; found &= found - 1) add(at - first + __builtin_ctzll(found));
    }
#endif
    for (; at < end; ++at)
      if (*at == '\n') add(at - first);
    for (auto *own : {&starts, &ends, &numbers}) own->resize(filled);
    empty.resize(blank);
  }
  return nb::make_tuple(to_array(std::move(starts)), to_array(std::move(ends)), to_array(std::move(numbers)),
                        to_array(std::move(empty)));
}

}  // namespace

NB_MODULE(_plain, module) {
  module.def("filled_lines", filled_lines);
  module.def("cells", cells, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
}
