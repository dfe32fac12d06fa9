// A fast reader for plain COCO records: an image_id and an integer category_id beside numbers, a bbox and other
// values whose texts are ASCII. It declines all else, and the general parser takes over.
#include <string_view>

#include "../../arrays.h"
#include "../decimals.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace {

// The text ends with a NUL, which no rule accepts, so the scanner never passes it.
struct Scanner {
  const char *at, *end;

  char peek() {
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t') ++at;
    return *at;
  }

  bool take(char wanted) { return peek() == wanted && ++at; }

  bool reach(const char *after) { return after && (at = after); }
  bool integer(int64_t &value) { return peek(), reach(whole_number(at, value)); }
  [[gnu::always_inline]] bool number(double &value) { return peek(), reach(read_number(at, end, value)); }

  // To the next quote, backslash or byte that is not printable ASCII.
  void pass_letters() {
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
      typedef int8_t Bytes __attribute__((vector_size(16)));
      Bytes own;
      std::memcpy(&own, at, 16);
      if (int stops = _mm_movemask_epi8(__m128i((own < ' ') | (own > '~') | (own == '"') | (own == '\\')))) {
        at += __builtin_ctz(stops);
        return;
      }
    }
#endif
    while (*at >= ' ' && *at <= '~' && *at != '"' && *at != '\\') ++at;
  }

  // With any escapes of quotes and backslashes as they stand.
  bool text(std::string_view &value) {
    if (!take('"')) return false;
    for (const char *start = at;; at += 2) {
      pass_letters();
      value = {start, size_t(at - start)};
      if (*at != '\\' || (at[1] != '\\' && at[1] != '"')) return *at == '"' && ++at;
    }
  }

  bool word(std::string_view text) { return !std::strncmp(at, text.data(), text.size()) && (at += text.size()); }

  // Calls `read` with each key of an object, for it to read the value.
  template <class Read> bool object(Read read) {
    if (!take('{')) return false;
    if (take('}')) return true;
    std::string_view key;
    do {
      if (!text(key) || !take(':') || !read(key)) return false;
    } while (take(','));
    return take('}');
  }

  // Calls `read` for each item of a list that has some.
  template <class Read> bool list(Read read) {
    if (!take('[')) return false;
    do {
      if (!read()) return false;
    } while (take(','));
    return take(']');
  }

  // Those of a list that are plainly written and followed by another value.
  void usual_numbers(std::vector<double> &numbers) {
    for (const char *next = at; end - next > 32; at = ++next) {
      double value;
      if (!(next = decimal(*next == ' ' ? next + 1 : next, value)) || *next != ',') return;
      numbers.push_back(value);
    }
  }

  // Any value. Its numbers and flags go to `numbers`, however deep in lists they lie, with NaN for null.
  bool skip(int depth = 8, std::vector<double> *numbers = nullptr) {
    std::string_view unused;
    double value = NAN;
    const char first = peek();
    if (first == '"') return text(unused);
    if (first == '{') return depth && object([&](auto) { return skip(depth - 1); });
    if (!take('[')) {
      const bool read = first < '[' ? number(value) : word("null") || (value = first == 't', word("true") || word("false"));
      if (numbers) numbers->push_back(value);
      return read;
    }
    if (take(']')) return true;
    do {
      if (numbers) usual_numbers(*numbers);
      if (!depth || !skip(depth - 1, numbers)) return false;
    } while (take(','));
    return take(']');
  }
};

template <class T> struct Lists {
  std::vector<T> values;
  std::vector<int64_t> offsets{0};

  void add(std::string_view part) {
    const T *first = reinterpret_cast<const T *>(part.data());  // so that it is one memcpy
    values.insert(values.end(), first, first + part.size());
  }
  void close() { offsets.push_back(values.size()); }
  nb::tuple arrays() { return nb::make_tuple(to_array(std::move(values)), to_array(std::move(offsets))); }
};
using Texts = Lists<uint8_t>;

