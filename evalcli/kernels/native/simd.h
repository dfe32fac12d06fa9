// Vectors of VECTOR_BYTES bytes, on the vector extensions of GCC and Clang. Included once per width.

template <class T> constexpr int lanes = VECTOR_BYTES / sizeof(T);
template <class T, int Lanes> struct VectorType {
  typedef T type __attribute__((vector_size(sizeof(T) * Lanes)));
};
template <class T, int Lanes = lanes<T>> using Vec = typename VectorType<T, Lanes>::type;
template <class T> using Mask = decltype(Vec<T>{} < Vec<T>{});  // integers as wide as T: -1 for true

template <class V> INLINE V load(const void* from) {
  V vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class V> INLINE void store(void* to, V vector) { std::memcpy(to, &vector, sizeof vector); }
template <class T> INLINE Vec<T> splat(T value) { return value - Vec<T>{}; }
template <class V> INLINE V larger(V a, V b) { return a > b ? a : b; }
template <class V> INLINE V smaller(V a, V b) { return a < b ? a : b; }

template <class T> INLINE Mask<T> lane_numbers() {
  Mask<T> numbers{};
  UNROLL for (int lane = 0; lane < lanes<T>; lane++) numbers[lane] = lane;
  return numbers;
}

// Stored numbers as a full vector of T, exactly.
template <class T, class Stored> INLINE Vec<T> widen(Vec<Stored, lanes<T>> stored) {
  if constexpr (!std::is_same_v<Stored, Half>) {
    return __builtin_convertvector(stored, Vec<T>);
  } else {
#if VECTOR_BYTES == 64
    return _mm512_maskz_cvtph_ps(0xffff, (__m256i)stored);
#elif VECTOR_BYTES == 32
    return _mm256_cvtph_ps((__m128i)stored);
#else
    auto half = __builtin_convertvector(stored, Vec<uint32_t>), size = half & 0x7fff;
    auto subnormal = __builtin_convertvector((Vec<int32_t>)size, Vec<float>) * 0x1p-24f;
    auto normal = (size << 13) + (112 << 23);  // the exponent's bias goes from 15 to 127
    auto wide = size < 0x400 ? (Vec<uint32_t>)subnormal : size < 0x7c00 ? normal : normal | 0x7f800000;
    return (Vec<float>)(wide | (half ^ size) << 16);
#endif
  }
}

template <class T, class Stored> INLINE Vec<T> load_as(const Stored* from) {
  return widen<T, Stored>(load<Vec<Stored, lanes<T>>>(from));
}

// One bit for each lane of a comparison.
template <class M> INLINE uint64_t bits(M mask) {
  constexpr int size = sizeof(mask[0]);
#if VECTOR_BYTES == 64
  if constexpr (size == 1) return _mm512_movepi8_mask((__m512i)mask);
  if constexpr (size == 2) return _mm512_movepi16_mask((__m512i)mask);
  if constexpr (size == 4) return _mm512_movepi32_mask((__m512i)mask);
  return _mm512_movepi64_mask((__m512i)mask);
#elif VECTOR_BYTES == 32
  auto all = (__m256i)mask;
  if constexpr (size == 1) return uint32_t(_mm256_movemask_epi8(all));
  if constexpr (size == 2)
    return _mm_movemask_epi8(_mm_packs_epi16(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1)));
  return size == 4 ? _mm256_movemask_ps((__m256)mask) : _mm256_movemask_pd((__m256d)mask);
#elif defined(__x86_64__)
  if constexpr (size == 1) return _mm_movemask_epi8((__m128i)mask);
  if constexpr (size == 2) return _mm_movemask_epi8(_mm_packs_epi16((__m128i)mask, _mm_setzero_si128()));
  return size == 4 ? _mm_movemask_ps((__m128)mask) : _mm_movemask_pd((__m128d)mask);
#else
  // Lane i of each half keeps bit i alone; a multiplication then adds that half's lanes in its top one.
  static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
  constexpr int per_half = 8 / size, width = 8 * size;
  uint64_t own_bit = 0, ones = 0;
  for (int i = 0; i < per_half; i++) own_bit |= 1ull << (i * width + i), ones |= 1ull << i * width;
  auto halves = (((Vec<uint64_t>)mask & own_bit) * ones) >> (64 - width);
  return halves[0] | halves[1] << per_half;
#endif
}

// The largest lane, or the sum of the lanes.
enum Fold { LARGEST, SUM };
template <Fold How, class V> INLINE auto fold(V vector) {
  using T = std::decay_t<decltype(vector[0])>;
  if constexpr (sizeof vector == 2 * sizeof(T)) {
    return How == SUM ? vector[0] + vector[1] : larger<T>(vector[0], vector[1]);
  } else {
    Vec<T, sizeof vector / sizeof(T) / 2> half[2];
    std::memcpy(half, &vector, sizeof vector);
    return fold<How>(How == SUM ? half[0] + half[1] : larger(half[0], half[1]));
  }
}

INLINE int lowest(uint64_t set) { return __builtin_ctzll(set); }

// Lists `first` plus the place of each set bit, and returns the list's new end. It writes four at a time
// whether needed or not, which saves mispredicted branches: leave room for 64.
template <class T> INLINE T* list_bits(uint64_t set, size_t first, T* list) {
  T* end = list + __builtin_popcountll(set);
  do {
    UNROLL for (int i = 0; i < 4; i++, set &= set - 1) *list++ = first + lowest(set | 1ull << 63);
  } while (set);
  return end;
}

INLINE void prefetch(const void* from, size_t ahead = 0) { __builtin_prefetch((void*)(uintptr_t(from) + ahead)); }
