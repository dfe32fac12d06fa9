// Given: Label and Prediction, unsigned types of the masks' widths. Only bit patterns are compared.
//
// A block counts one tile of one image in shared memory, and then adds its cells to a hash table that all
// blocks share. A cell is named by a witness: 1 + the position of any pixel that holds its pair of values.
// So one compare-and-swap claims a cell, however wide the values and however many the classes.

constexpr int NARROW = sizeof(Label) < sizeof(Prediction) ? sizeof(Label) : sizeof(Prediction);
constexpr int WIDTH = sizeof(Label) == 8 || sizeof(Prediction) == 8 ? 4 : 16 / NARROW;  // pixels per load

template <class Word> struct Cell { Word witness, count; };
struct Status { u64 full, cells; };

// Add `count` to the cell of pixel `at`, which lies in [first, stop). False if `probes` slots were taken.
template <class Word>
__device__ __noinline__ bool insert(Cell<Word>* table, u64 slots, int probes, const Label* labels,
                                    const Prediction* predictions, Word first, Word stop, Word at,
                                    Word count) {
  const Label label = labels[at];
  const Prediction prediction = predictions[at];
  auto mix = [](u64 x) { return x *= 0x9e3779b97f4a7c15, x ^ x >> 32; };
  const u64 hash = mix(mix(mix(mix(first) + label) + prediction));
  for (int probe = 0; probe < probes; probe++) {
    Cell<Word>& cell = table[(hash + probe) & (slots - 1)];
    const Word seen = atomicCAS(&cell.witness, (Word)0, at + 1);
    if (!seen ||
        (seen > first && seen <= stop && labels[seen - 1] == label && predictions[seen - 1] == prediction)) {
      atomicAdd(&cell.count, count);
      return true;
    }
  }
  return false;
}

// With few classes, `side` is their number plus one for `void_value`, and a pair indexes the shared table
// directly. With many, `side` is 0 and the shared table is hashed too.
extern "C" __global__ void count_pairs(const Label* __restrict__ labels,
                                       const Prediction* __restrict__ predictions, i64 pixels,
                                       i64 tile_pixels, i64 side, i64 void_value, i64 near_slots,
                                       Cell<u64>* table, i64 slots, Status* status) {
  auto* near = (Cell<unsigned>*)dynamic_shared;
  for (int slot = threadIdx.x; slot < near_slots; slot += blockDim.x) near[slot] = {0, 0};
  __syncthreads();

  const i64 tiles = (pixels + tile_pixels - 1) / tile_pixels, image = blockIdx.x / tiles * pixels;
  const i64 start = image + blockIdx.x % tiles * tile_pixels, origin = start & -WIDTH;
  const int first = start - origin, stop = min(start + tile_pixels, image + pixels) - origin;
  const Label* tile_labels = labels + origin;  // aligned, and so up to WIDTH - 1 pixels before the tile
  const Prediction* tile_predictions = predictions + origin;

  auto spill = [&](int at, unsigned count) {
    if (!insert<u64>(table, slots, 64, labels, predictions, image, image + pixels, origin + at, count))
      atomicAdd(&status->full, 1ull);
  };
  const unsigned edge = side, classes = edge ? edge - 1 : 0;
  auto index = [&](auto x) {
    return x < classes ? (unsigned)x : x == (decltype(x))void_value ? classes : edge;
  };

  // Masks are mostly runs of one pair, so a thread counts in a register until its pair changes.
  Label label = 0;
  Prediction prediction = 0;
  unsigned run = 0, witness = 0;
  auto flush = [&] {
    const unsigned row = index(label), column = index(prediction);
    if (row < edge && column < edge) {
      Cell<unsigned>& cell = near[row * edge + column];
      if (!atomicAdd(&cell.count, run)) cell.witness = witness + 1;
    } else if (edge ||
               !insert<unsigned>(near, near_slots, 4, tile_labels, tile_predictions, 0, stop, witness, run)) {
      spill(witness, run);
    }
  };
  auto visit = [&](Label l, Prediction p, int at) {
    if (l != label || p != prediction) {
      if (run) flush();
      label = l, prediction = p, run = 0;
    }
    witness = at, run++;
  };
  for (int at = threadIdx.x * WIDTH; at < stop; at += blockDim.x * WIDTH) {
    if (at >= first && at + WIDTH <= stop) {
      const auto l = load((const Pack<Label, WIDTH>*)(tile_labels + at));
      const auto p = load((const Pack<Prediction, WIDTH>*)(tile_predictions + at));
#pragma unroll
      for (int j = 0; j < WIDTH; j++) visit(l.at[j], p.at[j], at + j);
    } else {
#pragma unroll 1
      for (int j = max(at, first); j < min(at + WIDTH, stop); j++)
        visit(tile_labels[j], tile_predictions[j], j);
    }
  }
  if (run) flush();
  __syncthreads();

  for (int slot = threadIdx.x; slot < near_slots; slot += blockDim.x)
    if (near[slot].count) spill(near[slot].witness - 1, near[slot].count);
}

// The cells in use as rows of (image, label, prediction, count), in any order.
extern "C" __global__ void list_cells(const Label* labels, const Prediction* predictions, i64 pixels,
                                      const Cell<u64>* table, i64 slots, Status* status, Pack<u64, 4>* rows) {
  const i64 slot = thread_index();
  if (slot >= slots || !table[slot].count) return;
  const u64 at = table[slot].witness - 1;
  rows[atomicAdd(&status->cells, 1ull)] = {{at / pixels, labels[at], predictions[at], table[slot].count}};
}
