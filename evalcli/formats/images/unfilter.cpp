// Undo the row filters of a PNG with one byte a pixel. Masks are mostly runs, which go 16 bytes at a time.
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

NB_MODULE(_unfilter, m) { m.def("unfilter", &unfilter, nb::call_guard<nb::gil_scoped_release>()); }
