#include "hierarchy/boxes.h"

#include <numeric>

namespace kernelcore::hierarchy {
namespace {

constexpr Index kTasksOfLevel = 512;
// A box of more points than this is divided and measured in pieces, in parallel.
constexpr Index kPointsOfPiece = 8192;
// No cell starts narrower than this, so that its width has a reciprocal.
constexpr double kNarrowestRoot = 0x1p-900;

// The axis along which these widths are the most length scales long.
template <class Width>
Index widest_axis(std::span<const double> scales, const Width& width) {
  Index widest = 0;
  for (Index axis = 1; axis < std::ssize(scales); ++axis) {
    if (width(axis) * scales[axis] > width(widest) * scales[widest]) widest = axis;
  }
  return widest;
}

Level with_widths(const Term& term, const Place& widths) {
  return {widths, widest_axis(term.scales, [&](Index axis) { return widths[axis]; })};
}

}  // namespace

BoxTree::BoxTree(Matrix<const double> coordinates)
    : axes_(coordinates.cols),
      coordinates_(coordinates.rows, axes_),
      order_(coordinates.rows),
      boxes_{Box{{0, coordinates.rows}}},
      bounds_(2 * axes_) {
  for_ranges(size(), 16 * kBlock, kCopyWork * size() * axes_, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      order_[i] = i;
      for (Index axis = 0; axis < axes_; ++axis) coordinates_.row(i)[axis] = coordinates(i, axis);
    }
  });
  measure(0);
}

void BoxTree::split_on_grid(std::span<const BoxId> leaves, const Level& level) {
  const Index axis = level.axis;
  split(leaves, [&](BoxId box) {
    // The middle of a cell that holds no other number than its corner would be rounded.
    const bool at_corner = highs(box)[axis] == boxes_[box].corner[axis];
    return Cut{axis, at_corner ? kUnbounded : middle(box, level)};
  });
  for (const BoxId box : leaves) {
    const BoxId upper = boxes_[box].children[1];
    if (upper != kNoBox) boxes_[upper].corner[axis] = middle(box, level);
  }
}

void BoxTree::split_where_widest(std::span<const BoxId> leaves, std::span<const double> scales) {
  split(leaves, [&](BoxId box) {
    const double *low = lows(box), *high = highs(box);
    const Index axis = widest_axis(scales, [&](Index k) { return high[k] - low[k]; });
    const double middle = std::midpoint(low[axis], high[axis]);
    return Cut{axis, middle > low[axis] ? middle : high[axis]};
  });
}

void BoxTree::split(std::span<const BoxId> leaves, const std::function<Cut(BoxId)>& cut_of) {
  const Index count = std::ssize(leaves), step = ceil_div(count + 1, kTasksOfLevel);
  double work = 0;
  for (const BoxId box : leaves) work += (kSplitWork + axes_) * boxes_[box].points.count;
  // These are long tasks, so that idle threads help with the pieces of a few large boxes.
  const auto each_leaf = [&](const auto& visit) {
    Team(work).run_long(ceil_div(count, step), [&](Index task, int) {
      for (Index i = task * step; i < std::min(count, (task + 1) * step); ++i) visit(i, leaves[i]);
    });
  };
  std::vector<Index> lower_counts(count);
  each_leaf([&](Index i, BoxId box) { lower_counts[i] = partition(box, cut_of(box)); });

  for (Index i = 0; i < count; ++i) {
    const Box parent = boxes_[leaves[i]];
    const Index lower = lower_counts[i];
    const Range halves[] = {{parent.points.first, lower},
                            {parent.points.first + lower, parent.points.count - lower}};
    for (const int side : {0, 1}) {
      if (halves[side].count == 0) continue;
      boxes_[leaves[i]].children[side] = BoxId(boxes_.size());
      boxes_.push_back({halves[side], parent.level + 1, parent.corner});
    }
  }

  bounds_.resize(2 * axes_ * boxes_.size());
  each_leaf([&](Index, BoxId box) {
    const auto [lower, upper] = boxes_[box].children;
    if (lower != kNoBox && upper != kNoBox) {
      measure(lower), measure(upper);
    } else {  // So the many levels between an outlier and the rest read no points.
      std::copy_n(lows(box), 2 * axes_, &bounds_[2 * std::max(lower, upper) * axes_]);
    }
  });
}

