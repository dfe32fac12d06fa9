// Undo the row filters of a PNG with 8-bit channels. Masks are mostly runs, which go 16 pixels at a time.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace nb = nanobind;
using Input = nb::ndarray<const uint8_t, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using Output = nb::ndarray<uint8_t, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using Ids = nb::ndarray<uint32_t, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

constexpr size_t RUN = 16;

static bool zeros(const uint8_t *bytes) {
  uint64_t words[2];
  std::memcpy(words, bytes, RUN);
  return !(words[0] | words[1]);
}

static int paeth(int left, int up, int corner) {
  int a = std::abs(up - corner), b = std::abs(left - corner), c = std::abs(left + up - 2 * corner);
  return a <= b && a <= c ? left : b <= c ? up : corner;
}

template <int FILTER>
static void from_left(const uint8_t *in, const uint8_t *up, uint8_t *out, size_t width) {
  uint8_t left = 0, corner = 0;
  for (size_t x = 0; x < width;) {
    // With nothing to add, Sub repeats the left pixel, and Paeth copies the row above once left = corner.
    if (x + RUN <= width && (FILTER == 1 || (FILTER == 4 && left == corner)) && zeros(in + x)) {
      FILTER == 1 ? std::memset(out + x, left, RUN) : std::memcpy(out + x, up + x, RUN);
      x += RUN;
      left = corner = out[x - 1];
      continue;
    }
    for (size_t stop = std::min(x + RUN, width); x < stop; corner = up[x++])
      out[x] = left = in[x] + (FILTER == 1 ? left : FILTER == 3 ? (left + up[x]) / 2 : paeth(left, up[x], corner));
  }
}

static bool unfilter(Input rows, Output pixels) {
  size_t height = pixels.shape(0), width = pixels.shape(1);
  if (rows.shape(0) != height || rows.shape(1) != width + 1) return false;
  std::vector<uint8_t> blank(width);
  for (size_t y = 0; y < height; y++) {
    const uint8_t *in = rows.data() + y * (width + 1) + 1;
    uint8_t *out = pixels.data() + y * width;
    const uint8_t *up = y ? out - width : blank.data();
    switch (in[-1]) {
      case 0: std::memcpy(out, in, width); break;
      case 1: from_left<1>(in, up, out, width); break;
      case 2: for (size_t x = 0; x < width; x++) out[x] = in[x] + up[x]; break;
      case 3: from_left<3>(in, up, out, width); break;
      case 4: from_left<4>(in, up, out, width); break;
      default: return false;
    }
  }
  return true;
}

// A colour is one word, red in its low byte. The sums below carry nothing from one channel to the next.
template <int FILTER> static uint32_t predicted(uint32_t left, uint32_t up, uint32_t corner) {
  if (FILTER < 3) return FILTER == 0 ? 0 : FILTER == 1 ? left : up;
  if (FILTER == 3) return (left & up) + (((left ^ up) & 0xFEFEFE) >> 1);
  if (left == corner || up == corner) return left == corner ? up : left;
  uint32_t colour = 0;
  for (int at : {0, 8, 16}) colour |= paeth(left >> at & 255, up >> at & 255, corner >> at & 255) << at;
  return colour;
}

template <int FILTER, size_t CHANNELS>
static void colour_row(const uint8_t *in, const uint32_t *up, uint32_t *out, size_t width) {
  uint32_t left = 0, corner = 0;
  for (size_t x = 0; x < width;) {
    bool run = x + RUN <= width && FILTER != 3 && (FILTER != 4 || left == corner);
    for (size_t part = 0; part < CHANNELS; part++) run = run && zeros(in + CHANNELS * x + RUN * part);
    if (run) {
      FILTER < 2 ? std::fill_n(out + x, RUN, FILTER ? left : 0) : std::copy_n(up + x, RUN, out + x);
      x += RUN;
      left = corner = out[x - 1];
      continue;
    }
    for (size_t stop = std::min(x + RUN, width); x < stop; corner = up[x++]) {
      const uint8_t *bytes = in + CHANNELS * x;
      uint32_t added = bytes[0] | bytes[1] << 8 | bytes[2] << 16, base = predicted<FILTER>(left, up[x], corner);
      out[x] = left = ((added & 0x7F7F7F) + (base & 0x7F7F7F)) ^ ((added ^ base) & 0x808080);
    }
  }
}

template <size_t N> static bool colour_rows(Input rows, Ids ids) {
  constexpr decltype(&colour_row<0, N>) FILTERS[] = {colour_row<0, N>, colour_row<1, N>, colour_row<2, N>,
                                                     colour_row<3, N>, colour_row<4, N>};
  size_t height = ids.shape(0), width = ids.shape(1);
  if (rows.shape(0) != height || rows.shape(1) != N * width + 1) return false;
  std::vector<uint32_t> blank(width);
  for (size_t y = 0; y < height; y++) {
    const uint8_t *in = rows.data() + y * (N * width + 1);
    uint32_t *out = ids.data() + y * width;
    if (*in > 4) return false;
    FILTERS[*in](in + 1, y ? out - width : blank.data(), out, width);
  }
  return true;
}

// RGB or RGBA, by the length of the rows, as R + 256 G + 65536 B.
static bool unfilter_ids(Input rows, Ids ids) {
  return rows.shape(1) == 3 * ids.shape(1) + 1 ? colour_rows<3>(rows, ids) : colour_rows<4>(rows, ids);
}

NB_MODULE(_unfilter, m) {
  m.def("unfilter", &unfilter, nb::call_guard<nb::gil_scoped_release>());
  m.def("unfilter_ids", &unfilter_ids, nb::call_guard<nb::gil_scoped_release>());
}
