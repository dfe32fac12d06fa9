// Viterbi with the tags across the lanes. The forward pass keeps scores alone, which takes one addition
// and one maximum a move; the way back repeats the sums of one tag a token to find its predecessor.
#ifndef VECTOR_BYTES
#define KERNEL_MODULE _viterbi
#define KERNEL_FILE "viterbi.cpp"
#include "module.h"
#else

constexpr int TEAM = 4;  // sequences in step: they share each load of the transitions, and hide latency
constexpr size_t CACHE_BYTES = 1 << 18;
constexpr int64_t TRELLIS_BYTES = 8 << 20;  // beyond this, scores are recomputed from checkpoints

struct Sequence {
  int64_t first_row, length;
  int32_t* path;  // zeros at first
  double* score;
};

template <class T, class Stored> class Decoder {
  static constexpr int L = lanes<T>;
  struct alignas(VECTOR_BYTES) Slot { T lane[L]; };
  static INLINE Vec<T> get(const Slot& slot) { return load<Vec<T>>(&slot); }

  const Stored *emissions, *emissions_end;
  const int64_t tags, width;  // a row of tags is `width` slots, padded with -inf
  std::vector<Slot> leaving;  // [slot of to][from]
  std::vector<Slot> into;     // [to][slot of from]; then a row for the end, and one for the start
  std::vector<Slot> trellis;  // [token][sequence][slot]: the best score of a path that ends in each tag
  std::vector<Slot> checkpoints;

  INLINE Vec<T> emission(const Sequence& sequence, int64_t token, int64_t slot) const {
    const Vec<T> impossible = splat(-infinity<T>);
    if (token >= sequence.length) return impossible;
    const Stored* from = emissions + (sequence.first_row + token) * tags + slot * L;
    Vec<Stored, L> stored{};
    if (emissions_end - from >= L) stored = load<Vec<Stored, L>>(from);
    else for (int lane = 0; lane < emissions_end - from; lane++) stored[lane] = from[lane];
    return lane_numbers<T>() < int32_t(tags - slot * L) ? widen<T, Stored>(stored) : impossible;
  }

  // Fill `row` from the row before it, for N sequences and V slots at a time, from `slot` on.
  template <int N, int V>
  INLINE void advance(const Sequence* team, int64_t token, Slot* row, int64_t& slot, Mask<T>* sound) const {
    const T* before = (const T*)(row - N * width);
    for (; slot + V <= width; slot += V) {
      Vec<T> best[N][V];
      UNROLL for (int n = 0; n < N; n++)
        UNROLL for (int v = 0; v < V; v++)
          best[n][v] = token ? splat(-infinity<T>) : get(into[(tags + 1) * width + slot + v]);
      const Slot* moves = &leaving[slot * tags];
      for (int64_t from = 0, stop = token ? tags : 0; from < stop; from++)
        UNROLL for (int n = 0; n < N; n++)
          UNROLL for (int v = 0; v < V; v++)
            best[n][v] = larger(best[n][v], before[n * width * L + from] + get(moves[v * tags + from]));
      UNROLL for (int n = 0; n < N; n++)
        UNROLL for (int v = 0; v < V; v++) {
          Vec<T> score = best[n][v] + emission(team[n], token, slot + v);
          sound[n] &= score < infinity<T>;
          *(Vec<T>*)&row[n * width + slot + v] = score;  // unlike `store`, this cannot alias the members
        }
    }
  }

  // The trellis's row 0 holds the token before `first`.
  template <int N> void forward(const Sequence* team, int64_t first, int64_t stop, Mask<T>* sound) {
    for (int64_t token = first; token < stop; token++) {
      Slot* row = &trellis[(token - first + 1) * N * width];
      int64_t slot = 0;
      if constexpr (N == 1) advance<N, 4>(team, token, row, slot, sound);
      if constexpr (N <= TEAM || VECTOR_BYTES == 64) advance<N, 2>(team, token, row, slot, sound);
      advance<N, 1>(team, token, row, slot, sound);
    }
  }

  // The lowest tag from which `to` is best reached, and that best score.
  INLINE int64_t predecessor(const Slot* row, int64_t to, T& score) const {
    const Slot* moves = &into[to * width];
    Vec<T> best = get(row[0]) + get(moves[0]);
    for (int64_t slot = 1; slot < width; slot++) best = larger(best, get(row[slot]) + get(moves[slot]));
    score = fold<LARGEST>(best);
    for (int64_t first = 0; first < width; first += 64 / L) {
      uint64_t found = 0;
      for (int64_t slot = first; slot < std::min(width, first + 64 / L); slot++)
        found |= bits(get(row[slot]) + get(moves[slot]) == score) << (slot - first) * L;
      if (found) return std::min(first * L + lowest(found), tags - 1);
    }
    return 0;
  }

  template <int N> void decode(const Sequence* team) {
    const int64_t length = team[0].length, row = N * width;
    const int64_t span = std::min(length, std::max<int64_t>(256, TRELLIS_BYTES / (row * sizeof(Slot))));
    const int64_t last = (length - 1) / span;
    trellis.resize(std::max<size_t>(trellis.size(), (span + 1) * row));
    checkpoints.resize(last * row);
    Mask<T> sound[N];  // no score was NaN or +inf
    int64_t tag[N];    // the tag after the current token, or -1 where there is no path to trace
    for (int n = 0; n < N; n++) sound[n] = ~Mask<T>{};
    for (int64_t part = 0; part <= last; part++) {
      if (part) std::copy_n(&trellis[span * row], row, &trellis[0]);
      if (part < last) std::copy_n(&trellis[0], row, &checkpoints[part * row]);
      forward<N>(team, part * span, std::min(length, (part + 1) * span), sound);
    }
    for (int n = 0; n < N; n++) tag[n] = bits(~sound[n]) ? -1 : tags, *team[n].score = NAN;
    for (int64_t part = last; part >= 0; part--) {
      const int64_t first = part * span, stop = std::min(length, first + span);
      if (part < last) {
        std::copy_n(&checkpoints[part * row], row, &trellis[0]);
        forward<N>(team, first, stop, sound);
      }
      for (int64_t token = stop - 1; token >= first; token--)
        UNROLL for (int n = 0; n < N; n++) {
          if (tag[n] < 0 || token >= team[n].length) continue;
          T score;
          tag[n] = predecessor(&trellis[(token - first + 1) * row + n * width], tag[n], score);
          if (token == team[n].length - 1) {
            if (score < infinity<T>) *team[n].score = score + 0.0;  // never -0
            if (std::isinf(score)) tag[n] = -1;
          }
          if (tag[n] >= 0) team[n].path[token] = tag[n];
        }
    }
  }

 public:
  Decoder(const AnyDense<2>& scores, const T* transitions, const T* start, const T* end)
      : emissions((const Stored*)scores.data()), emissions_end(emissions + scores.size()),
        tags(scores.shape(1)), width((tags + L - 1) / L) {
    Slot padding;
    std::fill_n(padding.lane, L, -infinity<T>);
    leaving.assign(width * tags, padding);
    into.assign((tags + 2) * width, padding);
    for (int64_t block = 0; block < width; block++)
      for (int64_t to = 0; to < tags; to++)
        for (int64_t from = block * L; from < std::min(tags, block * L + L); from++)
          leaving[to / L * tags + from].lane[to % L] = into[to * width + block].lane[from - block * L] =
              transitions[from * tags + to];
    std::copy_n(end, tags, (T*)&into[tags * width]);
    std::copy_n(start, tags, (T*)&into[(tags + 1) * width]);
  }

  void decode_all(const std::vector<Sequence>& sequences) {
    for (size_t i = 0; i < sequences.size();) {
      auto alike = [&](size_t count, size_t other) {
        return i + count <= sequences.size() && 2 * sequences[i + other].length >= sequences[i].length;
      };
      // Transitions that outgrow the cache are worth sharing more widely.
      if (leaving.size() * sizeof(Slot) > CACHE_BYTES && alike(2 * TEAM, TEAM + 1)) decode<2 * TEAM>(&sequences[i]), i += 2 * TEAM;
      else if (alike(TEAM, 1)) decode<TEAM>(&sequences[i]), i += TEAM;
      else decode<1>(&sequences[i++]);
    }
  }
};

