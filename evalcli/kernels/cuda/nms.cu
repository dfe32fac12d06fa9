// Given: SPAN. Each image is cut into spans of that many boxes; a block takes a span and a thread a box.
//
// `order` lists each image's boxes best first, with -1 for those that went. Most images are one span, which
// `sort_span` and `settle` finish. A larger one is merged, and then settled a span at a time, while `sweep`
// holds each span's survivors against all the later spans at once.

struct Span { i64 first, size, start; };  // the image's first box and size, and the span's place in it
struct alignas(16) Box { double x1, y1, x2, y2; };
struct Shelf { Box boxes[SPAN]; i64 classes[SPAN]; };

__device__ inline int span_size(Span span) { return min(span.size - span.start, (i64)SPAN); }

// Where item i goes when neighbouring runs of `width` falling keys are merged. Equal keys keep their order.
template <class Index> __device__ Index merged_place(const i64* keys, Index size, Index width, Index i) {
  const Index own = i & -width, other = own ^ width;
  const i64 mine = keys[i];
  Index low = other, high = max(other, min(other + width, size));
  while (low < high) {
    const Index middle = (low + high) / 2;
    if (keys[middle] > mine || (keys[middle] == mine && other < own)) low = middle + 1;
    else high = middle;
  }
  return min(own, other) + (i - own) + (low - other);
}

extern "C" __global__ void __launch_bounds__(SPAN)
    sort_span(const Span* spans, const void* scores, i64 score_type, i64* keys, i64* order) {
  __shared__ i64 sorted[2][SPAN];
  const Span span = spans[blockIdx.x];
  const i64 base = span.first + span.start;
  const int size = span_size(span), thread = threadIdx.x;
  const i64 mine = thread < size ? key_at(scores, score_type, base + thread) : 0;
  int place = thread;
  for (int width = 1, side = 0; width < size; width *= 2, side ^= 1) {
    if (thread < size) sorted[side][place] = mine;
    __syncthreads();
    if (thread < size) place = merged_place(sorted[side], size, width, place);
  }
  if (thread < size) keys[base + place] = mine, order[base + place] = base + thread;
}

extern "C" __global__ void __launch_bounds__(SPAN)
    merge(const Span* spans, i64 width, const i64* keys, const i64* order, i64* merged_keys,
          i64* merged_order) {
  const Span span = spans[blockIdx.x];
  const i64 i = span.start + threadIdx.x;
  if (i >= span.size) return;
  const i64 place = span.first + merged_place(keys + span.first, span.size, width, i);
  merged_keys[place] = keys[span.first + i], merged_order[place] = order[span.first + i];
}

struct Candidate {
  Box box;
  i64 kind;

  __device__ Candidate(const void* boxes, i64 box_type, const void* classes, i64 class_type, i64 index)
      : box{}, kind{} {
    if (index < 0) return;
    auto corner = [&](int c) { return number_at(boxes, box_type, 4 * index + c); };
    box = {corner(0), corner(1), corner(2), corner(3)};
    kind = key_at(classes, class_type, index);
  }

  // Of the 32 shelved boxes from `first` on, those among `rivals` that overlap it by more than `threshold`.
  // Most pairs are apart, so those that touch are found first and a warp's lanes then divide in step.
  __device__ unsigned beaten_by(const Shelf& shelf, int first, unsigned rivals, double threshold) const {
    unsigned found = 0;
    for (unsigned left = rivals; left; left &= left - 1) {
      const int j = __ffs(left) - 1;
      const Box b = shelf.boxes[first + j];
      const bool touch = (b.x1 < box.x2) & (box.x1 < b.x2) & (b.y1 < box.y2) & (box.y1 < b.y2);
      found |= (unsigned)(touch & (shelf.classes[first + j] == kind)) << j;
    }
    for (unsigned left = found; left; left &= left - 1) {
      const int j = __ffs(left) - 1;
      const Box a = box, b = shelf.boxes[first + j];
      const double shared = (fmin(a.x2, b.x2) - fmax(a.x1, b.x1)) * (fmin(a.y2, b.y2) - fmax(a.y1, b.y1));
      const double both = (a.x2 - a.x1) * (a.y2 - a.y1) + (b.x2 - b.x1) * (b.y2 - b.y1);
      if (!(shared / (both - shared) > threshold)) found ^= 1u << j;
    }
    return found;
  }
};