// Returns the number of points below the cut, which it moves to the front.
Index BoxTree::partition(BoxId box, Cut cut) {
  const Range points = boxes_[box].points;
  if (highs(box)[cut.axis] < cut.place) return points.count;
  if (lows(box)[cut.axis] >= cut.place) return 0;
  if (points.count <= kPointsOfPiece) return partition_piece(points, cut);

  std::vector<Index> lower_counts(ceil_div(points.count, kPointsOfPiece));
  const double work = (kSplitWork + axes_) * points.count;
  for_ranges(points.count, kPointsOfPiece, work, [&](Index first, Index count) {
    lower_counts[first / kPointsOfPiece] = partition_piece({points.first + first, count}, cut);
  });
  // Then the upper points before the border change places with the lower ones after it.
  const Index border = std::accumulate(lower_counts.begin(), lower_counts.end(), points.first);
  std::vector<Range> early, late;
  for (Index piece = 0; piece < std::ssize(lower_counts); ++piece) {
    const Index first = points.first + piece * kPointsOfPiece, middle = first + lower_counts[piece];
    const Index end = std::min(first + kPointsOfPiece, border), after = std::max(first, border);
    if (middle < end) early.push_back({middle, end - middle});
    if (after < middle) late.push_back({after, middle - after});
  }
  std::vector<std::pair<Range, Index>> swaps;
  for (auto a = early.begin(), b = late.begin(); a != early.end();) {
    const Index count = std::min(a->count, b->count);
    swaps.push_back({{a->first, count}, b->first});
    *a = {a->first + count, a->count - count};
    *b = {b->first + count, b->count - count};
    a += a->count == 0;
    b += b->count == 0;
  }
  Team(work).run(std::ssize(swaps), [&](Index i, int) { swap(swaps[i].first, swaps[i].second); });
  return border - points.first;
}

// Some of the points may lie on either side.
Index BoxTree::partition_piece(Range points, Cut cut) {
  const auto is_lower = [&](Index i) { return coordinates_.row(i)[cut.axis] < cut.place; };
  Index front = points.first, back = points.end() - 1;
  while (true) {
    while (front <= back && is_lower(front)) ++front;
    while (front < back && !is_lower(back)) --back;
    if (front >= back) return front - points.first;
    swap({front++, 1}, back--);
  }
}

void BoxTree::swap(Range points, Index other) {
  std::swap_ranges(coordinates_.row(points.first), coordinates_.row(points.end()),
                   coordinates_.row(other));
  std::swap_ranges(&order_[points.first], &order_[points.first] + points.count, &order_[other]);
}

void BoxTree::measure(BoxId box) {
  const Range points = boxes_[box].points;
  double* bounds = &bounds_[2 * box * axes_];
  if (points.count <= kPointsOfPiece) return measure_piece(points, bounds);
  const Table pieces(ceil_div(points.count, kPointsOfPiece), 2 * axes_);
  for_ranges(points.count, kPointsOfPiece, 2 * kCopyWork * points.count * axes_,
             [&](Index first, Index count) {
               measure_piece({points.first + first, count}, pieces.row(first / kPointsOfPiece));
             });
  std::copy_n(pieces.row(0), 2 * axes_, bounds);
  for (Index piece = 1; piece < pieces.view().rows; ++piece) {
    for (Index k = 0; k < axes_; ++k) {
      bounds[k] = std::min(bounds[k], pieces.row(piece)[k]);
      bounds[axes_ + k] = std::max(bounds[axes_ + k], pieces.row(piece)[axes_ + k]);
    }
  }
}

// Writes the lowest coordinates, and after them the highest.
void BoxTree::measure_piece(Range points, double* low) const {
  double* high = low + axes_;
  if (axes_ <= kMostAxes) {
    for (Index axis = 0; axis < axes_; ++axis) {
      double least = kUnbounded, most = -kUnbounded;
      for (Index i = points.first; i < points.end(); ++i) {
        least = std::min(least, coordinates_.row(i)[axis]);
        most = std::max(most, coordinates_.row(i)[axis]);
      }
      low[axis] = least, high[axis] = most;
    }
    return;
  }
  std::fill_n(low, axes_, kUnbounded), std::fill_n(high, axes_, -kUnbounded);
  for (Index i = points.first; i < points.end(); ++i) {
    const double* point = coordinates_.row(i);
    for (Index axis = 0; axis < axes_; ++axis) {
      low[axis] = std::min(low[axis], point[axis]);
      high[axis] = std::max(high[axis], point[axis]);
    }
  }
}

Level root_level(const Term& term, BoxTree& rows, BoxTree& columns) {
  Place corner = {}, widths = {};
  for (Index axis = 0; axis < term.axes(); ++axis) {
    if (axis < term.cyclic) {
      widths[axis] = 1;
      continue;
    }
    const double low = std::min(rows.lows(0)[axis], columns.lows(0)[axis]);
    const double high = std::max(rows.highs(0)[axis], columns.highs(0)[axis]);
    const double least = std::max({high - low, std::abs(low) * 0x1p-52, kNarrowestRoot});
    // Points on both sides of zero share no cell whose corner is a multiple of its width. So the
    // root's corner is only a multiple of half of that.
    double half = std::ldexp(1, std::ilogb(least));
    while (std::floor(low / half) * half + 2 * half <= high) half *= 2;
    corner[axis] = std::floor(low / half) * half, widths[axis] = 2 * half;
  }
  rows.set_root_corner(corner), columns.set_root_corner(corner);
  return with_widths(term, widths);
}

Level next_level(const Term& term, const Level& level) {
  Place widths = level.widths;
  widths[level.axis] /= 2;
  return with_widths(term, widths);
}

}  // namespace kernelcore::hierarchy
