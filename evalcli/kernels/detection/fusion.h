// The inner loop of fusion.py. Part of detection.cpp.

nb::tuple cluster(Boxes boxes, In<double, -1> scores, In<int64_t, -1> offsets, double threshold) {
  check_offsets(offsets, scores.size());
  require(boxes.shape(0) == scores.size());
  const size_t count = scores.size();
  std::vector<double> means(boxes.data(), boxes.data() + 4 * count), totals(scores.data(), scores.data() + count);
  std::vector<int64_t> sizes(count, 1);
  {
    nb::gil_scoped_release unlocked;
    std::vector<double> sums(means);
    for (size_t i = 0; i < sums.size(); ++i) sums[i] *= totals[i / 4];
    struct Cluster { double box[4]; int64_t row; };
    std::vector<Cluster> clusters;
    for (size_t group = 0; group + 1 < offsets.size(); ++group, clusters.clear())
      for (int64_t row = offsets.data()[group]; row < offsets.data()[group + 1]; ++row) {
        const double *b = boxes.data() + 4 * row;
        Cluster *best = nullptr;
        double most = threshold;
        for (Cluster &each : clusters) {
          const double *a = each.box;
          const double width = std::min(a[2], b[2]) - std::max(a[0], b[0]), height = std::min(a[3], b[3]) - std::max(a[1], b[1]);
          if (!(std::min(width, height) > 0)) continue;
          const double shared = width * height;
          const double iou = shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared);
          if (iou > most) most = iou, best = &each;
        }
        if (!best) {
          clusters.push_back({{b[0], b[1], b[2], b[3]}, row});
          continue;
        }
        const int64_t first = best->row;
        totals[first] += totals[row], ++sizes[first], sizes[row] = 0;
        for (int i = 0; i < 4; ++i) {
          sums[4 * first + i] += sums[4 * row + i];
          if (totals[first] > 0) best->box[i] = means[4 * first + i] = sums[4 * first + i] / totals[first];
        }
      }
  }
  return nb::make_tuple(to_array(std::move(means), {count, 4}), to_array(std::move(totals)), to_array(std::move(sizes)));
}
