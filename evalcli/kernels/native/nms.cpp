// Greedy suppression, in which a box meets only the boxes whose cores touch its own.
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
struct Item { uint32_t key, index; };

// A key that rises with `value`, and is the same for both zeros.
INLINE uint32_t sort_key(float value) {
  value += 0.f;
  uint32_t raw = load<uint32_t>(&value);
  return raw ^ (-(raw >> 31) | 0x80000000);
}

// Stable, by key. Bytes that are the same in every key cost nothing.
void sort_items(std::vector<Item>& items, std::vector<Item>& spare) {
  if (items.size() <= 48) {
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

// Sixteen cores, or the bounds of the cores under sixteen other nodes. A slot with a NaN touches nothing.
struct alignas(64) Node {
  float side[4][16];

  Node() { std::memset(side, 0xff, sizeof side); }
  INLINE Core core(size_t slot) const { return {side[0][slot], side[1][slot], side[2][slot], side[3][slot]}; }
  INLINE void include(size_t slot, const Core& core) {
    for (int s : {0, 1}) side[s][slot] = smaller(side[s][slot], core[s]);
    for (int s : {2, 3}) side[s][slot] = larger(side[s][slot], core[s]);
  }
  INLINE uint64_t touching(const Core& core) const {
    uint64_t found = 0;
    UNROLL for (int i = 0; i < 16; i += lanes<float>)
      found |= bits((load_as<float>(side[0] + i) <= core[2]) & (load_as<float>(side[1] + i) <= core[3]) &
                    (load_as<float>(side[2] + i) >= core[0]) & (load_as<float>(side[3] + i) >= core[1])) << i;
    return found;
  }
};

// Sorts items, whose indices are places in `cores`, so that neighbours lie close: by size, which parts huge
// boxes from the rest, and then along a Z-order curve through the centres' ranks, which no outlier can stretch.
std::vector<Item> spatial_order(const std::vector<Core>& cores) {
  const uint64_t count = cores.size();
  std::vector<Item> order(count), along(count), spare;
  for (int axis : {0, 1}) {
    float sizes[63];
    for (int i = 0; i < 63; i++) sizes[i] = cores[i * count / 63][axis + 2] - cores[i * count / 63][axis];
    std::nth_element(sizes, sizes + 31, sizes + 63, [](float a, float b) { return sort_key(a) < sort_key(b); });
    for (uint32_t i = 0; i < count; i++) {
      const float size = (cores[i][axis + 2] - cores[i][axis]) / sizes[31];
      order[i] = {order[i].key | uint32_t((size > 8) + (size > 64) + (size > 512)) << (28 + 2 * axis), i};
      along[i] = {sort_key(cores[i][axis] + cores[i][axis + 2]), i};
    }
    sort_items(along, spare);
    for (uint64_t i = 0, spread = 0, scale = (1ull << 46) / count; i < count; i++) {
      if (i && along[i].key != along[i - 1].key) {
        spread = i * scale >> 32;
        spread = (spread | spread << 8) & 0x00ff00ff, spread = (spread | spread << 4) & 0x0f0f0f0f;
        spread = (spread | spread << 2) & 0x33333333, spread = (spread | spread << 1) & 0x55555555;
      }
      order[along[i].index].key |= spread << axis;
    }
  }
  sort_items(order, spare);
  return order;
}

// Suppresses one group at a time: an image's boxes of one class.
template <class T> class Suppressor {
  static constexpr int L = lanes<uint32_t>, WIDE = lanes<double>;
  struct Boxes { Vec<double> x1, y1, x2, y2; };

  const T* corners;
  const int64_t row_stride;
  const double threshold, cut;
  const Item* members;  // of the group; an index is a box's place in its image
  std::vector<Node> cores;
  std::vector<uint32_t> merits, candidates;  // the best box has the highest merit, and a settled one 0
  std::vector<std::vector<Node>> tree;       // leaves first
  std::vector<Item> leaves;                  // the member in each slot of the leaves

  INLINE const T* address(uint32_t member) const { return corners + members[member].index * row_stride; }
  // The members `pick(0)`, `pick(1)`...
  template <class Pick> INLINE Boxes gather(Pick pick) const {
    Vec<T, WIDE> x1{}, y1{}, x2{}, y2{};
    UNROLL for (int lane = 0; lane < WIDE; lane++) {
      const T* from = address(pick(lane));
      x1[lane] = from[0], y1[lane] = from[1], x2[lane] = from[2], y2[lane] = from[3];
    }
    return {widen<double, T>(x1), widen<double, T>(y1), widen<double, T>(x2), widen<double, T>(y2)};
  }
  INLINE Boxes box(uint32_t member) const {
    const T* from = address(member);
    return {splat<double>(from[0]), splat<double>(from[1]), splat<double>(from[2]), splat<double>(from[3])};
  }

  INLINE uint64_t overlap(const Boxes& a, const Boxes& b) const {
    auto width = smaller(a.x2, b.x2) - larger(a.x1, b.x1);
    auto shared = width * (smaller(a.y2, b.y2) - larger(a.y1, b.y1));
    auto areas = (a.x2 - a.x1) * (a.y2 - a.y1) + (b.x2 - b.x1) * (b.y2 - b.y1);
    return bits((width > 0) & (shared > 0) & (shared / (areas - shared) > threshold));
  }

  // Nothing is cut where underflow could make the IoU inexact. No area, or an infinite one, means no core.
  void find_cores(size_t count) {
    for (size_t first = 0; first < count; first += WIDE) {
      const Boxes b = gather([&](int lane) { return std::min(first + lane, count - 1); });
      Vec<double> width = b.x2 - b.x1, height = b.y2 - b.y1, area = width * height;
      Vec<double> share = area > 1e-290 ? splat(cut) : Vec<double>{};
      share = (area > 0) & (area < infinity<double>) ? share : splat<double>(NAN);
      Vec<double> core[] = {b.x1 + share * width, b.y1 + share * height, b.x2 - share * width, b.y2 - share * height};
      UNROLL for (int s = 0; s < 4; s++)
        store(&cores[first / 16].side[s][first % 16], __builtin_convertvector(core[s], Vec<float, WIDE>));
    }
  }

  // The first of the members with the highest merit.
  INLINE uint32_t best_left() const {
    Vec<uint32_t> best{}, later{};  // `later`: how far before the end each lane found its best
    for (uint32_t first = 0; first < merits.size(); first += 64) {
      Vec<uint32_t> here{};
      UNROLL for (int i = 0; i < 64; i += L) here = larger(here, load_as<uint32_t>(&merits[first + i]));
      later = here > best ? splat<uint32_t>(merits.size() - first) : later;
      best = larger(best, here);
    }
    const uint32_t merit = fold<LARGEST>(best);
    const uint32_t first = merits.size() - fold<LARGEST>(best == merit ? later : Vec<uint32_t>{});
    uint64_t found = 0;
    UNROLL for (int i = 0; i < 64; i += L) found |= bits(load_as<uint32_t>(&merits[first + i]) == merit) << i;
    return first + lowest(found);
  }

  INLINE void settle(size_t member) { merits[member] = 0, cores[member / 16].side[0][member % 16] = NAN; }

  // Keep the best box left, and drop all that it overlaps. Returns how many boxes that settled.
  size_t settle_best(uint8_t* keep) {
    const uint32_t best = best_left();
    const Core core = cores[best / 16].core(best % 16);
    const Boxes kept = box(best);
    keep[members[best].index] = 1;
    settle(best);
    uint32_t *end = candidates.data(), *beaten = end;
    const Node* node = cores.data();
    for (size_t first = 0, size = merits.size(); first < size; first += 64) {
      uint64_t found = 0;
      UNROLL for (int n = 0; n < 4; n++) found |= node++->touching(core) << 16 * n;
      end = list_bits(found, first, end);
    }
    std::fill_n(end, WIDE, best);
    for (const uint32_t* at = candidates.data(); at < end; at += WIDE) {
      uint64_t found = overlap(kept, gather([&](int lane) { return at[lane]; }));
      UNROLL for (int lane = 0; lane < WIDE; lane++) *beaten = at[lane], beaten += (found >> lane) & (at + lane < end);
    }
    for (const uint32_t* at = candidates.data(); at < beaten; at++) settle(*at);
    return 1 + beaten - candidates.data();
  }

  bool overlaps_under(size_t level, size_t node, uint64_t slots, const Core& core, const Boxes& own) const {
    for (slots &= tree[level][node].touching(core); slots; slots &= slots - 1) {
      const size_t below = 16 * node + lowest(slots);
      if (level ? overlaps_under(level - 1, below, ~0ull, core, own) : overlap(own, box(leaves[below].index)))
        return true;
    }
    return false;
  }

  // Each box left, best first, searches a tree outwards from its own slot. The tree's shape is fixed by
  // all these boxes, but its bounds cover the kept ones alone.
  void settle_by_tree(size_t count, uint8_t* keep) {
    std::vector<Item> ranking, spare;
    for (uint32_t i = 0; i < count; i++)
      if (merits[i] && std::isnan(cores[i / 16].side[0][i % 16])) keep[members[i].index] = 1;
      else if (merits[i]) ranking.push_back({~merits[i], i});
    if (ranking.empty()) return;
    sort_items(ranking, spare);
    count = ranking.size();
    std::vector<Core> ranked(count);
    for (size_t i = 0; i < count; i++) ranked[i] = cores[ranking[i].index / 16].core(ranking[i].index % 16);
    leaves = spatial_order(ranked);
    for (size_t slot = 0; slot < count; slot++) {  // from here on, a key in the ranking is a slot
      Item& item = ranking[leaves[slot].index];
      item.key = slot, leaves[slot].index = item.index;
    }
    tree.clear();
    for (size_t nodes = count; nodes > 1 || tree.empty();) tree.emplace_back(nodes = (nodes + 15) / 16);
    for (size_t i = 0; i < count; i++) {
      const Item soon = ranking[std::min(i + 8, count - 1)];
      prefetch(address(soon.index));
      for (int line = 0; line < 4; line++) prefetch(&tree[0][soon.key / 16], 64 * line);
      const Boxes own = box(ranking[i].index);
      bool gone = false;
      for (size_t level = 0, slot = ranking[i].key; level < tree.size() && !gone; level++, slot /= 16)
        gone = overlaps_under(level, slot / 16, ~(1ull << slot % 16), ranked[i], own);
      for (size_t level = 0, slot = ranking[i].key; level < tree.size() && !gone; level++, slot /= 16)
        tree[level][slot / 16].include(slot % 16, ranked[i]);
      keep[members[ranking[i].index].index] = !gone;
    }
  }

 public:
  // The cut is a little short of t / (1 + t), to leave room for rounding.
  Suppressor(const Strided<2>& boxes, double t)
      : row_stride(boxes.stride(0)), threshold(t),
        cut(t >= 1 ? NAN : t < 1e-3 ? 0 : t / (1 + t) * (1 - 1e-6)) {}

  void suppress(const T* image, const uint32_t* keys, const Item* group, size_t count, uint8_t* keep) {
    corners = image, members = group;
    const size_t padded = (count + 63) / 64 * 64;
    cores.resize(std::max(cores.size(), padded / 16));
    candidates.resize(std::max(candidates.size(), padded + WIDE));
    merits.resize(padded);
    for (size_t i = 0; i < count; i++) merits[i] = std::max(~keys[members[i].index], 1u);
    find_cores(count);
    for (size_t i = count; i < padded; i++) settle(i);
    // A round needs no sorting but scans the whole group, so rounds go on only while they pay their way.
    for (size_t settled = 0, scanned = 0; settled < count; scanned += count) {
      if (scanned > (1 << 18) + 512 * settled + 512 * std::min<size_t>(count, 1024)) return settle_by_tree(count, keep);
      settled += settle_best(keep);
    }
  }
};

// Keys that rise as scores fall. For float64 they are ranks: a sort as float32, with its false ties put right.
template <class T> void find_keys(const T* scores, int64_t stride, std::vector<uint32_t>& keys) {
  for (size_t i = 0; i < keys.size(); i++) keys[i] = ~sort_key(scores[int64_t(i) * stride]);
  if constexpr (std::is_same_v<T, double>) {
    std::vector<Item> ranking(keys.size()), spare;
    for (uint32_t i = 0; i < keys.size(); i++) ranking[i] = {keys[i], i};
    sort_items(ranking, spare);
    auto better = [=](Item a, Item b) { return scores[a.index * stride] > scores[b.index * stride]; };
    for (auto first = ranking.begin(), stop = first; first != ranking.end(); first = stop) {
      while (stop != ranking.end() && stop->key == first->key) ++stop;
      if (stop - first > 1) std::stable_sort(first, stop, better);
    }
    for (uint32_t i = 0; i < keys.size(); i++) keys[ranking[i].index] = i;
  }
}

// Writes the indices kept to `kept`, and returns how many. `scores` and `classes` may be empty.
size_t run(Strided<2> boxes, Strided<1> scores, Dense<const uint32_t, 1> classes,
           Dense<const int64_t, 1> offsets, double threshold, Dense<int64_t, 1> kept) {
  const size_t total = boxes.shape(0);
  require(boxes.shape(1) == 4 && (holds<float>(boxes) || holds<double>(boxes)), "the boxes are not 4 floats");
  require(!total || boxes.stride(1) == 1, "the sides of a box are not adjacent");
  require(holds<float>(scores) || holds<double>(scores), "the scores are not floats");
  for (size_t size : {scores.size(), classes.size()}) require(!size || size == total, "the lengths differ");
  require(kept.size() == total, "the lengths differ");
  nb::gil_scoped_release unlocked;
  Suppressor<float> narrow(boxes, threshold);
  Suppressor<double> wide(boxes, threshold);
  std::vector<uint32_t> keys;
  std::vector<Item> items, spare;
  std::vector<uint8_t> keep;
  size_t written = 0, stop = 0;
  for (size_t image = 0; image + 1 < offsets.size(); image++) {
    const int64_t first = std::exchange(stop, offsets(image + 1)), stride = scores.stride(0);
    require(offsets(image) == first && size_t(first) <= stop && stop <= total, "the offsets are out of order");
    require(stop - first <= INT32_MAX, "too many boxes in one image");
    const uint32_t count = stop - first;
    keys.assign(count, 0), keep.assign(count, 0), items.resize(count);
    if (scores.size() && holds<float>(scores)) find_keys((const float*)scores.data() + first * stride, stride, keys);
    else if (scores.size()) find_keys((const double*)scores.data() + first * stride, stride, keys);

    for (uint32_t i = 0; i < count; i++) items[i] = {classes.size() ? classes(first + i) : 0, i};
    if (classes.size()) sort_items(items, spare);
    for (size_t from = 0, to = classes.size() ? 0 : count; from < count; from = to) {
      while (to < count && items[to].key == items[from].key) to++;
      const int64_t at = first * boxes.stride(0);
      if (holds<float>(boxes))
        narrow.suppress((const float*)boxes.data() + at, keys.data(), &items[from], to - from, keep.data());
      else wide.suppress((const double*)boxes.data() + at, keys.data(), &items[from], to - from, keep.data());
    }

    size_t survivors = 0;
    for (uint32_t i = 0; i < count; survivors += keep[i++]) items[survivors] = {keys[i], i};
    items.resize(survivors);
    sort_items(items, spare);
    for (Item item : items) kept(written++) = first + item.index;
  }
  return written;
}

#endif
