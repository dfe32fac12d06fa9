// Compiles one kernel once per instruction set, and makes a module of the results.
//
// A kernel's file defines KERNEL_MODULE and KERNEL_FILE and includes this header, which includes that
// file back with VECTOR_BYTES set. There the file defines `run`. The module's `paths` maps the name of
// each instruction set that this processor has to its `run`, narrowest first.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>
#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace nb = nanobind;

template <class T, size_t Rank> using Dense = nb::ndarray<T, nb::ndim<Rank>, nb::c_contig, nb::device::cpu>;
template <size_t Rank> using AnyDense = Dense<nb::ro, Rank>;  // the kernel looks at its dtype

using Half = uint16_t;  // the bits of a float16
template <class T> constexpr T infinity = std::numeric_limits<T>::infinity();

template <class T, class Array> bool holds(const Array& array) {
  constexpr auto code = uint8_t(nb::dlpack::dtype_code::Float);
  return array.dtype().code == code && array.dtype().bits == 8 * sizeof(T);
}

inline void require(bool condition, const char* fault) {
  if (!condition) throw std::invalid_argument(fault);
}

#define PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define BEGIN_TARGET(isa) PRAGMA(clang attribute push(__attribute__((target(isa))), apply_to = function))
#define END_TARGET PRAGMA(clang attribute pop)
#else
#define BEGIN_TARGET(isa) PRAGMA(GCC push_options) PRAGMA(GCC target(isa))
#define END_TARGET PRAGMA(GCC pop_options)
#endif
#define INLINE inline __attribute__((always_inline))
#define UNROLL PRAGMA(GCC unroll 16)

namespace baseline {
#define VECTOR_BYTES 16
#include "simd.h"
#include KERNEL_FILE
#undef VECTOR_BYTES
}

#ifdef __x86_64__
BEGIN_TARGET("avx2,f16c,bmi,bmi2,popcnt")
namespace avx2 {
#define VECTOR_BYTES 32
#include "simd.h"
#include KERNEL_FILE
#undef VECTOR_BYTES
}
END_TARGET

BEGIN_TARGET("avx2,f16c,bmi,bmi2,popcnt,avx512f,avx512bw,avx512dq,avx512vl")
namespace avx512 {
#define VECTOR_BYTES 64
#include "simd.h"
#include KERNEL_FILE
#undef VECTOR_BYTES
}
END_TARGET
#endif

#define DEFINE_MODULE(name) NB_MODULE(name, module)  // expands the name first
DEFINE_MODULE(KERNEL_MODULE) {
  nb::dict paths;
  module.attr("paths") = paths;
  paths["baseline"] = nb::cpp_function(&baseline::run);
#ifdef __x86_64__
#define HAS(feature) __builtin_cpu_supports(feature)
  if (!HAS("avx2") || !HAS("bmi2")) return;  // F16C, BMI and POPCNT are older than these
  paths["avx2"] = nb::cpp_function(&avx2::run);
  if (HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl")) paths["avx512"] = nb::cpp_function(&avx512::run);
#endif
}
