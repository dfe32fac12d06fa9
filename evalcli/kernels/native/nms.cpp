// Greedy suppression: each box, best first, meets the kept boxes whose cores touch its own.
//
// A core is a box with t / (1 + t) of its width and height cut from each side. An IoU above t needs an
// IoU above t along each axis, and so cores that meet. Cores are rounded to float32, which keeps their
// order, and only choose the candidates: the float64 division decides.
#ifndef VECTOR_BYTES
#define KERNEL_MODULE _nms
#define KERNEL_FILE "nms.cpp"
#include "module.h"
#else

template <size_t Rank> using Strided = nb::ndarray<nb::ro, nb::ndim<Rank>, nb::device::cpu>;
using Core = std::array<float, 4>;  // x1, y1, x2, y2
struct Box { double x1, y1, x2, y2, area; };
struct Item { uint32_t key, index; };

// A key that rises with `value`, and is the same for both zeros.
INLINE uint32_t sort_key(float value) {
  value += 0.f;
  uint32_t raw = load<uint32_t>(&value);
  return raw ^ (-(raw >> 31) | 0x80000000);
}

// Stable, by key. Bytes that are the same in every key cost nothing.
void sort_items(std::vector<Item>& items, std::vector<Item>& spare) {
  if (items.size() <= 32) {
    for (size_t i = 1; i < items.size(); i++)
      for (size_t j = i; j && items[j].key < items[j - 1].key; j--) std::swap(items[j], items[j - 1]);
    return;
  }
  spare.resize(items.size());
  uint32_t varying = 0;
  for (Item item : items) varying |= item.key ^ items[0].key;
  for (int shift = 0; shift < 32; shift += 8) {
    if (!uint8_t(varying >> shift)) continue;
    uint32_t next[256] = {}, total = 0;
    for (Item item : items) next[uint8_t(item.key >> shift)]++;
    for (uint32_t& count : next) total += std::exchange(count, total);
    Item* sorted = spare.data();
    for (Item item : items) sorted[next[uint8_t(item.key >> shift)]++] = item;
    items.swap(spare);
  }
}

// Sixteen cores, or the bounds of the cores under sixteen other nodes.
struct alignas(64) Node {
  float side[4][16];

  Node() { for (int s = 0; s < 4; s++) std::fill_n(side[s], 16, s < 2 ? infinity<float> : -infinity<float>); }
  INLINE void include(size_t slot, const Core& core) {
    for (int s : {0, 1}) side[s][slot] = std::min(side[s][slot], core[s]);
    for (int s : {2, 3}) side[s][slot] = std::max(side[s][slot], core[s]);
  }
  INLINE uint64_t touching(const Core& core) const {
    uint64_t found = 0;
    UNROLL for (int i = 0; i < 16; i += lanes<float>)
      found |= bits((load_as<float>(side[0] + i) <= core[2]) & (load_as<float>(side[1] + i) <= core[3]) &
                    (load_as<float>(side[2] + i) >= core[0]) & (load_as<float>(side[3] + i) >= core[1])) << i;
    return found;
  }
};

// Suppresses one group: an image's boxes of one class.
class Group {
  const double threshold, cut;
  std::vector<Box> boxes;  // best first
  std::vector<Core> cores;
  std::vector<uint32_t> ranks;            // each box's place in its image
  std::vector<uint32_t> occupant;         // the box in each slot of the leaves
  std::vector<std::vector<Node>> levels;  // leaves first
  std::vector<Item> items, spare;

  INLINE bool overlaps_any(const Box& a, size_t first_slot, uint64_t candidates) const {
    for (; candidates; candidates &= candidates - 1) {
      const Box& b = boxes[occupant[first_slot + lowest(candidates)]];
      double width = std::min(a.x2, b.x2) - std::max(a.x1, b.x1);
      double shared = width * (std::min(a.y2, b.y2) - std::max(a.y1, b.y1));
      if (width > 0 && shared > 0 && shared / (a.area + b.area - shared) > threshold) return true;
    }
    return false;
  }

