// The inner loops of keypoints.py. Part of detection.cpp.

nb::tuple placed(In<double, -1, -1, -1> values, In<bool, -1, -1> labelled) {
  const size_t objects = values.shape(0), count = values.shape(1), width = values.shape(2);
  require(width >= 2 && labelled.shape(0) == objects && labelled.shape(1) == count);
  std::vector<double> points, boxes;
  {
    nb::gil_scoped_release unlocked;
    points.resize(2 * objects * count), boxes.resize(4 * objects);
    for (size_t row = 0; row < objects; ++row) {
      double box[] = {INFINITY, INFINITY, -INFINITY, -INFINITY};
      bool any = false, missing = false;
      for (size_t k = row * count; k < (row + 1) * count; ++k) {
        if (!labelled.data()[k]) {
          points[2 * k] = points[2 * k + 1] = NAN;
          continue;
        }
        for (int axis : {0, 1}) {
          const double at = points[2 * k + axis] = values.data()[width * k + axis];
          box[axis] = std::min(box[axis], at), box[2 + axis] = std::max(box[2 + axis], at);
          any = true, missing |= at != at;
        }
      }
      for (int side = 0; any && side < 4; ++side) boxes[4 * row + side] = missing ? NAN : box[side];
    }
  }
  return nb::make_tuple(to_array(std::move(points), {objects, count, 2}), to_array(std::move(boxes), {objects, 4}));
}

// Which pairs could reach `least`, and their exponents.
nb::tuple exponents(In<double, -1, -1, 2> points, In<int64_t, -1> rows, In<double, -1, -1, 2> others, Boxes boxes,
                    In<double, -1> areas, In<int64_t, -1> owners, In<double, -1> variances, double least) {
  constexpr double NOTHING = -700;
  const size_t count = variances.size(), objects = others.shape(0);
  require(points.shape(1) == count && others.shape(1) == count && rows.size() == owners.size());
  require(boxes.shape(0) == objects && areas.size() == objects);
  std::vector<int64_t> near;
  std::vector<double> found, squares(count);
  {
    nb::gil_scoped_release unlocked;
    found.reserve(rows.size() * count / 2);
    for (size_t pair = 0; pair < rows.size(); ++pair) {
      const size_t row = rows.data()[pair], owner = owners.data()[pair];
      require(row < points.shape(0) && owner < objects);
      const double *a = points.data() + 2 * count * row, *b = others.data() + 2 * count * owner;
      const double *box = boxes.data() + 4 * owner, *variance = variances.data();
      const double area = areas.data()[owner] + std::numeric_limits<double>::epsilon();
      size_t labelled = 0, close = 0;
      for (size_t k = 0; k < count; ++k) {
        const double x = a[2 * k] - b[2 * k], y = a[2 * k + 1] - b[2 * k + 1];
        squares[k] = x * x + y * y, labelled += x == x;
      }
      auto beyond = [&](double at, int axis) {
        return std::max(box[axis] - box[2 + axis] - at, 0.0) + std::max(at - (box[axis] + box[2 + axis] * 2), 0.0);
      };
      for (size_t k = 0; !labelled && k < count; ++k) {
        const double x = beyond(a[2 * k], 0), y = beyond(a[2 * k + 1], 1);
        squares[k] = x * x + y * y;
      }
      for (size_t k = 0; k < count; ++k) close += squares[k] < 6 * variance[k] * area;
      if (close < (least - 0.05) * (labelled ? labelled : count)) continue;  // the others add under exp(-3) each
      for (size_t k = 0; k < count; ++k) {
        const double exponent = squares[k] / variance[k] / area / -2;
        squares[k] = exponent > NOTHING ? exponent : NOTHING;
      }
      near.push_back(pair), found.insert(found.end(), squares.begin(), squares.end());
    }
  }
  const size_t kept = near.size();
  return nb::make_tuple(to_array(std::move(near)), to_array(std::move(found), {kept, count}));
}
