// CUDA's built-ins for a C++ compiler. This file takes the place of ptx.cuh.
#include <stddef.h>
#include <string.h>

#define __device__
#define __global__
#define __launch_bounds__(...)
#define __noinline__
#define __shared__ static  // one block runs at a time

struct Index { unsigned x; };
extern "C" {
extern Index threadIdx, blockIdx, blockDim;
extern unsigned char* dynamic_shared;
// Each waits for the block or the warp, all of which must come to the same line.
int meet_block(int line, int vote);
const unsigned long long* meet_warp(int line, unsigned mask, unsigned long long value);
}

#define __syncthreads() (void)meet_block(__LINE__, 0)
#define __syncthreads_count(vote) meet_block(__LINE__, vote)
#define __shfl_xor_sync(mask, value, step) \
  (decltype(+value))meet_warp(__LINE__, mask, value)[(threadIdx.x ^ step) % 32]
#define __ballot_sync(mask, vote) ballot(meet_warp(__LINE__, mask, vote))

static unsigned ballot(const unsigned long long* votes) {
  unsigned bits = 0;
  for (int lane = 0; lane < 32; lane++) bits |= (unsigned)(votes[lane] != 0) << lane;
  return bits;
}

// A fiber is never interrupted, so these are atomic as they stand.
template <class T> static T atomicAdd(T* at, T value) { return (*at += value) - value; }
template <class T> static T atomicCAS(T* at, T expected, T value) {
  const T seen = *at;
  if (seen == expected) *at = value;
  return seen;
}

template <class T> static T min(T a, T b) { return a < b ? a : b; }
template <class T> static T max(T a, T b) { return a > b ? a : b; }
#define fmin __builtin_fmin
#define fmax __builtin_fmax
#define __popc __builtin_popcount
#define __ffs __builtin_ffs
#define __float_as_int(x) __builtin_bit_cast(int, x)
#define __int_as_float(x) __builtin_bit_cast(float, (int)(x))
#define __double_as_longlong(x) __builtin_bit_cast(long long, x)
#define __longlong_as_double(x) __builtin_bit_cast(double, (long long)(x))

static float add(float a, float b) { return a + b; }
static float larger(float a, float b) { return a > b || b != b ? a : b; }  // as max.f32, it drops a NaN
static double float_to_double(float x) { return x; }
static float double_to_float(double x) { return x; }
static float half_to_float(unsigned short bits) {
  const unsigned moved = (bits & 0x7fff) << 13;
  const float size =
      (bits & 0x7c00) == 0x7c00 ? __int_as_float(moved | 0x7f800000) : __int_as_float(moved) * 0x1p112f;
  return bits >> 15 ? -size : size;
}

// A kernel's parameters as letters, for the launcher to check, and a call from an array of 8-byte words.
template <class T> constexpr char letter = '?';
template <class T> constexpr char letter<T*> = 'p';
template <> constexpr char letter<long long> = 'i';
template <> constexpr char letter<double> = 'f';
template <class... T> static const char* signature(void (*)(T...)) {
  static const char letters[] = {letter<T>..., 0};
  return letters;
}
struct Word {
  long long bits;
  template <class T> T as() const { return __builtin_bit_cast(T, bits); }
};
template <class... T> static void call(void (*kernel)(T...), const Word* words) {
  struct InOrder {  // braces fix the order of evaluation
    InOrder(void (*kernel)(T...), T... args) { kernel(args...); }
  };
  InOrder{kernel, words++->as<T>()...};
}
#define EXPORT(kernel)                                                   \
  extern "C" const char* signature_##kernel() { return signature(kernel); } \
  extern "C" void call_##kernel(const Word* words) { call(kernel, words); }