// Records with commas between them, as coco_records.py gives them; None if it declines.
nb::object scan(nb::bytes records, bool with_masks, std::vector<std::string> further) {
  static constexpr const char *OPTIONAL[] = {"score", "area", "iscrowd"};
  constexpr size_t SAMPLE = 64;  // records, which show how many there will be
  std::vector<int64_t> images, categories;
  std::vector<double> boxes, optional[3];  // the latter stay empty until a record has their key
  Texts masks, names;  // the latter are the image ids, if all are text
  std::vector<Lists<double>> lists(further.size());
  const char *start = records.c_str(), *end = start + records.size();
  Scanner in{start, end};
  size_t mask_bytes = 0;
  bool plain;
  {
    nb::gil_scoped_release unlocked;
    if (with_masks) masks.values.reserve(end - in.at);
    do {
      int64_t &image = images.emplace_back(), &category = categories.emplace_back();
      double box[] = {NAN, NAN, NAN, NAN};
      std::string_view mask = "null", name;
      int ids = 0;
      auto number = [&](std::vector<double> &column) {
        while (column.size() < images.size()) column.push_back(NAN);
        return in.number(column.back());
      };
      plain = in.object([&](std::string_view key) {
        if (key == "image_id") {
          ids |= 1, name = {};
          return in.peek() == '"' ? in.text(name) && name.find('\\') == name.npos : in.integer(image);
        }
        if (key == "category_id") return ids |= 2, in.integer(category);
        for (size_t i = 0; i < further.size(); ++i)
          if (key == further[i]) {
            lists[i].values.resize(lists[i].offsets.back());  // the last of equal keys counts
            return in.skip(8, in.peek() == 'n' ? nullptr : &lists[i].values);
          }
        if (key == "bbox") {
          for (int i = 0; i < 4; ++i)
            if (!in.take(i ? ',' : '[') || !in.number(box[i])) return false;
          return in.take(']');
        }
        for (int i : {0, 1, 2})
          if (key == OPTIONAL[i]) return number(optional[i]);
        const char *first = (in.peek(), in.at);
        const bool skipped = in.skip();
        if (key == "segmentation") mask = {first, size_t(in.at - first)};
        return skipped;
      }) && ids == 3;
      boxes.insert(boxes.end(), box, box + 4);
      if (name.data()) names.add(name), names.close();
      if (mask.size() > 4) mask_bytes += mask.size();
      if (with_masks) masks.add(mask), masks.close();
      for (auto &list : lists) list.close();
      if (images.size() == SAMPLE) {  // room that is held and not used costs as much as copying does
        auto reserve = [times = 1.1 * (end - start) / (in.at - start)](auto &...columns) {
          (columns.reserve(times * columns.size()), ...);
        };
        reserve(images, categories, boxes, optional[0], optional[1], optional[2]);
        for (auto &list : lists) reserve(list.values, list.offsets);
      }
    } while (plain && in.take(','));
  }
  const size_t count = images.size(), named = names.offsets.size() - 1;
  if (!plain || in.at != end || (named && named != count)) return nb::none();
  nb::dict columns;
  if (named) columns["image_id"] = names.arrays();
  else columns["image_id"] = to_array(std::move(images));
  columns["category_id"] = to_array(std::move(categories));
  columns["bbox"] = to_array(std::move(boxes), {count, 4});
  for (int i : {0, 1, 2})
    if (!optional[i].empty()) optional[i].resize(count, NAN), columns[OPTIONAL[i]] = to_array(std::move(optional[i]));
  if (with_masks) columns["segmentation"] = masks.arrays();
  else columns["<mask bytes>"] = mask_bytes;
  for (size_t i = 0; i < further.size(); ++i) columns[further[i].c_str()] = lists[i].arrays();
  return columns;
}

// COCO's `segmentation` in its three forms, as coco_records.py describes them.
nb::tuple unwrap(nb::bytes texts, In<int64_t, -1> offsets) {
  check_offsets(offsets, texts.size());
  const size_t count = offsets.size() - 1;
  const char *first = texts.c_str();
  std::vector<int64_t> sizes(2 * count, -1), parts{0};
  Texts compressed;
  Lists<int64_t> runs;
  Lists<double> polygons;
  {
    nb::gil_scoped_release unlocked;
    compressed.values.reserve(offsets.data()[count]);
    for (size_t row = 0; row < count; ++row) {
      Scanner in{first + offsets.data()[row], first + texts.size()};
      std::string_view counts;
      int64_t size[] = {-1, -1};
      int seen = 0;
      auto polygon = [&] {
        auto &numbers = polygons.values;
        const bool read = in.list([&] { return in.usual_numbers(numbers), in.number(numbers.emplace_back()); });
        return polygons.close(), read && numbers.size() % 2 == 0;
      };
      auto field = [&](std::string_view key) {
        const int bit = key == "counts" ? 1 : key == "size" ? 2 : 0;
        if (!bit || seen & bit) return false;
        seen |= bit;
        if (bit == 2) return in.take('[') && in.integer(size[0]) && in.take(',') && in.integer(size[1]) && in.take(']');
        return in.peek() == '"' ? in.text(counts) : in.list([&] { return in.integer(runs.values.emplace_back()); });
      };
      const bool plain = in.peek() == '[' ? in.list(polygon) : in.object(field) && seen == 3;
      if (plain && in.at == first + offsets.data()[row + 1]) {
        std::copy_n(size, 2, &sizes[2 * row]);
        for (size_t escape; (escape = counts.find('\\')) != counts.npos; counts.remove_prefix(escape + 2))
          compressed.add(counts.substr(0, escape)), compressed.values.push_back(counts[escape + 1]);
        compressed.add(counts);
      } else {
        polygons.offsets.resize(parts.back() + 1), polygons.values.resize(polygons.offsets.back());
        runs.values.resize(runs.offsets.back());
      }
      compressed.close(), runs.close(), parts.push_back(polygons.offsets.size() - 1);
    }
  }
  return nb::make_tuple(to_array(std::move(sizes), {count, 2}), compressed.arrays(), runs.arrays(), polygons.arrays(),
                        to_array(std::move(parts)));
}

}  // namespace

NB_MODULE(_coco_scan, module) {
  module.def("scan", scan);
  module.def("unwrap", unwrap);
}
