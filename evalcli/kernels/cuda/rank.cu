// Given: the type Score. `lanes` threads, a power of two up to 32, read a row once, 16 bytes at a time.

enum Ties { FIRST, LAST, OPTIMISTIC, PESSIMISTIC };
constexpr int WIDTH = 16 / sizeof(Score);
constexpr int DEPTH = sizeof(Score) < 4 ? sizeof(Score) : 4;  // loads in flight per thread

extern "C" __global__ void rank(const Score* __restrict__ scores, const void* labels, i64 label_type,
                                i64 rows, i64 class_count, i64 ties, i64 lane_count, int* ranks, bool* tied,
                                int* tops) {
  const int classes = class_count, lanes = lane_count, lane = threadIdx.x & (lanes - 1);
  const i64 wanted = thread_index() >> __popc(lanes - 1);
  const i64 row = min(wanted, rows - 1);  // spare threads repeat the last row: shuffles need whole warps
  const Score* mine = scores + row * classes;
  const int label = min(max((int)number_at(labels, label_type, row), 0), classes - 1);
  const bool last = ties == LAST, below_wins = ties == FIRST || ties == PESSIMISTIC;
  const bool above_wins = last || ties == PESSIMISTIC;

  const auto own = key(mine[label]);
  auto best = own;
  int ahead = 0, top = -1, equal = 0, broken = 0;
  auto visit = [&](Score score, int c) {  // in rising order of c
    broken |= is_nan(score);
    const auto k = key(score);
    if (k < own || c == label) return;
    equal |= k == own;
    ahead += k > own || (c < label ? below_wins : above_wins);
    if (k > best || (k == best && (last || top < 0))) best = k, top = c;
  };

  // A row need not start or end on a 16-byte boundary.
  const int head = min((int)(-(row * classes) & (WIDTH - 1)), classes), packs = (classes - head) / WIDTH;
  const auto* body = (const Pack<Score, WIDTH>*)(mine + head);
  for (int c = lane; c < head; c += lanes) visit(mine[c], c);
  for (int first = lane; first < packs; first += DEPTH * lanes) {
    Pack<Score, WIDTH> loaded[DEPTH];
#pragma unroll
    for (int d = 0; d < DEPTH; d++) loaded[d] = load(body + min(first + d * lanes, packs - 1));
#pragma unroll
    for (int d = 0; d < DEPTH; d++) {
      bool matters = false;  // few scores reach the label's
#pragma unroll
      for (const Score score : loaded[d].at) matters |= (key(score) >= own) | is_nan(score);
      if (!matters || first + d * lanes >= packs) continue;
#pragma unroll
      for (int j = 0; j < WIDTH; j++) visit(loaded[d].at[j], head + (first + d * lanes) * WIDTH + j);
    }
  }
  for (int c = head + packs * WIDTH + lane; c < classes; c += lanes) visit(mine[c], c);

  for (int step = lanes / 2; step; step /= 2) {
    ahead += __shfl_xor_sync(WARP, ahead, step);
    equal |= __shfl_xor_sync(WARP, equal, step);
    broken |= __shfl_xor_sync(WARP, broken, step);
    const auto k = __shfl_xor_sync(WARP, best, step);
    const int c = __shfl_xor_sync(WARP, top, step);
    if (c >= 0 && (top < 0 || k > best || (k == best && (c > top) == last))) best = k, top = c;
  }
  if (lane || wanted >= rows) return;
  ranks[row] = broken ? -1 : ahead;
  tied[row] = equal && !broken;
  tops[row] = ahead && !broken ? top : label;
}
