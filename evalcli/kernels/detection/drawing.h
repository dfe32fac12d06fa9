// The inner loops of drawing.py. Part of detection.cpp.

struct Compressed {
  std::vector<uint8_t> text;
  std::vector<int64_t> offsets{0};

  void add(const int64_t *runs, size_t count) {
    spare.resize(std::max(spare.size(), 13 * count));
    uint8_t *at = spare.data();
    for (size_t i = 0; i < count; ++i) {
      require(uint64_t(runs[i]) <= INT32_MAX);
      int64_t number = runs[i] - (i > 2 ? runs[i - 2] : 0);
      for (; number < -16 || number > 15; number >>= 5) *at++ = 48 + 32 + (number & 31);
      *at++ = 48 + (number & 31);
    }
    text.insert(text.end(), spare.data(), at);
    offsets.push_back(text.size());
  }

  nb::tuple arrays() { return nb::make_tuple(to_array(std::move(text)), to_array(std::move(offsets))); }

 private:
  std::vector<uint8_t> spare;
};

nb::tuple compress(In<int64_t, -1> runs, In<int64_t, -1> offsets) {
  check_offsets(offsets, runs.size());
  Compressed masks;
  {
    nb::gil_scoped_release unlocked;
    for (const int64_t *at = offsets.data(); at + 1 < offsets.data() + offsets.size(); ++at)
      masks.add(runs.data() + at[0], at[1] - at[0]);
  }
  return masks.arrays();
}

// Where the columns of one polygon turn on and off.
struct Outline {
  static constexpr int64_t FINE = 5, CENTRE = 2, FAR = 1 << 20;
  struct Corner { int64_t x, y; };
  std::vector<Corner> corners;
  std::vector<size_t> ends;  // of each column's crossings in `places`
  std::vector<int64_t> places;

  void trace(const double *numbers, size_t count, int64_t height, int64_t width) {
    auto pixel = [](int64_t fine, int64_t most) { return std::clamp<int64_t>((fine + CENTRE) / FINE, 0, most); };
    int64_t left = width, right = 0;
    corners.clear();
    for (const double *at = numbers; at < numbers + 2 * count; at += 2) {
      require(std::abs(at[0]) < FAR && std::abs(at[1]) < FAR);
      corners.push_back({int64_t(at[0] * FINE + 0.5), int64_t(at[1] * FINE + 0.5)});
      left = std::min(left, pixel(corners.back().x, width)), right = std::max(right, pixel(corners.back().x, width));
    }
    corners.push_back(corners[0]);
    auto each_side = [&](auto visit) {
      for (size_t i = 0; i < count; ++i) {
        const int64_t one = pixel(corners[i].x, width), other = pixel(corners[i + 1].x, width);
        if (one != other) visit(corners[i], corners[i + 1], std::min(one, other), std::max(one, other));
      }
    };
    // Two running sums turn the sides' first and last columns into the place where each column's crossings go.
    ends.assign(right - left + 2, 0);
    each_side([&](Corner, Corner, int64_t first, int64_t stop) { ++ends[first - left + 1], --ends[stop - left + 1]; });
    for (int pass : {0, 1}) (void)pass, std::partial_sum(ends.begin(), ends.end(), ends.begin());
    places.resize(ends.back());
    each_side([&](Corner from, Corner to, int64_t first, int64_t stop) {
      const bool steep = std::abs(to.y - from.y) > std::abs(to.x - from.x);
      if (steep ? from.y > to.y : from.x > to.x) std::swap(from, to);
      const double dx = to.x - from.x, dy = to.y - from.y, slope = steep ? dx / dy : dy / dx, inverse = 1 / slope;
      for (int64_t column = first; column < stop; ++column) {
        const int64_t centre = column * FINE + CENTRE;
        int64_t fine;
        if (steep) {
          auto is_past = [&](int64_t step) { return (from.x + slope * step + 0.5 >= centre + 1) == (slope > 0); };
          const int64_t near = (centre + 0.5 - from.x) * inverse;
          fine = from.y + near - is_past(near) + !is_past(near + 1);
        } else {
          fine = from.y + slope * (centre - from.x + (slope < 0)) + 0.5;
        }
        places[ends[column - left]++] = column * height + pixel(fine, height);
      }
    });
    for (size_t column = 0, start = 0; start < places.size(); start = ends[column++]) {
      int64_t *own = places.data() + start;
      if (ends[column] - start == 2) std::tie(own[0], own[1]) = std::minmax({own[0], own[1]});
      else std::sort(own, places.data() + ends[column]);
    }
  }
};

nb::tuple draw(In<double, -1> numbers, In<int64_t, -1> parts, In<int64_t, -1> rows, In<int64_t, -1, 2> shapes) {
  check_offsets(parts, numbers.size()), check_offsets(rows, parts.size() - 1);
  require(shapes.shape(0) == rows.size() - 1);
  Compressed masks;
  {
    nb::gil_scoped_release unlocked;
    Outline outline;
    std::vector<std::pair<int64_t, int64_t>> spans;
    std::vector<int64_t> runs;
    for (size_t row = 0; row < shapes.shape(0); ++row) {
      const int64_t height = shapes.data()[2 * row], width = shapes.data()[2 * row + 1];
      require(height > 0 && width > 0 && height <= INT32_MAX / width);
      spans.clear(), runs.clear();
      for (const int64_t *part = parts.data() + rows.data()[row]; part < parts.data() + rows.data()[row + 1]; ++part) {
        if (part[1] - part[0] < 6) continue;
        outline.trace(numbers.data() + part[0], (part[1] - part[0]) / 2, height, width);
        const size_t earlier = spans.size();
        for (size_t i = 0; i + 1 < outline.places.size(); i += 2)
          if (outline.places[i] < outline.places[i + 1]) spans.emplace_back(outline.places[i], outline.places[i + 1]);
        std::inplace_merge(spans.begin(), spans.begin() + earlier, spans.end());
      }
      int64_t done = 0;
      for (auto [start, stop] : spans) {
        if (runs.empty() || start > done) runs.push_back(start - done), runs.push_back(0), done = start;
        if (stop > done) runs.back() += stop - done, done = stop;
      }
      if (done < height * width) runs.push_back(height * width - done);
      masks.add(runs.data(), runs.size());
    }
  }
  return masks.arrays();
}
