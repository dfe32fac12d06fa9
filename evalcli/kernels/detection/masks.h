// The inner loops of masks.py. Part of detection.cpp.

// Reads the runs of one mask from COCO's compressed counts.
struct Runs {
  const uint8_t *at, *end;
  int64_t before = 0, last = 0, read = 0, stop = 0;  // `stop` is the pixel after the last run

  Runs(const In<uint8_t, -1> &text, const In<int64_t, -1> &offsets, size_t row) {
    require(row < offsets.size() - 1);
    at = text.data() + offsets.data()[row], end = text.data() + offsets.data()[row + 1];
  }

  // False at the end, and where the text is broken: then `stop` is -1.
  bool next() {
    if (at == end) return false;
    unsigned shift = 5, digit = *at++ - 48;
    int64_t run = digit & 31;
    while (__builtin_expect(digit > 31, 0)) {  // most runs take one character
      if (digit > 63 || at == end || shift > 30) return stop = -1, false;
      digit = *at++ - 48, run |= int64_t(digit & 31) << shift, shift += 5;
    }
    run += (read++ > 2 ? before : 0) - (int64_t(digit & 16) << (shift - 4));
    before = last, last = run, stop += run;
    return (run >= 0 && stop <= INT32_MAX) || (stop = -1, false);
  }

  bool next_filled() { return next() && next(); }
};

nb::tuple measure(In<uint8_t, -1> text, In<int64_t, -1> offsets, In<int64_t, -1, 2> shapes) {
  check_offsets(offsets, text.size());
  const size_t count = shapes.shape(0);
  std::vector<double> areas(count), boxes(4 * count);
  {
    nb::gil_scoped_release unlocked;
    for (size_t row = 0; row < count; ++row) {
      const uint32_t height = shapes.data()[2 * row], width = shapes.data()[2 * row + 1];
      uint32_t area = 0, left = ~0u, right = 0, top = ~0u, bottom = 0, column = 0;  // its first pixel
      Runs runs(text, offsets, row);
      while (height && runs.next_filled()) {
        if (!runs.last) continue;
        const uint32_t start = runs.stop - runs.last;
        column += start - column >= height ? height : 0;  // mostly the next, which spares a division
        if (__builtin_expect(start - column >= height, 0)) column = start - start % height;
        const uint32_t y = start - column, wraps = y + runs.last > height;
        area += runs.last, left = std::min(left, start), right = runs.stop - 1;
        top = std::min(top, wraps ? 0 : y), bottom = std::max<uint32_t>(bottom, wraps ? height : y + runs.last);
      }
      areas[row] = runs.stop > 0 && uint64_t(runs.stop) == uint64_t(height) * width ? area : -1.0;
      if (areas[row] <= 0) continue;
      double *box = &boxes[4 * row];
      box[0] = left / height, box[1] = top, box[2] = right / height + 1 - box[0], box[3] = bottom - top;
    }
  }
  return nb::make_tuple(to_array(std::move(areas)), to_array(std::move(boxes), {count, 4}));
}

auto shared_pixels(In<uint8_t, -1> text, In<int64_t, -1> offsets, In<int64_t, -1> rows, In<uint8_t, -1> other_text,
                   In<int64_t, -1> other_offsets, In<int64_t, -1> other_rows) {
  check_offsets(offsets, text.size()), check_offsets(other_offsets, other_text.size());
  require(rows.size() == other_rows.size());
  std::vector<int64_t> shared(rows.size());
  {
    nb::gil_scoped_release unlocked;
    for (size_t pair = 0; pair < shared.size(); ++pair) {
      Runs a(text, offsets, rows.data()[pair]), b(other_text, other_offsets, other_rows.data()[pair]);
      while (a.stop < b.stop ? a.next_filled() : b.next_filled())
        shared[pair] += std::max<int64_t>(std::min(a.stop, b.stop) - std::max(a.stop - a.last, b.stop - b.last), 0);
    }
  }
  return to_array(std::move(shared));
}
