// The inner loops of matching.py, ordering.py and precision.py, which define what they compute.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>
#include <numeric>
#include <tuple>
#include <utility>

#include "../../arrays.h"

namespace {

constexpr int RANGES = 4;
constexpr uint8_t EVERY_RANGE = 15, PAIRED = 16;

using Boxes = In<double, -1, 4>;

struct Item { uint64_t key; int64_t row; };

// Stable. Two rounds of dealing put the items in order of the leading bits in which their keys differ. That
// leaves few out of order, and only their runs are sorted again.
void sort_items(Item *items, Item *spare, size_t count) {
  if (count <= 24) {
    for (size_t i = 1, j; i < count; ++i) {
      const Item item = items[i];
      for (j = i; j && item.key < items[j - 1].key; --j) items[j] = items[j - 1];
      items[j] = item;
    }
    return;
  }
  uint64_t low = ~0ull, high = 0;
  for (size_t i = 0; i < count; ++i) low = std::min(low, items[i].key), high = std::max(high, items[i].key);
  if (low == high) return;
  const int bits = std::min(63 - __builtin_clzll(count), 12);  // in each round
  const int shift = std::max(0, 64 - __builtin_clzll(high - low) - 2 * bits);
  auto leading = [&](const Item &item) { return (item.key - low) >> shift; };
  const size_t buckets = size_t(1) << bits;
  std::vector<size_t> next(2 * buckets);
  size_t *minor = next.data(), *major = minor + buckets;
  for (size_t i = 0; i < count; ++i) ++minor[leading(items[i]) & (buckets - 1)], ++major[leading(items[i]) >> bits];
  for (size_t *own : {minor, major})
    for (size_t bucket = 0, total = 0; bucket < buckets; ++bucket) total += std::exchange(own[bucket], total);
  for (size_t i = 0; i < count; ++i) spare[minor[leading(items[i]) & (buckets - 1)]++] = items[i];
  for (size_t i = 0; i < count; ++i) items[major[leading(spare[i]) >> bits]++] = spare[i];
  for (size_t stop = 1; stop < count; ++stop) {
    if (items[stop - 1].key <= items[stop].key) continue;
    size_t start = stop - 1;
    while (start && leading(items[start - 1]) == leading(items[start])) --start;
    while (stop < count && leading(items[stop]) == leading(items[start])) ++stop;
    sort_items(items + start, spare, stop - start);
  }
}

template <class Score>
auto best_first(In<int32_t, -1> groups, In<Score, -1> scores, size_t group_count, In<int64_t, -1> offsets,
                In<int64_t, -1> turns) {
  check_offsets(offsets, scores.size());
  require(groups.size() == scores.size());
  const size_t count = scores.size();
  std::vector<int64_t> order(count), ends(group_count + 1);
  {
    nb::gil_scoped_release unlocked;
    for (size_t i = 0; i < count; ++i) require(size_t(groups.data()[i]) < group_count), ++ends[groups.data()[i] + 1];
    const int64_t largest = *std::max_element(ends.begin(), ends.end());
    std::unique_ptr<Item[]> items(new Item[2 * largest]);
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    std::vector<int64_t> next(ends);
    for (size_t turn = 0; turn < turns.size(); ++turn) {
      const size_t run = turns.data()[turn];
      require(run < offsets.size() - 1);
      for (int64_t i = offsets.data()[run], stop = offsets.data()[run + 1]; i < stop; ++i) {
        const size_t place = next[groups.data()[i]]++;
        require(place < count);
        order[place] = i;
      }
    }
    for (size_t group = 0; group < group_count; ++group) {
      const size_t start = ends[group], size = ends[group + 1] - start;
      if (size < 2) continue;
      for (size_t i = 0; i < size; ++i) {
        const double negated = 0.0 - scores.data()[order[start + i]];
        uint64_t bits;
        std::memcpy(&bits, &negated, 8);
        items[i] = {bits ^ (-(bits >> 63) | 1ull << 63), order[start + i]};
      }
      sort_items(&items[0], &items[largest], size);
      for (size_t i = 0; i < size; ++i) order[start + i] = items[i].row;
    }
  }
  return to_array(std::move(order));
}

nb::tuple overlapping(Boxes boxes, In<int64_t, -1> order, Boxes objects, In<bool, -1> crowd,
                      In<int64_t, -1> starts, In<int64_t, -1> counts, double least) {
  const size_t total = objects.shape(0);
  require(crowd.size() == total && starts.size() == total && counts.size() == total);
  std::vector<int64_t> places, owners;
  std::vector<double> ious;
  {
    nb::gil_scoped_release unlocked;
    places.reserve(4 * total), owners.reserve(4 * total), ious.reserve(4 * total);
    for (size_t object = 0; object < total; ++object) {
      const double *at = objects.data() + 4 * object, b[] = {at[0], at[1], at[2], at[3]};
      const size_t start = starts.data()[object], count = counts.data()[object];
      require(start <= order.size() && count <= order.size() - start);
      for (size_t place = start; place < start + count; ++place) {
        require(size_t(order.data()[place]) < boxes.shape(0));
        const double *a = boxes.data() + 4 * order.data()[place];
        const double width = std::min(a[0] + a[2], b[0] + b[2]) - std::max(a[0], b[0]);
        const double height = std::min(a[1] + a[3], b[1] + b[3]) - std::max(a[1], b[1]);
        if (!(std::min(width, height) > 0)) continue;
        const double shared = width * height, area = a[2] * a[3];
        const double iou = shared / (crowd.data()[object] ? area : area + b[2] * b[3] - shared);
        if (iou >= least) places.push_back(place), owners.push_back(object), ious.push_back(iou);
      }
    }
  }
  return nb::make_tuple(to_array(std::move(places)), to_array(std::move(owners)), to_array(std::move(ious)));
}

auto assign(In<int64_t, -1> detections, In<int64_t, -1> objects, In<bool, -1> shared) {
  require(detections.size() == objects.size());
  std::vector<int64_t> chosen;
  {
    nb::gil_scoped_release unlocked;
    std::vector<bool> used(shared.size());
    int64_t served = -1;
    for (size_t pair = 0; pair < objects.size(); ++pair) {
      const size_t object = objects.data()[pair];
      require(object < used.size());
      if (detections.data()[pair] == served || used[object]) continue;
      chosen.push_back(pair), used[object] = !shared.data()[object], served = detections.data()[pair];
    }
  }
  return to_array(std::move(chosen));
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

// For `Draws` weightings at once, which then share the cost of every unpredictable branch.
template <size_t Draws> struct Curve {
  using Each = std::array<double, Draws>;
  struct Point { Each hits, precision; };
  std::vector<Point> points;  // one for each true positive
  Each hits{}, misses{};

  static void add(Each &sum, const Each weight, double times) {
    for (size_t draw = 0; draw < Draws; ++draw) sum[draw] += weight[draw] * times;
  }

  void hit(const Each &weight, const Each &usual) {
    add(hits, weight, 1);
    Point point{hits, {}};
    for (size_t draw = 0; draw < Draws; ++draw)  // hits are whole, so the last term only keeps out 0/0
      point.precision[draw] = hits[draw] / (hits[draw] + misses[draw] + usual[draw] + 1e-99);
    points.push_back(point);
  }

  // `needed` is the hits that reach each recall level.
  double area(size_t draw, double objects, const std::vector<double> &needed) const {
    double sum = 0, best = 0;
    const Point *first = points.data(), *point = first + points.size();
    for (size_t level = needed.size(); level--; sum += best)
      for (; point > first && point[-1].hits[draw] >= needed[level]; --point)
        best = std::max(best, point[-1].precision[draw]);
    if (needed.size()) return sum / needed.size();
    for (; point > first; --point) {
      best = std::max(best, point[-1].precision[draw]);
      sum += best * (point[-1].hits[draw] - (point - 1 > first ? point[-2].hits[draw] : 0));
    }
    return sum / objects;
  }
};

template <nb::ssize_t Draws>
auto average_precision(In<int64_t, -1> offsets, In<int32_t, -1> images, In<uint8_t, -1> flags,
                       In<uint8_t, -1, -1> outcomes, In<double, -1, Draws> weights,
                       In<double, Draws, -1, RANGES> objects, In<double, -1> levels) {
  using Each = typename Curve<Draws>::Each;
  check_offsets(offsets, images.size());
  const size_t classes = objects.shape(1), width = outcomes.shape(1), samples = weights.shape(0);
  require(offsets.size() == classes + 1 && flags.size() == images.size() && width);
  std::vector<double> figures(Draws * classes * RANGES * width, NAN), needed(levels.size());
  {
    nb::gil_scoped_release unlocked;
    std::vector<Curve<Draws>> curves(RANGES * width);
    const uint8_t *outcome = outcomes.data(), *end = outcome + outcomes.size();
    for (size_t index = 0; index < classes; ++index) {
      Each usual[RANGES] = {}, weight;  // false positives at the last threshold; a curve holds its difference
      for (int64_t row = offsets.data()[index], stop = offsets.data()[index + 1]; row < stop; ++row) {
        const bool paired = flags.data()[row] & PAIRED;
        require(size_t(images.data()[row]) < samples && (!paired || outcome != end));
        std::copy_n(weights.data() + Draws * images.data()[row], Draws, weight.begin());
        const unsigned missed = paired ? outcome[width - 1] >> RANGES : flags.data()[row];
        for (unsigned sizes = missed & EVERY_RANGE; sizes; sizes &= sizes - 1)
          Curve<Draws>::add(usual[__builtin_ctz(sizes)], weight, 1);
        for (size_t t = 0; paired && t < width; ++t, ++outcome) {
          const unsigned hit = *outcome & EVERY_RANGE, own = *outcome >> RANGES;
          for (unsigned sizes = hit | (own ^ missed); sizes; sizes &= sizes - 1) {
            const int size = __builtin_ctz(sizes);
            auto &curve = curves[size * width + t];
            curve.add(curve.misses, weight, int(own >> size & 1) - int(missed >> size & 1));
            if (hit >> size & 1) curve.hit(weight, usual[size]);
          }
        }
      }
      for (size_t size = 0; size < RANGES; ++size)
        for (size_t draw = 0; draw < Draws; ++draw) {
          const size_t cell = (draw * classes + index) * RANGES + size;
          const double total = objects.data()[cell];
          if (!total) continue;
          for (size_t level = 0; level < needed.size(); ++level) {
            const double wanted = levels.data()[level], near = int64_t(wanted * total + 0.5);
            needed[level] = near + (near / total < wanted);
          }
          for (size_t t = 0; t < width; ++t)
            figures[cell * width + t] = curves[size * width + t].area(draw, total, needed);
        }
      for (auto &curve : curves) curve.points.clear(), curve.hits = curve.misses = {};
    }
  }
  return to_array(std::move(figures), {Draws, classes, RANGES, width});
}

#include "drawing.h"
#include "fusion.h"
#include "keypoints.h"
#include "masks.h"
#include "quads.h"
#include "soft_nms.h"

}  // namespace

NB_MODULE(_detection, module) {
  module.def("best_first", best_first<double>, nb::arg(), nb::arg().noconvert(), nb::arg(), nb::arg(), nb::arg());
  module.def("best_first", best_first<float>, nb::arg(), nb::arg().noconvert(), nb::arg(), nb::arg(), nb::arg());
  module.def("compress", compress);
  module.def("draw", draw);
  module.def("measure", measure);
  module.def("shared_pixels", shared_pixels);
  module.def("overlapping", overlapping);
  module.def("assign", assign);
  module.def("claim", claim);
  module.def("average_precision", average_precision<1>);
  module.def("average_precision", average_precision<8>);
  module.def("soft_nms", soft_nms);
  module.def("paired_iou", paired_iou);
  module.def("quad_nms", quad_nms);
  module.def("placed", placed);
  module.def("exponents", exponents);
  module.def("cluster", cluster);
}
