// Undo the row filters of an RGB or RGBA PNG whose colours are segment ids. Few colours become a byte a
// pixel and a palette, so that an image stays in the cache. Only the pixels at a segment's edge are computed.
#include <cstdlib>
#include <cstring>

#include "../../arrays.h"

// A colour is R + 256 G + 65536 B. Black has the code 0.
struct Palette {
  using Code = uint8_t;
  uint32_t colours[256] = {};
  uint8_t slots[1024] = {};
  size_t size = 1;  // beyond 256, the codes are wrong

  uint32_t colour(Code code) const { return colours[code]; }
  Code code(uint32_t colour) {
    if (!colour) return 0;
    size_t at = colour * 0x9E3779B1u >> 22;
    while (slots[at] && colours[slots[at]] != colour) at = (at + 1) % 1024;
    if (!slots[at] && size++ < 256) colours[slots[at] = size - 1] = colour;
    return slots[at];
  }
};

struct Direct {
  using Code = uint32_t;
  size_t size = 0;

  uint32_t colour(Code code) const { return code; }
  Code code(uint32_t colour) const { return colour; }
};

static uint32_t predicted(int filter, uint32_t left, uint32_t up, uint32_t corner) {
  if (filter < 3) return filter == 0 ? 0 : filter == 1 ? left : up;
  if (filter == 3) return (left & up) + (((left ^ up) & 0xFEFEFE) >> 1);
  if (left == corner || up == corner) return left == corner ? up : left;
  uint32_t colour = 0;
  for (int shift : {0, 8, 16}) {
    int l = left >> shift & 255, u = up >> shift & 255, c = corner >> shift & 255;
    int from_left = std::abs(u - c), from_up = std::abs(l - c), from_corner = std::abs(l + u - 2 * c);
    colour |= (from_left <= std::min(from_up, from_corner) ? l : from_up <= from_corner ? u : c) << shift;
  }
  return colour;
}

// The first byte from `at` on that is not 0, or `end`.
static const uint8_t *past_zeros(const uint8_t *at, const uint8_t *end) {
  for (uint64_t words[4]; end - at >= 32; at += 32) {
    std::memcpy(words, at, 32);
    if (!(words[0] | words[1] | words[2] | words[3])) continue;
#if defined(__GNUC__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    size_t word = !words[0] * (1 + !words[1] * (1 + !words[2]));
    return at + 8 * word + __builtin_ctzll(words[word]) / 8;
#else
    break;
#endif
  }
  while (at < end && !*at) at++;
  return at;
}

template <int FILTER, size_t CHANNELS, class Codes, class Code = typename Codes::Code>
static void row(const uint8_t *in, const Code *up, Code *out, size_t width, Codes &codes) {
  if (FILTER == 2 || FILTER == 4) std::copy_n(up, width, out);
  for (size_t x = 0; x < width; x++) {
    // With nothing to add, Sub repeats the left pixel; Up keeps the one above, as Paeth does once left = corner.
    if (FILTER == 1 || FILTER == 2 || (FILTER == 4 && (!x || out[x - 1] == up[x - 1]))) {
      size_t next = (past_zeros(in + CHANNELS * x, in + CHANNELS * width) - in) / CHANNELS;
      if (FILTER == 1) std::fill(out + x, out + next, x ? out[x - 1] : Code(0));
      if ((x = next) == width) return;
    }
    const uint8_t *bytes = in + CHANNELS * x;
    uint32_t left = x ? codes.colour(out[x - 1]) : 0, corner = x ? codes.colour(up[x - 1]) : 0;
    uint32_t added = bytes[0] | bytes[1] << 8 | bytes[2] << 16;
    uint32_t base = predicted(FILTER, left, codes.colour(up[x]), corner);
    // Each channel wraps round by itself.
    uint32_t colour = ((added & 0x7F7F7F) + (base & 0x7F7F7F)) ^ ((added ^ base) & 0x808080);
    out[x] = x && colour == left ? out[x - 1] : codes.code(colour);
  }
}

template <class Code> using Pixels = nb::ndarray<Code, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

// False if a filter is unknown, or the colours are too many for the codes.
template <size_t N, class Codes, class Code = typename Codes::Code>
static bool image(In<uint8_t, -1, -1> rows, Pixels<Code> pixels, Codes &codes) {
  constexpr decltype(&row<0, N, Codes>) FILTERS[] = {row<0, N, Codes>, row<1, N, Codes>, row<2, N, Codes>,
                                                     row<3, N, Codes>, row<4, N, Codes>};
  size_t height = pixels.shape(0), width = pixels.shape(1);
  require(rows.shape(0) == height && rows.shape(1) == N * width + 1);
  nb::gil_scoped_release unlocked;
  std::vector<Code> blank(width);
  for (size_t y = 0; y < height; y++) {
    const uint8_t *in = rows.data() + y * (N * width + 1);
    Code *out = pixels.data() + y * width;
    if (*in > 4) return false;
    FILTERS[*in](in + 1, y ? out - width : blank.data(), out, width, codes);
    if (codes.size > 256) return false;
  }
  return true;
}

template <class Codes>
static bool unfilter(In<uint8_t, -1, -1> rows, Pixels<typename Codes::Code> pixels, Codes &codes) {
  return rows.shape(1) == 3 * pixels.shape(1) + 1 ? image<3>(rows, pixels, codes) : image<4>(rows, pixels, codes);
}

NB_MODULE(_segment_ids, m) {
  m.def("indexed", [](In<uint8_t, -1, -1> rows, Pixels<uint8_t> pixels) {
    Palette palette;
    size_t size = unfilter(rows, pixels, palette) ? palette.size : 0;
    return to_array(std::vector<int64_t>(palette.colours, palette.colours + size));
  });
  m.def("direct", [](In<uint8_t, -1, -1> rows, Pixels<uint32_t> pixels) {
    Direct direct;
    return unfilter(rows, pixels, direct);
  });
}
