// Greedy matching of spans. matching.py has the rules and the definition.
#include <cstdlib>
#include <numeric>

#include "../../arrays.h"

namespace {

struct Span { int64_t start, stop, type; };
enum Rule { SAME_BOUNDS, FIRST, PREFER_BOUNDS, PREFER_TYPE };
constexpr int64_t FAR = int64_t(1) << 62, NEVER = FAR + 1, LONGEST = int64_t(1) << 53;

int64_t cost(int rule, const Span &truth, const Span &found) {
  const int64_t distance = std::abs(truth.start - found.start) + std::abs(truth.stop - found.stop);
  if (rule == SAME_BOUNDS || rule == FIRST) return distance && rule == SAME_BOUNDS ? NEVER : 0;
  const int64_t shared = std::min(truth.stop, found.stop) - std::max(truth.start, found.start);
  if (100 * shared < truth.stop - truth.start) return NEVER;
  return rule == PREFER_BOUNDS ? distance > 0 : truth.type == found.type ? distance : FAR;
}

const Span *checked(const In<int64_t, -1, 3> &rows, const In<int64_t, -1> &offsets) {
  check_offsets(offsets, rows.shape(0));
  const Span *spans = reinterpret_cast<const Span *>(rows.data());
  for (size_t i = 0; i < rows.shape(0); i++)
    require(0 <= spans[i].start && spans[i].start < spans[i].stop && spans[i].stop <= LONGEST);
  return spans;
}

void match(In<int64_t, -1, 3> gold, In<int64_t, -1> gold_offsets, In<int64_t, -1, 3> predicted,
           In<int64_t, -1> offsets, int rule, bool within_type,
           nb::ndarray<int64_t, nb::shape<-1>, nb::c_contig, nb::device::cpu> partners) {
  nb::gil_scoped_release unlocked;
  const Span *truth = checked(gold, gold_offsets), *found = checked(predicted, offsets);
  require(gold_offsets.size() == offsets.size() && partners.size() == predicted.shape(0));
  std::vector<bool> taken(gold.shape(0));
  for (size_t i = 0; i < partners.size(); i++) {
    require(partners(i) < int64_t(taken.size()));
    if (partners(i) >= 0) taken[partners(i)] = true;
  }
  // True spans are a linked list, from which those that are taken or passed drop out.
  std::vector<int64_t> next(gold.shape(0));
  std::iota(next.begin(), next.end(), 1);
  for (size_t document = 0; document + 1 < offsets.size(); document++) {
    int64_t first = gold_offsets(document);
    const int64_t beyond = gold_offsets(document + 1);
    for (int64_t i = offsets(document); i < offsets(document + 1); i++) {
      if (partners(i) >= 0) continue;
      int64_t least = NEVER;
      for (int64_t *link = &first; least && *link < beyond && truth[*link].start < found[i].stop;) {
        const int64_t each = *link;
        if (taken[each] || truth[each].stop <= found[i].start) {
          *link = next[each];
          continue;
        }
        link = &next[each];
        if (within_type && truth[each].type != found[i].type) continue;
        if (const int64_t own = cost(rule, truth[each], found[i]); own < least) least = own, partners(i) = each;
      }
      if (partners(i) >= 0) taken[partners(i)] = true;
    }
  }
}

}  // namespace

NB_MODULE(_matching, module) { module.def("match", &match); }