// Decodes the sequences in `order`, longest first, in the precision of `transitions`.
void run(AnyDense<2> emissions, Dense<const int64_t, 1> starts, Dense<const int64_t, 1> offsets,
         Dense<const int64_t, 1> order, AnyDense<2> transitions, AnyDense<1> start, AnyDense<1> end,
         Dense<int32_t, 1> paths, Dense<double, 1> scores) {
  const size_t count = starts.size(), tags = emissions.shape(1);
  for (size_t size : {transitions.shape(0), transitions.shape(1), start.size(), end.size()})
    require(size == tags && tags > 0 && tags <= INT32_MAX, "the arrays differ in their number of tags");
  require(start.dtype() == transitions.dtype() && end.dtype() == transitions.dtype(), "the precisions differ");
  require(offsets.size() == count + 1 && scores.size() == count, "the arrays differ in length");
  nb::gil_scoped_release unlocked;
  std::vector<Sequence> sequences;
  for (size_t i = 0; i < order.size(); i++) {
    const size_t s = order(i);
    require(s < count, "no such sequence");
    const size_t row = starts(s), from = offsets(s), to = offsets(s + 1), rows = emissions.shape(0);
    require(from < to && to <= paths.size() && row < rows && to - from <= rows - row, "a sequence is out of range");
    require(!i || int64_t(to - from) <= sequences.back().length, "the sequences are not longest first");
    sequences.push_back({int64_t(row), int64_t(to - from), &paths(from), &scores(s)});
  }
  auto decode_if = [&](auto sum, auto stored) {
    using T = decltype(sum);
    if (!holds<T>(transitions) || !holds<decltype(stored)>(emissions)) return false;
    Decoder<T, decltype(stored)>(emissions, (const T*)transitions.data(), (const T*)start.data(),
                                 (const T*)end.data()).decode_all(sequences);
    return true;
  };
  require(decode_if(0.f, Half{}) || decode_if(0.f, 0.f) || decode_if(0., 0.f) || decode_if(0., 0.),
          "no loop for these precisions");
}

#endif