// Greedy suppression within each span, a warp at a time. Its survivors move to its front.
extern "C" __global__ void __launch_bounds__(SPAN)
    settle(const Span* spans, const void* boxes, i64 box_type, const void* classes, i64 class_type,
           double threshold, i64* order, i64* kept_counts) {
  __shared__ Shelf shelf;
  __shared__ unsigned kept[SPAN / 32];
  const Span span = spans[blockIdx.x];
  order += span.first + span.start;
  const int size = span_size(span), thread = threadIdx.x, warp = thread / 32;
  const unsigned earlier = (1u << thread % 32) - 1;
  const i64 index = thread < size ? order[thread] : -1;
  const Candidate me(boxes, box_type, classes, class_type, index);
  shelf.boxes[thread] = me.box, shelf.classes[thread] = me.kind;
  if (thread < size) order[thread] = -1;
  __syncthreads();

  bool alive = index >= 0;
  const unsigned peers = __ballot_sync(WARP, alive);
  const unsigned threats = alive ? me.beaten_by(shelf, warp * 32, peers & earlier, threshold) : 0;
  int total = 0;
  for (int turn = 0; turn * 32 < size; turn++) {
    if (warp == turn) {
      // A lane depends on earlier lanes alone, so this reaches the greedy answer, at worst a lane per round.
      unsigned standing = __ballot_sync(WARP, alive), before;
      do {
        before = standing;
        standing = __ballot_sync(WARP, alive && !(threats & before));
      } while (standing != before);
      if (alive && !(threats & standing)) order[total + __popc(standing & earlier)] = index;
      if (!earlier) kept[turn] = standing;
    }
    __syncthreads();
    total += __popc(kept[turn]);
    if (warp > turn && alive) alive = !me.beaten_by(shelf, turn * 32, kept[turn], threshold);
  }
  if (!thread) kept_counts[blockIdx.x] = total;
}

// Drop from each span what the survivors of its image's span at `settled` suppress.
extern "C" __global__ void __launch_bounds__(SPAN)
    sweep(const Span* spans, const void* boxes, i64 box_type, const void* classes, i64 class_type,
          double threshold, i64* order, i64 settled) {
  __shared__ Shelf shelf;
  const Span span = spans[blockIdx.x];
  order += span.first;
  const i64 survivor = order[settled + threadIdx.x], i = span.start + threadIdx.x;
  const Candidate rival(boxes, box_type, classes, class_type, survivor);
  shelf.boxes[threadIdx.x] = rival.box, shelf.classes[threadIdx.x] = rival.kind;
  const int rivals = __syncthreads_count(survivor >= 0);

  if (i >= span.size || order[i] < 0) return;
  const Candidate me(boxes, box_type, classes, class_type, order[i]);
  for (int first = 0; first < rivals; first += 32) {
    if (me.beaten_by(shelf, first, WARP >> max(first + 32 - rivals, 0), threshold)) {
      order[i] = -1;
      return;
    }
  }
}

extern "C" __global__ void __launch_bounds__(SPAN)
    gather(const Span* spans, const i64* order, const i64* kept_counts, const i64* places, i64 shift,
           i64* kept) {
  const Span span = spans[blockIdx.x];
  if (threadIdx.x < kept_counts[blockIdx.x])
    kept[places[blockIdx.x] + threadIdx.x] = order[span.first + span.start + threadIdx.x] + shift;
}
