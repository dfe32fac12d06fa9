// Counts each image's pairs of label and prediction, a run of equal pixels at a time.
#ifndef VECTOR_BYTES
#define KERNEL_MODULE _confusion
#define KERNEL_FILE "confusion.cpp"
#include "module.h"
#else

using Cell = std::array<int64_t, 4>;  // image, label, prediction, count

// One image's counts: pairs of bytes in a matrix, and all other pairs in a hash table.
class Counts {
  static constexpr int PITCH = 256 + 8;  // rows a power of two apart would share cache sets
  struct Entry { uint64_t label, prediction, count; };

  std::vector<int64_t> matrix = std::vector<int64_t>(256 * PITCH);
  uint64_t cells_used[1024] = {}, words_used[16] = {};  // bitmaps, so a tiny image costs little to read out
  std::vector<Entry> table = std::vector<Entry>(64);
  std::vector<size_t> entries_used;

  __attribute__((noinline)) void add_wide(uint64_t label, uint64_t prediction, uint64_t count) {
    constexpr uint64_t GOLDEN = 0x9e3779b97f4a7c15;
    uint64_t hash = label * GOLDEN;
    size_t at = ((hash ^ hash >> 32) + prediction) * GOLDEN >> (64 - lowest(table.size()));
    while (table[at].count && (table[at].label != label || table[at].prediction != prediction))
      at = (at + 1) & (table.size() - 1);
    if (!table[at].count) entries_used.push_back(at);
    table[at] = {label, prediction, table[at].count + count};
    if (2 * entries_used.size() <= table.size()) return;
    std::vector<Entry> old(2 * table.size());
    old.swap(table);
    entries_used.clear();
    for (const Entry& entry : old)
      if (entry.count) add_wide(entry.label, entry.prediction, entry.count);
  }

 public:
  INLINE void add(uint64_t label, uint64_t prediction, uint32_t count) {
    if ((label | prediction) > 255) return add_wide(label, prediction, count);
    int64_t& cell = matrix[label * PITCH + prediction];
    if (__builtin_expect(!cell, 0)) {
      uint64_t word = label * 4 + prediction / 64;
      cells_used[word] |= 1ull << prediction % 64;
      words_used[word / 64] |= 1ull << word % 64;
    }
    cell += count;
  }

  // Move the counts to `cells`, with the values still unsigned.
  void drain(int64_t image, std::vector<Cell>& cells) {
    for (int group = 0; group < 16; group++)
      for (uint64_t& words = words_used[group]; words; words &= words - 1) {
        int word = group * 64 + lowest(words);
        for (uint64_t& used = cells_used[word]; used; used &= used - 1) {
          int label = word / 4, prediction = word % 4 * 64 + lowest(used);
          cells.push_back({image, label, prediction, std::exchange(matrix[label * PITCH + prediction], 0)});
        }
      }
    for (size_t at : entries_used) {
      Entry entry = std::exchange(table[at], {});
      cells.push_back({image, int64_t(entry.label), int64_t(entry.prediction), int64_t(entry.count)});
    }
    entries_used.clear();
  }
};

// A bit for each of 64 pixels that differs from the next.
template <class T> INLINE uint64_t changes(const T* pixels) {
  UNROLL for (size_t line = 0; line < sizeof(T); line++) prefetch(pixels, 2048 + 64 * line);
  uint64_t found = 0;
  UNROLL for (int i = 0; i < 64; i += lanes<T>)
    found |= bits(load<Vec<T>>(pixels + i) == load<Vec<T>>(pixels + i + 1)) << i;
  return ~found;
}

// Apart, so that the vector code around it does not take its registers.
template <class Label, class Prediction>
__attribute__((noinline)) void count_pixels(const Label* labels, const Prediction* predictions, size_t size, Counts& counts) {
  PRAGMA(GCC unroll 4) for (size_t i = 0; i < size; i++) counts.add(labels[i], predictions[i], 1);
}

template <class Label, class Prediction>
void count_image(const void* label_data, const void* prediction_data, size_t pixels, Counts& counts) {
  constexpr size_t WORDS = 32;  // of 64 pixels, at a time
  auto labels = (const Label*)label_data;
  auto predictions = (const Prediction*)prediction_data;
  while (pixels > 64) {
    const size_t words = std::min(WORDS, (pixels - 1) / 64), size = 64 * words;
    uint64_t changed[WORDS];
    size_t runs = 0;
    for (size_t w = 0; w < words; w++) {
      changed[w] = changes(labels + 64 * w) | changes(predictions + 64 * w);
      runs += __builtin_popcountll(changed[w]);
    }
    if (runs > size / 2) {  // noise
      count_pixels(labels, predictions, size, counts);
    } else {
      uint16_t ends[64 * WORDS], *end = ends;
      for (size_t w = 0; w < words; w++) end = list_bits(changed[w], 64 * w, end);
      if (!(changed[words - 1] >> 63)) *end++ = size - 1;
      int previous = -1;
      for (const uint16_t* at = ends; at < end; previous = *at++)
        counts.add(labels[*at], predictions[*at], *at - previous);
    }
    labels += size, predictions += size, pixels -= size;
  }
  count_pixels(labels, predictions, pixels, counts);
}

template <class Label> auto counter_for(size_t prediction_size) {
  return prediction_size == 1   ? count_image<Label, uint8_t>
         : prediction_size == 2 ? count_image<Label, uint16_t>
         : prediction_size == 4 ? count_image<Label, uint32_t>
                                : count_image<Label, uint64_t>;
}

// The bit that makes a value negative, or 0 for an unsigned type.
uint64_t sign_bit(const AnyDense<2>& masks) {
  size_t size = masks.itemsize();
  require(size == 1 || size == 2 || size == 4 || size == 8, "the masks are not integers");
  return uint64_t(masks.dtype().code == uint8_t(nb::dlpack::dtype_code::Int)) << (8 * size - 1);
}

nb::bytes run(AnyDense<2> labels, AnyDense<2> predictions) {
  const size_t images = labels.shape(0), pixels = labels.shape(1), size = labels.itemsize();
  require(predictions.shape(0) == images && predictions.shape(1) == pixels, "the masks differ in shape");
  const uint64_t signs[] = {0, sign_bit(labels), sign_bit(predictions)};
  const auto count = (size == 1   ? counter_for<uint8_t>
                      : size == 2 ? counter_for<uint16_t>
                      : size == 4 ? counter_for<uint32_t>
                                  : counter_for<uint64_t>)(predictions.itemsize());
  std::vector<Cell> cells;
  {
    nb::gil_scoped_release unlocked;
    Counts counts;
    for (size_t image = 0; image < images; image++) {
      count((const char*)labels.data() + image * pixels * size,
            (const char*)predictions.data() + image * pixels * predictions.itemsize(), pixels, counts);
      const size_t known = cells.size();
      counts.drain(image, cells);
      const auto first = cells.begin() + known;
      for (auto cell = first; cell != cells.end(); ++cell)
        for (int side : {1, 2}) (*cell)[side] = ((*cell)[side] ^ signs[side]) - signs[side];
      if (!std::is_sorted(first, cells.end())) std::sort(first, cells.end());
    }
  }
  return nb::bytes(cells.data(), cells.size() * sizeof(Cell));
}

#endif
