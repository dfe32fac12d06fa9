// The inner loops of soft_nms.py. Part of detection.cpp.

// Neighbouring boxes lie in blocks, so that a round looks at each block's bounds and best box, but opens few.
auto soft_nms(In<double, -1, -1> boxes, In<double, -1> scores, In<int64_t, -1> offsets, double threshold, double sigma,
              double floor) {
  check_offsets(offsets, scores.size());
  const size_t width = boxes.shape(1);
  require(boxes.shape(0) == scores.size() && (width == 4 || width == 12));
  auto corners = [&](int64_t row) { return boxes.data() + width * row + 4; };
  std::vector<double> decayed(scores.size(), NAN);
  struct Box { double x1, y1, x2, y2, score; int64_t row; };
  struct Block { Box all; Box *first, *last, *best; };  // `all`: the bounds, with the best one's score and row
  auto worse = [](const Box &a, const Box &b) { return a.score < b.score || (a.score == b.score && a.row > b.row); };
  auto meet = [](const Box &a, const Box &b) { return (a.x1 < b.x2) & (b.x1 < a.x2) & (a.y1 < b.y2) & (b.y1 < a.y2); };
  auto refresh = [&](Block &block) {
    Box all{INFINITY, INFINITY, -INFINITY, -INFINITY, -1, 0};
    for (Box *box = block.first; box < block.last; ++box) {
      all.x1 = std::min(all.x1, box->x1), all.y1 = std::min(all.y1, box->y1);
      all.x2 = std::max(all.x2, box->x2), all.y2 = std::max(all.y2, box->y2);
      if (worse(all, *box)) all.score = box->score, all.row = box->row, block.best = box;
    }
    block.all = all;
  };
  {
    nb::gil_scoped_release unlocked;
    std::vector<Box> left;
    std::vector<Block> blocks;
    for (size_t group = 0; group + 1 < offsets.size(); ++group) {
      left.clear(), blocks.clear();
      for (int64_t row = offsets.data()[group]; row < offsets.data()[group + 1]; ++row) {
        const double *b = boxes.data() + width * row;
        require(scores.data()[row] >= 0 && b[0] == b[0] && b[1] == b[1]);
        left.push_back({b[0], b[1], b[2], b[3], scores.data()[row], row});
      }
      const size_t count = left.size(), size = 8 + std::sqrt(count) / 3;
      const size_t strip = size * (1 + size_t(std::sqrt(count / size)));
      auto at = [&](size_t place) { return left.data() + std::min(place, count); };
      std::sort(at(0), at(count), [](const Box &a, const Box &b) { return a.x1 < b.x1; });
      for (size_t first = 0; first < count; first += size) {
        if (first % strip == 0)
          std::sort(at(first), at(first + strip), [](const Box &a, const Box &b) { return a.y1 < b.y1; });
        refresh(blocks.emplace_back(Block{{}, at(first), at(first + size), nullptr}));
      }
      while (!blocks.empty()) {
        Block &top = *std::max_element(blocks.begin(), blocks.end(),
                                       [&](auto &a, auto &b) { return worse(a.all, b.all); });
        if (top.first == top.last) break;
        const Box a = std::exchange(*top.best, *--top.last);
        decayed[a.row] = a.score;
        for (Block &block : blocks) {
          bool changed = &block == &top;
          for (Box *b = meet(a, block.all) ? block.last : block.first; b != block.first;) {
            if (!meet(a, *--b)) continue;
            const double shared = (std::min(a.x2, b->x2) - std::max(a.x1, b->x1)) *
                                  (std::min(a.y2, b->y2) - std::max(a.y1, b->y1));
            const double iou =
                width > 4 ? quad_iou(corners(a.row), corners(b->row))
                          : shared / ((a.x2 - a.x1) * (a.y2 - a.y1) + (b->x2 - b->x1) * (b->y2 - b->y1) - shared);
            const double factor = sigma ? std::exp(-iou * iou / sigma) : iou > threshold ? 1 - iou : 1;
            if (!(factor < 1)) continue;
            changed = true;
            if (!((b->score *= factor) >= std::max(floor, 0.0))) *b = *--block.last;
          }
          if (changed) refresh(block);
        }
      }
    }
  }
  return to_array(std::move(decayed));
}
