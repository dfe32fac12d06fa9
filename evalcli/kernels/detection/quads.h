// The inner loops of quads.py. Part of detection.cpp.

using Quads = In<double, -1, 8>;
struct Point { double x, y; };

double doubled_area(const Point *points, int count) {
  double sum = 0;
  for (int i = 0; i < count; ++i) {
    const Point a = points[i], b = points[i + 1 == count ? 0 : i + 1];
    sum += a.x * b.y - a.y * b.x;
  }
  return sum;
}

double clipped_area(const Point *quad, const std::array<Point, 4> &frame) {
  Point buffers[2][32];  // an edge adds at most half as many points again: 6, 9, 13, 19
  const Point *points = quad;
  int count = 4;
  for (int edge = 0; edge < 4 && count; ++edge) {
    const Point from = frame[edge], to = frame[(edge + 1) % 4];
    auto side_of = [&](Point at) { return (to.x - from.x) * (at.y - from.y) - (to.y - from.y) * (at.x - from.x); };
    Point *kept = buffers[edge % 2];
    int size = 0;
    double side = side_of(points[0]);
    for (int i = 0; i < count; ++i) {
      const Point a = points[i], b = points[i + 1 == count ? 0 : i + 1];
      const double next = side_of(b), gap = side - next;
      kept[size] = a, size += side >= 0;
      if (((side > 0) & (next < 0)) | ((side < 0) & (next > 0)))
        kept[size++] = {(b.x * side - a.x * next) / gap, (b.y * side - a.y * next) / gap};
      side = next;
    }
    points = kept, count = size;
  }
  return std::abs(doubled_area(points, count));
}

double quad_iou(const double *first, const double *second, bool crowd = false) {
  Point a[4];
  std::array<Point, 4> b;
  for (int i = 0; i < 4; ++i) {  // measured from a corner, which keeps the digits far from the origin
    a[i] = {first[2 * i] - first[0], first[2 * i + 1] - first[1]};
    b[i] = {second[2 * i] - first[0], second[2 * i + 1] - first[1]};
  }
  const double area = std::abs(doubled_area(a, 4)), other = doubled_area(b.data(), 4);
  if (other < 0) std::reverse(b.begin(), b.end());
  int dent = -1;
  double sharpest = 0;
  for (int i = 0; i < 4; ++i) {
    const Point before = b[(i + 3) % 4], at = b[i], after = b[(i + 1) % 4];
    const double turn = (at.x - before.x) * (after.y - at.y) - (at.y - before.y) * (after.x - at.x);
    if (turn < sharpest) sharpest = turn, dent = i;
  }
  if (dent >= 0) std::rotate(b.begin(), b.begin() + dent, b.end());
  double shared = dent < 0 ? clipped_area(a, b)
                           : clipped_area(a, {b[0], b[1], b[2], b[2]}) + clipped_area(a, {b[2], b[3], b[0], b[0]});
  shared = std::min({shared, area, std::abs(other)});
  return shared > 0 ? shared / (crowd ? area : area + std::abs(other) - shared) : 0;
}

auto paired_iou(Quads quads, In<int64_t, -1> rows, Quads others, In<int64_t, -1> other_rows, In<bool, -1> crowd) {
  require(rows.size() == other_rows.size() && crowd.size() == others.shape(0));
  std::vector<double> ious(rows.size());
  {
    nb::gil_scoped_release unlocked;
    for (size_t pair = 0; pair < ious.size(); ++pair) {
      const size_t row = rows.data()[pair], other = other_rows.data()[pair];
      require(row < quads.shape(0) && other < others.shape(0));
      ious[pair] = quad_iou(quads.data() + 8 * row, others.data() + 8 * other, crowd.data()[other]);
    }
  }
  return to_array(std::move(ious));
}

