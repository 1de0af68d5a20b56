// A binary tree of boxes on points, which is refined only where it is asked to be.
//
// With few axes the boxes are cells of a grid: all those of a level have one shape, so pairs with
// the same offset share one interpolant of the kernel. A width is a power of two and a corner is a
// multiple of it, so places within a cell keep their digits however far it lies from the origin.
// With more axes nothing is interpolated, and each box is halved where its own points spread most.
//
// The k-d tree of points/tree.h would not do. It cuts at medians, so each pair of its boxes would
// need an interpolant of its own.
#pragma once

#include <array>
#include <cstdint>

#include "hierarchy/term.h"

namespace kernelcore::hierarchy {

using Place = std::array<double, kMostAxes>;

// The cells of one level. The next level halves them along `axis`.
struct Level {
  Place widths = {};
  Index axis = 0;
};

using BoxId = std::int32_t;
inline constexpr BoxId kNoBox = -1;

// Consecutive places in the order of a tree.
struct Range {
  Index first = 0, count = 0;

  Index end() const { return first + count; }
};

struct Box {
  Range points;
  Index level = 0;
  Place corner = {};                                 // The lowest of its cell, on a grid.
  std::array<BoxId, 2> children = {kNoBox, kNoBox};  // The lower and the upper, unless empty.

  bool is_leaf() const { return children[0] == kNoBox && children[1] == kNoBox; }
};

// Boxes are numbered level by level, from the root.
class BoxTree {
 public:
  // It copies the coordinates, of which there is at least one row.
  explicit BoxTree(Matrix<const double> coordinates);

  Index size() const { return std::ssize(order_); }
  const std::vector<Box>& boxes() const { return boxes_; }
  // The number of the point at each place, and its coordinates.
  std::span<const Index> order() const { return order_; }
  Matrix<const double> coordinates() const { return coordinates_.view(); }

  // The bounds of the points in a box, along each axis.
  const double* lows(BoxId box) const { return &bounds_[2 * box * axes_]; }
  const double* highs(BoxId box) const { return lows(box) + axes_; }

  // Whether both halves of its cell hold points.
  bool is_divided(BoxId box, const Level& level) const {
    const double cut = middle(box, level);
    return lows(box)[level.axis] < cut && cut <= highs(box)[level.axis];
  }

  void set_root_corner(const Place& corner) { boxes_[0].corner = corner; }
  // Each takes leaves of the last level, in rising order.
  void split_on_grid(std::span<const BoxId> leaves, const Level& level);
  void split_where_widest(std::span<const BoxId> leaves, std::span<const double> scales);

 private:
  // Points from `place` on go to the upper child.
  struct Cut {
    Index axis;
    double place;
  };

  double middle(BoxId box, const Level& level) const {
    return boxes_[box].corner[level.axis] + level.widths[level.axis] / 2;
  }
  void split(std::span<const BoxId> leaves, const std::function<Cut(BoxId)>& cut_of);
  Index partition(BoxId box, Cut cut);
  Index partition_piece(Range points, Cut cut);
  void swap(Range points, Index other);
  void measure(BoxId box);
  void measure_piece(Range points, double* low) const;

  const Index axes_;
  const Table coordinates_;
  std::vector<Index> order_;
  std::vector<Box> boxes_;
  std::vector<double> bounds_;
};

// The cell of a grid that holds the points of both trees, whose roots are given its corner.
Level root_level(const Term& term, BoxTree& rows, BoxTree& columns);
Level next_level(const Term& term, const Level& level);

}  // namespace kernelcore::hierarchy
