// NumPy arrays in and out of the native modules that need no vector paths of their own.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <vector>

namespace nb = nanobind;

template <class T, nb::ssize_t... Shape>
using In = nb::ndarray<const T, nb::shape<Shape...>, nb::c_contig, nb::device::cpu>;

inline void require(bool condition) {
  if (!condition) throw std::invalid_argument("the arrays do not fit each other");
}

inline void check_offsets(const In<int64_t, -1> &offsets, size_t size) {
  const int64_t *first = offsets.data(), *last = first + offsets.size();
  require(first != last && *first >= 0 && std::is_sorted(first, last) && size_t(last[-1]) <= size);
}

// A vector that does not clear what it grows by, for a loop that writes every value.
template <class T> struct Uncleared : std::allocator<T> {
  template <class U> struct rebind { using other = Uncleared<U>; };
  template <class U> void construct(U *) {}
  template <class U> void construct(U *place, const U &value) { *place = value; }
};
template <class T> using Buffer = std::vector<T, Uncleared<T>>;

// The array takes over the vector's memory. Without a shape it has one axis.
template <class T, class Allocator>
nb::ndarray<nb::numpy, T> to_array(std::vector<T, Allocator> &&values, std::vector<size_t> shape = {}) {
  using Vector = std::vector<T, Allocator>;
  if (shape.empty()) shape = {values.size()};
  values.reserve(1);  // NumPy wants an address even for no values
  auto *owned = new Vector(std::move(values));
  nb::capsule owner(owned, [](void *vector) noexcept { delete static_cast<Vector *>(vector); });
  return {owned->data(), shape.size(), shape.data(), owner};
}
