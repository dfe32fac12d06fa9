// From each voxel of one surface to the nearest of another, through a k-d tree whose nodes know their boxes.
#include <array>
#include <cstring>
#include <limits>

#include "../../arrays.h"

using Point = std::array<int32_t, 3>;

class Tree {
 public:
  Tree(std::vector<Point> points, const double *spacing) : points(std::move(points)), spacing(spacing) {
    nodes.resize(1);
    build(0, 0, this->points.size());
  }

  // Points come in raster order, so the last answer is a close bound on the next.
  double nearest(const Point &point) {
    best = squared(point, points[found], points[found]);
    search(nodes[0], point);
    return best;
  }

 private:
  static constexpr size_t LEAF = 12;
  struct Node {
    Point low, high;
    uint32_t first, last, children;  // the two children are adjacent; a leaf has 0
  };
  std::vector<Point> points;
  std::vector<Node> nodes;
  const double *spacing;
  double best = 0;
  size_t found = 0;

  // To a box. Rounding keeps order, so it never exceeds that to a point within.
  double squared(const Point &point, const Point &low, const Point &high) const {
    double sum = 0;
    for (int axis = 0; axis < 3; axis++) {
      double gap = (double(point[axis]) - std::min(std::max(point[axis], low[axis]), high[axis])) * spacing[axis];
      sum += gap * gap;
    }
    return sum;
  }

  void build(size_t at, size_t first, size_t last) {
    Node node{points[first], points[first], uint32_t(first), uint32_t(last), 0};
    for (size_t i = first; i < last; i++)
      for (int axis = 0; axis < 3; axis++) {
        node.low[axis] = std::min(node.low[axis], points[i][axis]);
        node.high[axis] = std::max(node.high[axis], points[i][axis]);
      }
    auto side = [&](int axis) { return (double(node.high[axis]) - node.low[axis]) * spacing[axis]; };
    int axis = side(1) > side(0) ? 1 : 0;
    if (side(2) > side(axis)) axis = 2;
    if (last - first > LEAF && side(axis) > 0) {
      // Halving the box, not the points, needs no sort; a side of 2^32 is one voxel after 32 halvings.
      int64_t cut = node.low[axis] + (int64_t(node.high[axis]) - node.low[axis]) / 2;
      auto is_low = [&](const Point &point) { return point[axis] <= cut; };
      size_t middle = std::partition(points.begin() + first, points.begin() + last, is_low) - points.begin();
      node.children = nodes.size();
      nodes.resize(nodes.size() + 2);
      build(node.children, first, middle);
      build(node.children + 1, middle, last);
    }
    nodes[at] = node;
  }

  void search(const Node &node, const Point &point) {
    if (!node.children) {
      for (size_t i = node.first; i < node.last; i++) {
        double distance = squared(point, points[i], points[i]);
        if (distance < best) best = distance, found = i;
      }
      return;
    }
    const Node *near = &nodes[node.children], *far = near + 1;
    double to_near = squared(point, near->low, near->high), to_far = squared(point, far->low, far->high);
    if (to_far < to_near) std::swap(near, far), std::swap(to_near, to_far);
    if (to_near < best) search(*near, point);
    if (to_far < best) search(*far, point);
  }
};

NB_MODULE(_nearest, m) {
  m.def("squared_distances", [](In<int32_t, -1, 3> points, In<int32_t, -1, 3> targets, In<double, 3> spacing) {
    require(targets.shape(0) > 0 && targets.shape(0) <= size_t(std::numeric_limits<int32_t>::max()));
    std::vector<double> distances(points.shape(0));
    {
      nb::gil_scoped_release unlocked;
      std::vector<Point> copied(targets.shape(0));
      std::memcpy(copied.data(), targets.data(), copied.size() * sizeof(Point));
      Tree tree(std::move(copied), spacing.data());
      for (size_t i = 0; i < distances.size(); i++) {
        const int32_t *point = points.data() + 3 * i;
        distances[i] = tree.nearest({point[0], point[1], point[2]});
      }
    }
    return to_array(std::move(distances));
  });
}