// One group's quadrilaterals in a k-d tree of their extents, from which they go as they are kept or suppressed.
class QuadTree {
  static constexpr size_t LEAF = 16;
  struct Extent {
    double x1 = INFINITY, y1 = INFINITY, x2 = -INFINITY, y2 = -INFINITY;
    void add(double x, double y) { x1 = std::min(x1, x), y1 = std::min(y1, y), x2 = std::max(x2, x), y2 = std::max(y2, y); }
    bool meets(const Extent &b) const { return (x1 < b.x2) & (b.x1 < x2) & (y1 < b.y2) & (b.y1 < y2); }
  };
  struct Entry { Extent extent; double area; const double *quad; size_t rank; };
  std::vector<Entry> entries;
  std::vector<Extent> nodes;  // the children of i are 2i and 2i + 1
  std::vector<bool> settled;  // by rank
  double threshold;

  static Entry entry_of(const double *q, size_t rank) {
    Entry entry{{}, std::abs((q[4] - q[0]) * (q[7] - q[3]) - (q[5] - q[1]) * (q[6] - q[2])) / 2, q, rank};
    for (int i = 0; i < 8; i += 2) entry.extent.add(q[i], q[i + 1]);
    return entry;
  }

  void build(size_t node, Entry *first, Entry *last) {
    Extent all;
    for (Entry *at = first; at < last; ++at) all.add(at->extent.x1, at->extent.y1), all.add(at->extent.x2, at->extent.y2);
    nodes[node] = all;
    if (size_t(last - first) <= LEAF) return;
    Entry *middle = first + (last - first) / 2;
    const auto axis = all.x2 - all.x1 > all.y2 - all.y1 ? &Extent::x1 : &Extent::y1;
    std::nth_element(first, middle, last, [&](auto &a, auto &b) { return a.extent.*axis < b.extent.*axis; });
    build(2 * node, first, middle), build(2 * node + 1, middle, last);
  }

  void suppress(const Entry &best, size_t node, const Entry *first, const Entry *last) {
    if (!best.extent.meets(nodes[node])) return;
    if (size_t(last - first) > LEAF) {
      const Entry *middle = first + (last - first) / 2;
      return suppress(best, 2 * node, first, middle), suppress(best, 2 * node + 1, middle, last);
    }
    for (const Extent &a = best.extent; first < last; ++first) {
      const Extent &b = first->extent;
      if (!a.meets(b) || settled[first->rank]) continue;
      const double boxed = (std::min(a.x2, b.x2) - std::max(a.x1, b.x1)) * (std::min(a.y2, b.y2) - std::max(a.y1, b.y1));
      const double most = std::min({boxed, best.area, first->area}) * (1 + 1e-6);
      if (most >= threshold * (best.area + first->area - most))
        settled[first->rank] = quad_iou(best.quad, first->quad) > threshold;
    }
  }

 public:
  explicit QuadTree(double threshold) : threshold(threshold) {}

  // `rows` are checked, and best first.
  void keep(const double *quads, const int64_t *rows, size_t count, std::vector<int64_t> &kept) {
    entries.resize(count), nodes.resize(2 + 4 * count / LEAF), settled.assign(count, false);
    for (size_t rank = 0; rank < count; ++rank) entries[rank] = entry_of(quads + 8 * rows[rank], rank);
    build(1, entries.data(), entries.data() + count);
    for (size_t rank = 0; rank < count; ++rank) {
      if (settled[rank]) continue;
      settled[rank] = true, kept.push_back(rows[rank]);
      suppress(entry_of(quads + 8 * rows[rank], rank), 1, entries.data(), entries.data() + count);
    }
  }
};

auto quad_nms(Quads quads, In<int64_t, -1> order, In<int64_t, -1> offsets, double threshold) {
  check_offsets(offsets, order.size());
  std::vector<int64_t> kept;
  {
    nb::gil_scoped_release unlocked;
    require(std::all_of(order.data(), order.data() + order.size(), [&](size_t row) { return row < quads.shape(0); }));
    QuadTree tree(threshold);
    for (const int64_t *start = offsets.data(); start + 1 < offsets.data() + offsets.size(); ++start)
      tree.keep(quads.data(), order.data() + start[0], start[1] - start[0], kept);
  }
  return to_array(std::move(kept));
}