  // The kept boxes lie in a list. Gives up if that grows too long to scan.
  bool suppress_by_list(uint8_t* keep) {
    const size_t limit = boxes.size() < 4096 ? 1024 : 256;
    std::vector<Node>& list = levels[0];
    list.clear();
    occupant.clear();
    for (size_t i = 0; i < boxes.size(); i++) {
      const Core core = cores[i];
      bool gone = false;
      for (size_t first = 0; first < list.size() && !gone; first += 4) {
        uint64_t found = 0;
        for (size_t n = first; n < std::min(first + 4, list.size()); n++)
          found |= list[n].touching(core) << 16 * (n - first);
        gone = overlaps_any(boxes[i], 16 * first, found);
      }
      if (gone) continue;
      if (occupant.size() == limit) return false;
      if (occupant.size() % 16 == 0) list.emplace_back();
      list.back().include(occupant.size() % 16, core);
      occupant.push_back(i);
      keep[ranks[i]] = 1;
    }
    return true;
  }

  bool overlaps_under(size_t level, size_t node, size_t box) const {
    uint64_t found = levels[level][node].touching(cores[box]);
    if (!level) return overlaps_any(boxes[box], 16 * node, found);
    for (; found; found &= found - 1)
      if (overlaps_under(level - 1, 16 * node + lowest(found), box)) return true;
    return false;
  }

  // Give each box a leaf slot along a Z-order curve through the ranks of its four sides. Ranks make
  // outliers harmless, and four sides part huge boxes from tiny ones.
  void place_in_leaves() {
    const size_t count = boxes.size();
    std::vector<uint64_t> curve(count);
    items.resize(count);
    for (int s = 0; s < 4; s++) {
      for (uint32_t i = 0; i < count; i++) items[i] = {sort_key(cores[i][s]), i};
      sort_items(items, spare);
      for (uint64_t i = 0, spread = 0; i < count; i++) {
        if (i && items[i].key != items[i - 1].key) {
          spread = (i << 16) / count;
          spread = (spread | spread << 24) & 0x000000ff000000ff;
          spread = (spread | spread << 12) & 0x000f000f000f000f;
          spread = (spread | spread << 6) & 0x0303030303030303;
          spread = (spread | spread << 3) & 0x1111111111111111;
        }
        curve[items[i].index] |= spread << s;
      }
    }
    for (int shift : {0, 32}) {
      for (Item& item : items) item.key = curve[item.index] >> shift;
      sort_items(items, spare);
    }
    occupant.resize(count);
    for (size_t slot = 0; slot < count; slot++) occupant[slot] = items[slot].index;
  }

  // The tree's shape is fixed by all the boxes, but its bounds cover the kept ones alone.
  void suppress_by_tree(uint8_t* keep) {
    place_in_leaves();
    std::vector<uint32_t> slots(boxes.size());
    for (size_t slot = 0; slot < slots.size(); slot++) slots[occupant[slot]] = slot;
    levels.clear();
    for (size_t nodes = boxes.size(); nodes > 1;) levels.emplace_back(nodes = (nodes + 15) / 16);
    for (size_t i = 0; i < boxes.size(); i++) {
      if (overlaps_under(levels.size() - 1, 0, i)) continue;
      for (size_t level = 0, slot = slots[i]; level < levels.size(); level++, slot /= 16)
        levels[level][slot / 16].include(slot % 16, cores[i]);
      keep[ranks[i]] = 1;
    }
  }

 public:
  // The cut is a little short, and none at all where the IoU could be inexact through underflow.
  explicit Group(double t) : threshold(t), cut(t < 1e-3 ? 0 : t / (1 + t) * (1 - 1e-6)), levels(1) {}

