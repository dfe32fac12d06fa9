// The loop of `paired_tags` in spans.py, which defines what it computes.
#include "../arrays.h"

namespace {

enum Letter { O, B, I, E, S, LETTERS };
struct Meaning { int32_t letter, type, mark; };
struct Span { int64_t start, stop, enter, leave, type; };

struct Side {
  const int32_t *tags;
  const Meaning *meanings;
  size_t known;
  std::vector<Span> spans;  // of one sentence

  Side(const In<int32_t, -1> &codes, const In<int32_t, -1, 3> &table)
      : tags(codes.data()), meanings(reinterpret_cast<const Meaning *>(table.data())), known(table.shape(0)) {}

  // Gives the marks of all its tags together.
  uint8_t read(int64_t first, int64_t length) {
    int32_t marks = 0;
    size_t count = 0;
    if (inside.size() <= size_t(length)) inside.resize(length + 1);
    for (int64_t token = 0; token < length; ++token) {  // without a branch, since few tokens are inside
      require(size_t(tags[first + token]) < known);
      const Meaning &own = meanings[tags[first + token]];
      marks |= own.mark, inside[count] = token, count += own.letter != O;
    }
    spans.clear();
    const Meaning *before = nullptr;
    for (size_t i = 0; i < count; ++i) {
      const Meaning &own = meanings[tags[first + inside[i]]];
      const bool touches = i && inside[i - 1] + 1 == inside[i], same = touches && before->type == own.type;
      const int64_t move = (touches ? before->letter : O) * 2 * LETTERS + 2 * own.letter + same;
      if (!(same && before->letter <= I && (own.letter == I || own.letter == E))) {
        if (touches) spans.back().leave = move;
        spans.push_back({inside[i], 0, move, 0, own.type});
      }
      spans.back().stop = inside[i] + 1, spans.back().leave = own.letter * 2 * LETTERS, before = &own;
    }
    return marks;
  }

 private:
  std::vector<int64_t> inside;
};

nb::tuple paired(In<int32_t, -1> gold_tags, In<int32_t, -1, 3> gold_meaning, In<int32_t, -1> predicted_tags,
                 In<int32_t, -1, 3> predicted_meaning, In<int64_t, -1> offsets) {
  check_offsets(offsets, std::min(gold_tags.size(), predicted_tags.size()));
  const size_t sentences = offsets.size() - 1;
  std::vector<int64_t> ends(sentences + 1), bounds, types;
  std::vector<uint8_t> marks(2 * sentences);
  {
    nb::gil_scoped_release unlocked;
    bounds.reserve(2 * gold_tags.size()), types.reserve(gold_tags.size() / 2);
    Side gold(gold_tags, gold_meaning), predicted(predicted_tags, predicted_meaning);
    const Span absent{0, 0, 0, 0, -1};
    std::vector<const Span *> partners;
    std::vector<bool> taken;
    auto add = [&](const Span &a, const Span &b) {
      bounds.insert(bounds.end(), {a.start, a.stop, a.enter, a.leave, b.start, b.stop, b.enter, b.leave});
      types.push_back(a.type), types.push_back(b.type);
    };
    for (size_t row = 0; row < sentences; ends[++row] = types.size() / 2) {
      const int64_t first = offsets.data()[row], length = offsets.data()[row + 1] - first;
      marks[2 * row] = gold.read(first, length), marks[2 * row + 1] = predicted.read(first, length);
      const size_t count = gold.spans.size();
      partners.clear(), taken.assign(count, false);
      size_t next = 0;
      for (const Span &span : predicted.spans) {
        while (next < count && gold.spans[next].stop <= span.start) ++next;
        const bool overlaps = next < count && gold.spans[next].start < span.stop;
        partners.push_back(overlaps ? &gold.spans[next] : &absent);
        if (overlaps) taken[next++] = true;
      }
      next = 0;
      auto add_missed = [&](int64_t before) {
        for (; next < count && gold.spans[next].start < before; ++next)
          if (!taken[next]) add(gold.spans[next], absent);
      };
      for (size_t i = 0; i < partners.size(); ++i)
        add_missed(predicted.spans[i].start), add(*partners[i], predicted.spans[i]);
      add_missed(length);
    }
  }
  const size_t pairs = types.size() / 2;
  return nb::make_tuple(to_array(std::move(ends)), to_array(std::move(bounds), {pairs, 2, 4}),
                        to_array(std::move(types), {pairs, 2}), to_array(std::move(marks), {sentences, 2}));
}

}  // namespace

NB_MODULE(_spans, module) { module.def("paired", paired); }
