// The inner loops of matching.py, precision.py and soft_nms.py, which define what they compute.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "../arrays.h"

namespace {

constexpr int RANGES = 4;
constexpr uint8_t EVERY_RANGE = 15, PAIRED = 16;

using Boxes = In<double, -1, 4>;

void check_offsets(const In<int64_t, -1> &offsets, size_t size) {
  const int64_t *first = offsets.data(), *last = first + offsets.size();
  require(first != last && *first >= 0 && std::is_sorted(first, last) && size_t(last[-1]) <= size);
}

nb::tuple overlapping(Boxes boxes, In<int64_t, -1> order, Boxes objects, In<bool, -1> crowd,
                      In<int64_t, -1> starts, In<int64_t, -1> counts, double least) {
  const size_t total = objects.shape(0);
  require(crowd.size() == total && starts.size() == total && counts.size() == total);
  std::vector<int64_t> places, owners;
  std::vector<double> ious;
  {
    nb::gil_scoped_release unlocked;
    for (size_t object = 0; object < total; ++object) {
      const double *b = objects.data() + 4 * object;
      const size_t start = starts.data()[object], count = counts.data()[object];
      require(start <= order.size() && count <= order.size() - start);
      for (size_t place = start; place < start + count; ++place) {
        require(size_t(order.data()[place]) < boxes.shape(0));
        const double *a = boxes.data() + 4 * order.data()[place];
        const double width = std::min(a[0] + a[2], b[0] + b[2]) - std::max(a[0], b[0]);
        const double height = std::min(a[1] + a[3], b[1] + b[3]) - std::max(a[1], b[1]);
        const double shared = width * height, area = a[2] * a[3];
        const double ratio = shared / (crowd.data()[object] ? area : area + b[2] * b[3] - shared);
        const double iou = std::min(width, height) > 0 ? ratio : 0;
        if (iou >= least) places.push_back(place), owners.push_back(object), ious.push_back(iou);
      }
    }
  }
  return nb::make_tuple(to_array(std::move(places)), to_array(std::move(owners)), to_array(std::move(ious)));
}

auto claim(In<int64_t, -1> offsets, In<int64_t, -1> objects, In<double, -1> ious, In<uint8_t, -1> counted,
           In<bool, -1> shared, In<double, -1> thresholds) {
  check_offsets(offsets, objects.size());
  require(ious.size() == objects.size() && shared.size() == counted.size());
  const size_t detections = offsets.size() - 1, width = thresholds.size();
  std::vector<uint8_t> claims(detections * width), used(counted.size() * width);
  {
    nb::gil_scoped_release unlocked;
    for (size_t detection = 0; detection < detections; ++detection)
      for (int shift : {0, RANGES})
        for (int64_t pair = offsets.data()[detection]; pair < offsets.data()[detection + 1]; ++pair) {
          const size_t object = objects.data()[pair];
          require(object < counted.size());
          const uint8_t wanted = counted.data()[object] ^ (shift ? EVERY_RANGE : 0);
          const uint8_t spent = shared.data()[object] ? 0 : EVERY_RANGE;
          uint8_t *own = claims.data() + detection * width, *taken = used.data() + object * width;
          for (size_t t = 0; t < width && ious.data()[pair] >= thresholds.data()[t]; ++t) {
            const uint8_t won = wanted & ~(own[t] | own[t] >> RANGES | taken[t]);
            own[t] |= won << shift;
            taken[t] |= won & spent;
          }
        }
  }
  return to_array(std::move(claims), {detections, width});
}

struct Curve {
  struct Point { double hits, precision; };
  std::vector<Point> points;  // one for each true positive
  double hits = 0, misses = 0;

