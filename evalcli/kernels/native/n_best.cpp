// The runners-up to each sequence's best path. kernels/n_best.py gives the method and the definition.
#ifndef VECTOR_BYTES
#define KERNEL_MODULE _n_best
#define KERNEL_FILE "n_best.cpp"
#include "module.h"
#else

// The path that follows `parent` after `token`, takes `tag` there, and the best way to it before.
struct Detour { double loss; int64_t parent, token, tag; };

class Search {
  static constexpr int L = lanes<double>;
  const int64_t tags, width, wanted;  // a row of tags is padded with -inf to whole vectors
  std::vector<double> leaving, into;  // [from][to] and [to][from], with a last row for the start and the end
  std::vector<double> trellis;        // [token][tag]: the best score of a path that ends there
  std::vector<int32_t> found;         // [path][token]
  std::vector<Detour> waiting;        // least loss first, and no more than can still be taken

  static INLINE Vec<double> at(const double* row, int64_t tag) { return load<Vec<double>>(row + tag); }

  template <int V> INLINE void advance(double* row, int64_t& to) const {
    const double* before = row - width;
    for (; to + V * L <= width; to += V * L) {
      Vec<double> best[V];
      UNROLL for (int v = 0; v < V; v++) best[v] = splat(-infinity<double>);
      for (int64_t from = 0; from < tags; from++)
        UNROLL for (int v = 0; v < V; v++)
          best[v] = larger(best[v], before[from] + at(&leaving[from * width], to + v * L));
      UNROLL for (int v = 0; v < V; v++) store(row + to + v * L, best[v]);
    }
  }

  template <class Stored> void forward(const Stored* emissions, int64_t length) {
    trellis.resize(std::max<size_t>(trellis.size(), length * width));
    std::copy_n(&leaving[tags * width], width, trellis.data());
    for (int64_t token = 0; token < length; token++) {
      double* row = &trellis[token * width];
      int64_t to = 0;
      if (token) advance<8>(row, to), advance<3>(row, to), advance<2>(row, to), advance<1>(row, to);
      for (int64_t tag = 0; tag < tags; tag++) row[tag] += emissions[token * tags + tag];
    }
  }

  // Complete `path` from `detour` back to its start, and note where it could have turned off.
  void trace(const Detour& detour, int64_t number, int32_t* path, size_t room) {
    double limit = waiting.size() < room ? infinity<double> : room ? waiting.back().loss : 0;
    for (int64_t token = detour.token - 1, next = detour.tag; token >= 0; token--) {
      const double *row = &trellis[token * width], *moves = &into[next * width];
      Vec<double> largest = at(row, 0) + at(moves, 0);
      for (int64_t tag = L; tag < width; tag += L) largest = larger(largest, at(row, tag) + at(moves, tag));
      const double best = fold<LARGEST>(largest);
      next = -1;
      for (int64_t first = 0; first < width; first += 64) {
        uint64_t equal = 0, near = 0;
        for (int64_t tag = first; tag < std::min(width, first + 64); tag += L) {
          const Vec<double> sums = at(row, tag) + at(moves, tag);
          equal |= bits(sums == best) << (tag - first);
          near |= bits(detour.loss + (best - sums) < limit) << (tag - first);
        }
        if (next < 0 && equal) next = first + lowest(equal), near &= ~(equal & -equal);
        for (; near; near &= near - 1) {
          const int64_t tag = first + lowest(near);
          const Detour other{detour.loss + (best - (row[tag] + moves[tag])), number, token, tag};
          if (!(other.loss < limit)) continue;
          if (waiting.size() == room) waiting.pop_back();
          auto by_loss = [](const Detour& a, const Detour& b) { return a.loss < b.loss; };
          waiting.insert(std::upper_bound(waiting.begin(), waiting.end(), other, by_loss), other);
          if (waiting.size() == room) limit = waiting.back().loss;
        }
      }
      path[token] = next = std::clamp<int64_t>(next, 0, tags - 1);
    }
  }

 public:
  Search(int64_t tags, int64_t wanted, const double* transitions, const double* start, const double* end)
      : tags(tags), width((tags + L - 1) / L * L), wanted(wanted),
        leaving((tags + 1) * width, -infinity<double>), into(leaving) {
    for (int64_t from = 0; from < tags; from++)
      for (int64_t to = 0; to < tags; to++)
        leaving[from * width + to] = into[to * width + from] = transitions[from * tags + to];
    std::copy_n(start, tags, &leaving[tags * width]);
    std::copy_n(end, tags, &into[tags * width]);
  }

  // `paths` has room for `wanted`, and holds the first already. `losses` are all +inf but the first.
  template <class Stored> void find(const Stored* emissions, int64_t length, int32_t* paths, double* losses) {
    forward(emissions, length);
    found.resize(std::max<size_t>(found.size(), wanted * length));
    waiting.assign(1, {0, 0, length, tags});
    for (int64_t number = 0, kept = 1; kept < wanted && number < wanted && !waiting.empty(); number++) {
      const Detour detour = waiting.front();
      waiting.erase(waiting.begin());
      int32_t* path = &found[number * length];
      if (number) std::copy_n(&found[detour.parent * length], length, path), path[detour.token] = detour.tag;
      trace(detour, number, path, wanted - 1 - number);
      if (std::equal(path, path + length, paths)) continue;
      std::copy_n(path, length, paths + kept * length);
      losses[kept++] = detour.loss;
    }
  }
};

// Sequence i has `losses.shape(1)` paths of its length, from `offsets[i]` times as many on.
void run(AnyDense<2> emissions, Dense<const int64_t, 1> starts, Dense<const int64_t, 1> offsets,
         Dense<const double, 2> transitions, Dense<const double, 1> start, Dense<const double, 1> end,
         Dense<int32_t, 1> paths, Dense<double, 2> losses) {
  const size_t count = starts.size(), tags = emissions.shape(1), wanted = losses.shape(1);
  for (size_t size : {transitions.shape(0), transitions.shape(1), start.size(), end.size()})
    require(size == tags && tags > 0 && tags <= INT32_MAX, "the arrays differ in their number of tags");
  require(offsets.size() == count + 1 && losses.shape(0) == count && wanted, "the arrays differ in length");
  const bool narrow = holds<float>(emissions);
  require(narrow || holds<double>(emissions), "no loop for this precision");
  nb::gil_scoped_release unlocked;
  Search search(tags, wanted, transitions.data(), start.data(), end.data());
  for (size_t s = 0; s < count; s++) {
    const size_t row = starts(s), from = offsets(s), to = offsets(s + 1), rows = emissions.shape(0);
    if (from == to) continue;
    require(from < to && to <= paths.size() / wanted && row < rows && to - from <= rows - row,
            "a sequence is out of range");
    auto find = [&](auto* all) { search.find(all + row * tags, to - from, &paths(from * wanted), &losses(s, 0)); };
    narrow ? find((const float*)emissions.data()) : find((const double*)emissions.data());
  }
}

#endif
