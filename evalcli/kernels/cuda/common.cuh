// Every scalar argument of a kernel is an i64 or a double, which is how CuPy passes Python's numbers.
// Scores and masks start on a 16-byte boundary, and every block is whole warps.

using i64 = long long;
using u64 = unsigned long long;
struct Half { unsigned short bits; };
struct Flag { unsigned char byte; };  // NumPy's bool: any byte but 0 is true

[[maybe_unused]] constexpr unsigned WARP = 0xffffffff;

// Neighbouring values, moved by vector loads and stores.
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack { T at[N]; };

// Left to itself, the compiler would fetch a pack of narrow values one value at a time.
template <class T, int N> __device__ Pack<T, N> load(const Pack<T, N>* from) {
  using Words = Pack<unsigned, sizeof(T) * N / 4>;
  const Words words = *(const Words*)from;
  Pack<T, N> pack;
  memcpy(&pack, &words, sizeof pack);
  return pack;
}

__device__ inline i64 thread_index() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }

// A signed integer that orders as the value does. The two zeros are equal; NaNs lie beyond the infinities.
template <class T> __device__ int key(T x) { return x; }
__device__ inline int key(Flag x) { return x.byte != 0; }
__device__ inline int key(unsigned x) { return x ^ 0x80000000; }
__device__ inline i64 key(i64 x) { return x; }
__device__ inline i64 key(u64 x) { return x ^ 1ull << 63; }
__device__ inline int key(Half x) { return x.bits >> 15 ? 0x8000 - x.bits : x.bits; }
__device__ inline int key(float x) {
  const int bits = __float_as_int(x);
  return bits < 0 ? -(bits & 0x7fffffff) : bits;
}
__device__ inline i64 key(double x) {
  const i64 bits = __double_as_longlong(x);
  return bits < 0 ? -(bits & 0x7fffffffffffffff) : bits;
}

template <class T> __device__ bool is_nan(T) { return false; }
__device__ inline bool is_nan(Half x) { return (x.bits & 0x7fff) > 0x7c00; }
__device__ inline bool is_nan(float x) { return (__float_as_int(x) & 0x7fffffff) > 0x7f800000; }
__device__ inline bool is_nan(double x) { return x != x; }

template <class T> __device__ double to_double(T x) { return x; }
__device__ inline double to_double(Flag x) { return key(x); }
__device__ inline double to_double(float x) { return float_to_double(x); }
__device__ inline double to_double(Half x) { return float_to_double(half_to_float(x.bits)); }

// Columns outside the hot loops bring their type at run time, as a letter of Python's struct module.
template <class F> __device__ auto with_value(const void* column, i64 type, i64 i, F use) {
  switch ((int)type) {
    case '?': return use(((const Flag*)column)[i]);
    case 'b': return use(((const signed char*)column)[i]);
    case 'B': return use(((const unsigned char*)column)[i]);
    case 'h': return use(((const short*)column)[i]);
    case 'H': return use(((const unsigned short*)column)[i]);
    case 'i': return use(((const int*)column)[i]);
    case 'I': return use(((const unsigned*)column)[i]);
    case 'q': return use(((const i64*)column)[i]);
    case 'Q': return use(((const u64*)column)[i]);
    case 'e': return use(((const Half*)column)[i]);
    case 'f': return use(((const float*)column)[i]);
    default: return use(((const double*)column)[i]);
  }
}
__device__ inline double number_at(const void* column, i64 type, i64 i) {
  return with_value(column, type, i, [](auto x) { return to_double(x); });
}
__device__ inline i64 key_at(const void* column, i64 type, i64 i) {  // type 0 is no column: all equal
  return type ? with_value(column, type, i, [](auto x) { return (i64)key(x); }) : 0;
}