  // `members` point into `ranking`, whose items point into `corners`.
  template <class T>
  void suppress(const T* corners, const int64_t* strides, const Item* ranking, const Item* members,
                size_t count, uint8_t* keep) {
    if (boxes.size() < count) boxes.resize(count), cores.resize(count), ranks.resize(count);
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
      const uint32_t rank = members[i].index;
      const T* from = corners + ranking[rank].index * strides[0];
      double x1 = from[0], y1 = from[strides[1]], x2 = from[2 * strides[1]], y2 = from[3 * strides[1]];
      double width = x2 - x1, height = y2 - y1, area = width * height, share = area > 1e-290 ? cut : 0;
      if (!(area > 0 && area < infinity<double> && threshold < 1)) {  // no IoU of its can pass the threshold
        keep[rank] = 1;
        continue;
      }
      constexpr double MOST = std::numeric_limits<float>::max();  // an infinite core would touch empty slots
      double core[] = {x1 + share * width, y1 + share * height, x2 - share * width, y2 - share * height};
      for (int s = 0; s < 4; s++) cores[used][s] = std::min(std::max(core[s], -MOST), MOST);
      boxes[used] = {x1, y1, x2, y2, area};
      ranks[used++] = rank;
    }
    boxes.resize(used);
    if (!suppress_by_list(keep)) suppress_by_tree(keep);
  }
};

// Best first. Scores are sorted as float32, and then those that this rounding made equal are put right.
template <class T>
void rank_by(const T* scores, int64_t stride, std::vector<Item>& ranking, std::vector<Item>& spare) {
  for (Item& item : ranking) item.key = ~sort_key(scores[item.index * stride]);
  sort_items(ranking, spare);
  if constexpr (std::is_same_v<T, double>)
    for (auto first = ranking.begin(), stop = first; first != ranking.end(); first = stop) {
      while (stop != ranking.end() && stop->key == first->key) ++stop;
      if (stop - first > 1)
        std::stable_sort(first, stop, [=](Item a, Item b) {
          return scores[a.index * stride] > scores[b.index * stride];
        });
    }
}

// Writes the indices kept to `kept`, and returns how many. `scores` and `classes` may be empty.
size_t run(Strided<2> boxes, Strided<1> scores, Dense<const uint32_t, 1> classes,
           Dense<const int64_t, 1> offsets, double threshold, Dense<int64_t, 1> kept) {
  const size_t total = boxes.shape(0);
  require(boxes.shape(1) == 4 && (holds<float>(boxes) || holds<double>(boxes)), "the boxes are not 4 floats");
  require(holds<float>(scores) || holds<double>(scores), "the scores are not floats");
  for (size_t size : {scores.size(), classes.size()}) require(!size || size == total, "the lengths differ");
  require(kept.size() == total, "the lengths differ");
  nb::gil_scoped_release unlocked;
  const int64_t strides[] = {boxes.stride(0), boxes.stride(1)}, stride = scores.stride(0);
  Group group(threshold);
  std::vector<Item> ranking, members, spare;
  std::vector<uint8_t> keep;
  size_t written = 0, stop = 0;
  for (size_t image = 0; image + 1 < offsets.size(); image++) {
    const int64_t first = stop;
    stop = offsets(image + 1);
    require(offsets(image) == first && size_t(first) <= stop && stop <= total, "the offsets are out of order");
    require(stop - first <= UINT32_MAX, "too many boxes in one image");
    const uint32_t count = stop - first;
    ranking.resize(count), members.resize(count), keep.assign(count, 0);
    for (uint32_t i = 0; i < count; i++) ranking[i] = members[i] = {0, i};
    if (scores.size() && holds<float>(scores)) rank_by((const float*)scores.data() + first * stride, stride, ranking, spare);
    else if (scores.size()) rank_by((const double*)scores.data() + first * stride, stride, ranking, spare);
    if (classes.size()) {
      for (uint32_t i = 0; i < count; i++) members[i].key = classes(first + ranking[i].index);
      sort_items(members, spare);
    }
    for (size_t from = 0, to = 0; from < count; from = to) {
      while (to < count && members[to].key == members[from].key) to++;
      if (holds<float>(boxes))
        group.suppress((const float*)boxes.data() + first * strides[0], strides, ranking.data(), &members[from], to - from, keep.data());
      else
        group.suppress((const double*)boxes.data() + first * strides[0], strides, ranking.data(), &members[from], to - from, keep.data());
    }
    for (uint32_t i = 0; i < count; i++)
      if (keep[i]) kept(written++) = first + ranking[i].index;
  }
  return written;
}

#endif
