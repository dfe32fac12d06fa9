// Runs a grid, with a fiber for each thread of a block.
//
// Blocks, warps and lanes go in a changing order, and each warp runs on alone as far as the next barrier, so
// a missing barrier gives wrong answers. Threads that disagree on a barrier or a shuffle are a fault.
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

struct Index { unsigned x; };
enum Wait { DONE, BLOCK, WARP };
struct Fiber {
  void* resume[5];
  Wait wait;
  int line;
  unsigned long long value;
};

extern "C" {
Index threadIdx, blockIdx, blockDim;
unsigned char* dynamic_shared;
}
static Fiber fibers[1024];
static unsigned started, turns;
static void* scheduler[5];
static void (*kernel)(const void*);
static const void* arguments;
static const char* fault;
static unsigned long long exchanged[32];
static int votes;

// Far quicker than swapcontext, which makes a system call.
[[gnu::noipa]] static void jump(void** to) { __builtin_longjmp(to, 1); }
[[gnu::noipa]] static void transfer(void** from, void** to) {
  if (!__builtin_setjmp(from)) jump(to);
}

static void yield(Wait wait, int line, unsigned long long value) {
  Fiber& me = fibers[threadIdx.x];
  me.wait = wait, me.line = line, me.value = value;
  transfer(me.resume, scheduler);
}

static void live() {
  for (;;) {
    yield(DONE, 0, 0);
    kernel(arguments);
  }
}

[[gnu::noipa]] static void start(unsigned thread) {
  alignas(16) static char stacks[1024][(64 << 10) + 320];  // staggered, to spread them over the cache
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stacks[thread], 0, sizeof stacks[thread]};
  makecontext(&context, live, 0);
  threadIdx.x = thread;
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

static bool agree(const Fiber* group, unsigned count) {
  for (unsigned i = 1; i < count; i++)
    if (group[i].wait != group->wait || group[i].line != group->line) return false;
  return true;
}

static unsigned coin() { return (++turns * 0x9e3779b9) >> 31; }

static void run_warp(unsigned first) {
  for (;;) {
    const unsigned flip = coin() * 31;
    for (unsigned lane = 0; lane < 32; lane++) {
      threadIdx.x = first + (lane ^ flip);
      transfer(scheduler, fibers[threadIdx.x].resume);
    }
    if (!agree(fibers + first, 32)) fault = "a warp diverged at a shuffle, a vote or a barrier";
    if (fault || fibers[first].wait != WARP) return;
    for (unsigned lane = 0; lane < 32; lane++) exchanged[lane] = fibers[first + lane].value;
  }
}

static void run_block(unsigned threads) {
  do {
    const bool rising = coin();
    for (unsigned first = 0; first < threads && !fault; first += 32)
      run_warp(rising ? first : threads - 32 - first);
    if (!fault && !agree(fibers, threads)) fault = "a block diverged at a barrier";
    votes = 0;
    for (unsigned thread = 0; thread < threads; thread++) votes += fibers[thread].value != 0;
  } while (!fault && fibers->wait != DONE);
}

extern "C" int meet_block(int line, int vote) { return yield(BLOCK, line, vote), votes; }

extern "C" const unsigned long long* meet_warp(int line, unsigned mask, unsigned long long value) {
  if (~mask) fault = "only whole warps can meet here";
  return yield(WARP, line, value), exchanged;
}

// Called by code built with -fsanitize=alignment. A GPU faults where a CPU would go on.
extern "C" void __ubsan_handle_type_mismatch_v1(void*, void*) {
  fault = "misaligned address";
  yield(DONE, 0, 0);
}

// The fault, if there was one.
extern "C" const char* run_grid(void (*entry)(const void*), const void* words, unsigned blocks,
                                unsigned threads, unsigned shared_bytes) {
  if (fault) started = 0;  // fibers were left in mid-kernel
  for (; started < threads; started++) start(started);
  kernel = entry, arguments = words, fault = nullptr, blockDim.x = threads;
  dynamic_shared = (unsigned char*)malloc(shared_bytes);
  const bool rising = coin();
  for (unsigned block = 0; block < blocks && !fault; block++) {
    blockIdx.x = rising ? block : blocks - 1 - block;
    memset(dynamic_shared, 0x5d, shared_bytes);
    run_block(threads);
  }
  free(dynamic_shared);
  return fault;
}
