// A fast reader for the plainest COCO results: records of an integer image_id and category_id, a score and a
// bbox, perhaps beside other numbers and ASCII texts. It declines all else, and the general parser takes over.
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string_view>

#include "../kernels/arrays.h"

namespace {

// The text ends with a NUL, which no rule accepts, so the scanner never passes it.
struct Scanner {
  const char *at;

  char peek() {
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t') ++at;
    return *at;
  }

  bool take(char wanted) { return peek() == wanted && ++at; }

  bool digits(uint64_t &value) {
    const char *start = at;
    for (; *at >= '0' && *at <= '9'; ++at) value = 10 * value + (*at - '0');
    return at != start;
  }

  bool integer(int64_t &value) {
    const bool negative = take('-');
    const char *start = at;
    uint64_t size = 0;
    if (!digits(size) || at - start > 18 || (*start == '0' && at - start > 1)) return false;
    value = negative ? -int64_t(size) : int64_t(size);
    return true;
  }

  bool number(double &value) {
    static constexpr double tens[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
    const bool negative = peek() == '-';
    const char *start = at;
    int64_t whole;
    if (!integer(whole)) return false;
    const char *point = at;
    uint64_t size = std::abs(whole);
    if (*at == '.' && !(++at, digits(size))) return false;
    if (*at == 'e' || *at == 'E') {
      at += 1 + (at[1] == '+' || at[1] == '-');
      if (!digits(size)) return false;
    } else if (at - start <= 16) {  // both terms are exact, so the quotient is rounded once
      value = at == point ? double(whole) : double(size) / (negative ? -1 : 1) / tens[at - point - 1];
      return true;
    }
#ifdef __cpp_lib_to_chars
    return std::from_chars(start, at, value).ec == std::errc();
#else
    char *end;  // short of `at` in a locale with a decimal comma
    value = std::strtod(start, &end);
    return end == at && std::isfinite(value);
#endif
  }

  bool text(std::string_view &value) {
    if (!take('"')) return false;
    const char *start = at;
    while (*at >= ' ' && *at <= '~' && *at != '"' && *at != '\\') ++at;
    value = {start, size_t(at - start)};
    return *at == '"' && ++at;
  }

  bool record(int64_t &image, int64_t &category, double &score, double *box) {
    if (!take('{')) return false;
    int seen = 0;
    do {
      std::string_view key;
      double unused;
      if (!text(key) || !take(':')) return false;
      bool read;
      if (key == "image_id") seen |= 1, read = integer(image);
      else if (key == "category_id") seen |= 2, read = integer(category);
      else if (key == "score") seen |= 4, read = number(score);
      else if (key == "bbox") {
        seen |= 8, read = true;
        for (int i = 0; i < 4; ++i) read = read && take(i ? ',' : '[') && number(box[i]);
        read = read && take(']');
      } else if (key == "segmentation" || key == "area" || key == "iscrowd") return false;
      else read = peek() == '"' ? text(key) : number(unused);
      if (!read) return false;
    } while (take(','));
    return seen == 15 && take('}');
  }
};

// Records with commas between them, as (image ids, category ids, scores, boxes); None if it declines.
nb::object scan(nb::bytes records) {
  std::vector<int64_t> images, categories;
  std::vector<double> scores, boxes;
  Scanner scanner{records.c_str()};
  const char *end = scanner.at + records.size();
  bool plain;
  {
    nb::gil_scoped_release unlocked;
    const size_t usual = (end - scanner.at) / 64;
    images.reserve(usual), categories.reserve(usual), scores.reserve(usual), boxes.reserve(4 * usual);
    do {
      boxes.resize(boxes.size() + 4);
      plain = scanner.record(images.emplace_back(), categories.emplace_back(), scores.emplace_back(), &boxes.back() - 3);
    } while (plain && scanner.take(','));
  }
  if (!plain || scanner.at != end) return nb::none();
  const size_t count = scores.size();
  return nb::make_tuple(to_array(std::move(images)), to_array(std::move(categories)), to_array(std::move(scores)),
                        to_array(std::move(boxes), {count, 4}));
}

}  // namespace

NB_MODULE(_coco_scan, module) { module.def("scan", scan); }
