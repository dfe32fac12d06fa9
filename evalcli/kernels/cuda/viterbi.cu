// Given: Sum, float or double, and BUNDLE, the sequences that share each transition a thread loads.
//
// The forward pass keeps scores alone, so its inner loop is one add and one max. The way back repeats the
// additions into the one tag that the path took, and finds where it came from.

using Bundle = Pack<Sum, BUNDLE>;
struct Sequence { i64 start, length, offset, index; };  // its emissions, and where its path and score go
constexpr bool SINGLE = sizeof(Sum) == 4;

__device__ inline double add(double a, double b) { return a + b; }
__device__ inline double larger(double a, double b) { return a > b ? a : b; }
__device__ inline Sum infinity(int sign) {
  return SINGLE ? (Sum)__int_as_float(sign < 0 ? 0xff800000 : 0x7f800000)
                : (Sum)__longlong_as_double(sign < 0 ? 0xfff0000000000000 : 0x7ff0000000000000);
}
__device__ inline Sum emission_at(const void* emissions, i64 type, i64 i) {
  if constexpr (SINGLE)
    return type == 'f' ? ((const float*)emissions)[i] : half_to_float(((const Half*)emissions)[i].bits);
  else
    return number_at(emissions, type, i);
}

// `moves` is (tags + 1, tags) as [from, to], and its last row is from the start. `into` is the same as
// [to, from], and its last row is into the end. Rounding to Sum must not bring in +inf.
extern "C" __global__ void lay_out(const void* transitions, i64 transition_type, const void* start,
                                   i64 start_type, const void* end, i64 end_type, i64 tags, Sum* moves,
                                   Sum* into) {
  auto rounded = [](double x) -> Sum {
    if constexpr (SINGLE) return double_to_float(x < 0x1.fffffep127 ? x : 0x1.fffffep127);
    else return x;
  };
  const i64 i = thread_index(), row = i / tags, column = i % tags;
  if (row < tags) {
    moves[i] = into[column * tags + row] = rounded(number_at(transitions, transition_type, i));
  } else if (row == tags) {
    moves[i] = rounded(number_at(start, start_type, column));
    into[i] = rounded(number_at(end, end_type, column));
  }
}

// Sequences come longest first, padded with empty ones to fill the last block. A team of threads, one a tag,
// takes a bundle. `forward` is (tokens, tags): the best score of a path that ends in each tag.
extern "C" __global__ void __launch_bounds__(512, 2)
    viterbi(const void* __restrict__ emissions, i64 type, const Sequence* __restrict__ sequences,
            i64 tag_count, const Sum* __restrict__ moves, const Sum* __restrict__ into, Sum* forward,
            int* paths, double* scores) {
  const int tags = tag_count, threads = blockDim.x, thread = threadIdx.x;
  const int width = min(tags, threads), teams = threads / width, team = thread / width, held = teams * BUNDLE;
  sequences += (i64)blockIdx.x * held;
  const i64 steps = sequences[0].length;

  const Sequence* mine = sequences + min(team, teams - 1) * BUNDLE;
  auto recent = [&](i64 t) { return (Bundle*)dynamic_shared + ((int)(t & 1) * teams + team) * tags; };
  for (i64 t = 0; t < steps; t++) {
    for (int to = thread % width; to < tags && team < teams && t < mine->length; to += width) {
      Bundle emitted, best;
#pragma unroll
      for (int s = 0; s < BUNDLE; s++) {
        emitted.at[s] =
            t < mine[s].length ? emission_at(emissions, type, (mine[s].start + t) * tags + to) : 0;
        best.at[s] = t ? infinity(-1) : moves[(i64)tags * tags + to];
      }
      if (t) {
        // A lone sequence needs no shared memory, and so may have any number of tags.
        const Bundle* before =
            BUNDLE > 1 ? recent(t - 1) : (const Bundle*)(forward + (mine->offset + t - 1) * tags);
        const Sum* column = moves + to;
#pragma unroll 8
        for (int from = 0; from < tags; from++, column += tags) {
          const Sum move = *column;
          const Bundle source = before[from];
#pragma unroll
          for (int s = 0; s < BUNDLE; s++) best.at[s] = larger(best.at[s], add(source.at[s], move));
        }
      }
#pragma unroll
      for (int s = 0; s < BUNDLE; s++) {
        best.at[s] = add(best.at[s], emitted.at[s]);
        if (t < mine[s].length) forward[(mine[s].offset + t) * tags + to] = best.at[s];
      }
      if (BUNDLE > 1) recent(t)[to] = best;
    }
    __syncthreads();
  }

  // The way back: `lanes` threads to a sequence. All of them make every turn, as shuffles need whole warps.
  int lanes = 32;
  while (lanes > 1 && lanes * held > threads) lanes /= 2;
  const int lane = thread % lanes;
  for (int first = 0; first < held; first += threads / lanes) {
    const int slot = first + thread / lanes;
    const Sequence sequence = slot < held ? sequences[slot] : Sequence{};
    int tag = tags, spoiled = 0;
    double score = 0;
    for (i64 t = steps - 1; t >= 0; t--) {
      const bool live = t < sequence.length;
      const Sum *row = forward + (live ? sequence.offset + t : 0) * tags, *move = into + (i64)tag * tags;
      auto best = key(infinity(-1));
      int origin = 0;
#pragma unroll 4
      for (int from = live ? lane : tags; from < tags; from += lanes) {
        const Sum sum = add(row[from], move[from]);
        spoiled |= is_nan(sum) | (key(sum) == key(infinity(1)));  // as it is wherever the row is NaN or +inf
        if (key(sum) > best) best = key(sum), origin = from;
      }
      for (int step = lanes / 2; step; step /= 2) {
        const auto k = __shfl_xor_sync(WARP, best, step);
        const int from = __shfl_xor_sync(WARP, origin, step);
        if (k > best || (k == best && from < origin)) best = k, origin = from;
      }
      if (!live) continue;
      if (tag == tags) score = to_double(add(row[origin], move[origin]));
      tag = origin;
      if (!lane) paths[sequence.offset + t] = tag;
    }
    for (int step = lanes / 2; step; step /= 2) spoiled |= __shfl_xor_sync(WARP, spoiled, step);
    if (lane || !sequence.length) continue;
    if (spoiled) score = __longlong_as_double(0x7ff8000000000000);
    scores[sequence.index] = score == 0 ? 0 : score;  // which zero a maximum returns depends on its order
    if (score - score != 0)
      for (i64 t = 0; t < sequence.length; t++) paths[sequence.offset + t] = 0;
  }
}
