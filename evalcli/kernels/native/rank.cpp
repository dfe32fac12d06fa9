// Counts the scores that outrank each row's label.
#ifndef VECTOR_BYTES
#define KERNEL_MODULE _rank
#define KERNEL_FILE "rank.cpp"
#include "module.h"
#else

constexpr int64_t FEW_CLASSES = 40;  // under this, a lane takes a row; from here, a row takes whole vectors

struct Job {
  int64_t rows, classes;
  const int64_t* labels;
  bool earlier_wins, later_wins;  // whether an equal score on that side of the label outranks it
  int32_t* rank;
  bool* tied;
  int32_t* top;

  bool last_wins() const { return later_wins && !earlier_wins; }
  int64_t label(int64_t row) const {
    int64_t label = labels[row];
    require(label >= 0 && label < classes, "a label is out of range");
    return label;
  }
};

template <class T, class Stored> void rank_narrow(const Stored* scores, const Job job) {
  constexpr int L = lanes<T>;
  const Mask<T> none{}, earlier = job.earlier_wins ? ~none : none, later = job.later_wins ? ~none : none;
  for (int64_t first = 0; first < job.rows; first += L) {
    const Stored* row[L];
    Vec<Stored, L> stored{};
    Mask<T> label{};
    UNROLL for (int lane = 0; lane < L; lane++) {
      int64_t r = std::min(first + lane, job.rows - 1), own_class = job.label(r);
      row[lane] = scores + r * job.classes;
      label[lane] = own_class;
      stored[lane] = row[lane][own_class];
    }
    Vec<T> own = widen<T, Stored>(stored), best = splat(-infinity<T>);
    Mask<T> rank{}, tied{}, broken{}, here{}, top = -(label == 0);  // the first class but the label
    for (int64_t c = 0; c < job.classes; c++, here += 1) {
      UNROLL for (int lane = 0; lane < L; lane++) stored[lane] = row[lane][c];
      Vec<T> score = widen<T, Stored>(stored);
      Mask<T> other = here != label, equal = (score == own) & other;
      rank -= (score > own) | (equal & (here < label ? earlier : later));
      tied |= equal;
      broken |= score != score;
      Mask<T> better = other & (job.last_wins() ? score >= best : score > best);
      top = better ? here : top;
      best = better ? score : best;
    }
    rank |= broken;
    tied &= ~broken;
    top = rank > 0 ? top : label;
    for (int lane = 0; lane < std::min<int64_t>(L, job.rows - first); lane++) {
      job.rank[first + lane] = rank[lane];
      job.tied[first + lane] = tied[lane];
      job.top[first + lane] = top[lane];
    }
  }
}

// A bit for each of the classes from `first` on, a vector's worth or to the row's end, that scores `value`.
template <class T, class Stored>
INLINE uint64_t matches(const Stored* row, int64_t classes, int64_t first, T value) {
  int64_t at = std::min(first, classes - lanes<T>);
  return bits(load_as<T>(row + at) == value) >> (first - at);
}

template <class T, class Stored> void rank_wide(const Stored* row, const Job job) {
  constexpr int L = lanes<T>;
  const int64_t classes = job.classes, whole = (classes - 1) / L * L;
  // The last vector ends with the row, so it repeats some classes.
  const Mask<T> fresh = lane_numbers<T>() >= int32_t(L - (classes - whole));
  for (int64_t r = 0; r < job.rows; r++, row += classes) {
    const int64_t label = job.label(r);
    const T own = widen<T, Stored>(Vec<Stored, L>{row[label]})[0];
    Vec<T> best = load_as<T>(row + classes - L);
    Mask<T> above = (best > own) & fresh, equal = (best == own) & fresh, broken = best != best;
    PRAGMA(GCC unroll 4) for (int64_t c = 0; c < whole; c += L) {
      prefetch(row + c, 4096);
      Vec<T> score = load_as<T>(row + c);
      above += score > own;
      equal += score == own;
      broken |= score != score;
      best = larger(best, score);
    }
    int64_t rank = -fold<SUM>(above), equals = -fold<SUM>(equal) - 1, top = label;
    if (bits(broken)) rank = -1, equals = 0;
    if (equals > 0) {
      int64_t earlier = 0;
      for (int64_t c = 0; c < label; c += L) {
        uint64_t before_label = (1ull << std::min<int64_t>(L, label - c)) - 1;
        earlier += __builtin_popcountll(matches(row, classes, c, own) & before_label);
      }
      rank += job.earlier_wins * earlier + job.later_wins * (equals - earlier);
    }
    if (rank > 0) {
      const T highest = fold<LARGEST>(best);
      for (int64_t c = 0; c < classes && (top == label || job.last_wins()); c += L)
        for (uint64_t found = matches(row, classes, c, highest); found; found &= found - 1)
          if (top == label || job.last_wins()) top = c + lowest(found);
    }
    job.rank[r] = rank, job.tied[r] = equals > 0, job.top[r] = top;
  }
}

template <class T, class Stored> void rank_rows(const void* scores, const Job& job) {
  nb::gil_scoped_release unlocked;
  (job.classes < FEW_CLASSES ? rank_narrow<T, Stored> : rank_wide<T, Stored>)((const Stored*)scores, job);
}

void run(AnyDense<2> scores, Dense<const int64_t, 1> labels, bool earlier_wins, bool later_wins,
         Dense<int32_t, 1> rank, Dense<bool, 1> tied, Dense<int32_t, 1> top) {
#if VECTOR_BYTES == 64  // filling sixteen lanes one by one takes more than twice as long as filling eight
  if (scores.shape(1) < FEW_CLASSES) return avx2::run(scores, labels, earlier_wins, later_wins, rank, tied, top);
#endif
  for (size_t size : {labels.size(), rank.size(), tied.size(), top.size()})
    require(size == scores.shape(0), "the arrays differ in length");
  require(scores.shape(1) <= INT32_MAX, "too many classes");
  Job job{int64_t(scores.shape(0)), int64_t(scores.shape(1)), labels.data(), earlier_wins, later_wins,
          rank.data(), tied.data(), top.data()};
  if (holds<Half>(scores)) return rank_rows<float, Half>(scores.data(), job);
  if (holds<float>(scores)) return rank_rows<float, float>(scores.data(), job);
  require(holds<double>(scores), "the scores are not floats");
  rank_rows<double, double>(scores.data(), job);
}

#endif