  double area(double objects, const double *levels, size_t count) const {
    double sum = 0, best = 0;
    size_t point = points.size();
    for (size_t level = count; level--; sum += best)
      for (; point && points[point - 1].hits / objects >= levels[level]; --point)
        best = std::max(best, points[point - 1].precision);
    if (count) return sum / count;
    while (point--) {
      best = std::max(best, points[point].precision);
      sum += best * (points[point].hits - (point ? points[point - 1].hits : 0));
    }
    return sum / objects;
  }
};

auto average_precision(In<int64_t, -1> offsets, In<int32_t, -1> images, In<uint8_t, -1> flags,
                       In<uint8_t, -1, -1> outcomes, In<double, -1> weights, In<double, -1, RANGES> objects,
                       In<double, -1> levels) {
  check_offsets(offsets, images.size());
  const size_t classes = objects.shape(0), width = outcomes.shape(1), samples = weights.size();
  require(offsets.size() == classes + 1 && flags.size() == images.size());
  std::vector<double> figures;
  {
    nb::gil_scoped_release unlocked;
    double bits[16][RANGES];
    for (int set = 0; set < 16; ++set)
      for (int size = 0; size < RANGES; ++size) bits[set][size] = set >> size & 1;
    std::vector<Curve> curves(RANGES * width);
    size_t paired = 0;
    for (size_t index = 0; index < classes; ++index) {
      double unpaired[RANGES] = {};
      for (int64_t row = offsets.data()[index], stop = offsets.data()[index + 1]; row < stop; ++row) {
        require(size_t(images.data()[row]) < samples);
        const double weight = weights.data()[images.data()[row]];
        const uint8_t flag = flags.data()[row];
        for (int size = 0; size < RANGES; ++size) unpaired[size] += weight * bits[flag & EVERY_RANGE][size];
        if (!(flag & PAIRED)) continue;
        require(paired < outcomes.shape(0));
        const uint8_t *outcome = outcomes.data() + width * paired++;
        if (weight == 0) continue;
        for (size_t t = 0; t < width; ++t)
          for (int size = 0; size < RANGES; ++size) {
            Curve &curve = curves[size * width + t];
            curve.misses += weight * bits[outcome[t] >> RANGES][size];
            if (!(outcome[t] >> size & 1)) continue;
            curve.hits += weight;
            curve.points.push_back({curve.hits, curve.hits / (curve.hits + (curve.misses + unpaired[size]))});
          }
      }
      for (size_t cell = 0; cell < curves.size(); ++cell) {
        const double count = objects.data()[index * RANGES + cell / width];
        figures.push_back(count ? curves[cell].area(count, levels.data(), levels.size()) : NAN);
        curves[cell].points.clear();
        curves[cell].hits = curves[cell].misses = 0;
      }
    }
  }
  return to_array(std::move(figures), {classes, RANGES, width});
}

auto soft_nms(Boxes boxes, In<double, -1> scores, In<int64_t, -1> offsets, double threshold, double sigma,
              double floor) {
  check_offsets(offsets, scores.size());
  require(boxes.shape(0) == scores.size());
  std::vector<double> decayed(scores.data(), scores.data() + scores.size());
  {
    nb::gil_scoped_release unlocked;
    std::vector<int64_t> left;
    for (size_t group = 0; group + 1 < offsets.size(); ++group) {
      left.resize(offsets.data()[group + 1] - offsets.data()[group]);
      std::iota(left.begin(), left.end(), offsets.data()[group]);
      while (!left.empty()) {
        const int64_t leader =
            *std::max_element(left.begin(), left.end(), [&](auto i, auto j) { return decayed[i] < decayed[j]; });
        const double *a = boxes.data() + 4 * leader;
        size_t kept = 0;
        for (const int64_t box : left) {
          if (box == leader) continue;
          const double *b = boxes.data() + 4 * box;
          const double width = std::min(a[2], b[2]) - std::max(a[0], b[0]);
          const double height = std::min(a[3], b[3]) - std::max(a[1], b[1]), shared = width * height;
          if (std::min(width, height) > 0) {
            const double iou = shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared);
            const double factor = sigma ? std::exp(-iou * iou / sigma) : iou > threshold ? 1 - iou : 1;
            if (factor < 1 && (decayed[box] *= factor) < floor) {
              decayed[box] = NAN;
              continue;
            }
          }
          left[kept++] = box;
        }
        left.resize(kept);
      }
    }
  }
  return to_array(std::move(decayed));
}

}  // namespace

NB_MODULE(_detection, module) {
  module.def("overlapping", overlapping);
  module.def("claim", claim);
  module.def("average_precision", average_precision);
  module.def("soft_nms", soft_nms);
}
