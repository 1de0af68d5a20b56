// A balanced k-d tree on dense points, under the Euclidean distance.
//
// Each node halves its points along the feature in which they spread most, and keeps their bounding
// box. So the depth is logarithmic however the points cluster or repeat. A leaf holds its points
// feature by feature, so that their distances to a query are a few whole vectors.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "runtime/team.h"
#include "simd/vec.h"

namespace kernelcore {

// The number of a point. Tables of neighbours hold dozens for each point, so it is kept narrow.
using Row = std::int32_t;
inline constexpr Row kNoRow = -1;

class Tree {
  using V = Vec<double>;

 public:
  static constexpr Index kLeaf = 32;
  using LeafDistances = std::array<V, kLeaf / V::size>;

  // Nodes are numbered depth first, so each comes before its children.
  struct Node {
    Index first_leaf, leaves;

    Index left_leaves() const { return (leaves + 1) / 2; }
  };

  // It copies the points. There is at least one, and no squared distance overflows.
  explicit Tree(Matrix<const double> points)
      : features_(points.cols),
        rows_(points.rows),
        nodes_(2 * leaves() - 1),
        values_(leaves() * kLeaf * features_),
        boxes_(2 * std::ssize(nodes_) * features_) {
    std::iota(rows_.begin(), rows_.end(), 0);
    nodes_[0] = {0, leaves()};
    for (std::vector<Index> level{0}; !level.empty(); level = children(level)) {
      const Index step = ceil_div(std::ssize(level), kTasksOfLevel);
      for_ranges(std::ssize(level), step, kSplitWork * size(), [&](Index first, Index count) {
        for (const Index id : std::span(level).subspan(first, count)) {
          nodes_[id].leaves > 1 ? split(id, points) : fill_leaf(id, points);
        }
      });
    }
    for (Index id = std::ssize(nodes_) - 1; id >= 0; --id) {
      for (Index k = 0; nodes_[id].leaves > 1 && k < features_; ++k) {
        low(id)[k] = std::min(low(left(id))[k], low(right(id))[k]);
        high(id)[k] = std::max(high(left(id))[k], high(right(id))[k]);
      }
    }
  }

  Index size() const { return std::ssize(rows_); }
  Index features() const { return features_; }
  Index leaves() const { return ceil_div(size(), kLeaf); }
  Index points_in(Index leaf) const { return std::min(kLeaf, size() - leaf * kLeaf); }

  // The point at each place. Leaf i has the places from i kLeaf on.
  std::span<const Row> rows() const { return rows_; }
  std::span<const Node> nodes() const { return nodes_; }
  static Index left(Index id) { return id + 1; }
  Index right(Index id) const { return id + 2 * nodes_[id].left_leaves(); }

  void read_point(Index place, double* point) const {
    const double* from = leaf_values(place / kLeaf) + place % kLeaf;
    for (Index k = 0; k < features_; ++k) point[k] = from[k * kLeaf];
  }
  void read_centre(Index id, double* point) const {
    for (Index k = 0; k < features_; ++k) point[k] = (low(id)[k] + high(id)[k]) / 2;
  }

  // Squared distances. The last leaf is padded with copies of its last point.
  KERNELCORE_INLINE LeafDistances to_leaf(const double* point, Index leaf) const {
    constexpr Index kVectors = kLeaf / V::size;
    V sums[kVectors];  // GCC would keep the sums of the result itself in memory.
    KERNELCORE_UNROLL
    for (Index j = 0; j < kVectors; ++j) sums[j] = 0;
    const double* values = leaf_values(leaf);
    for (Index k = 0; k < features_; ++k, values += kLeaf) {
      KERNELCORE_UNROLL
      for (Index j = 0; j < kVectors; ++j) {
        const V difference = V::load(values + j * V::size) - point[k];
        sums[j] = fma(difference, difference, sums[j]);
      }
    }
    LeafDistances result;
    KERNELCORE_UNROLL
    for (Index j = 0; j < kVectors; ++j) result[j] = sums[j];
    return result;
  }

  // The squared distance to a node's box.
  KERNELCORE_INLINE double to_box(const double* point, Index id) const {
    const double *lows = low(id), *highs = high(id);
    double total = 0;
    Index k = 0;
    if (features_ >= V::size) {
      V sums = 0;
      for (; k + V::size <= features_; k += V::size) {
        const V x = V::load(point + k),
                gap = x - min(max(x, V::load(lows + k)), V::load(highs + k));
        sums = fma(gap, gap, sums);
      }
      total = sum(sums);
    }
    for (; k < features_; ++k) {
      const double gap = point[k] - std::min(std::max(point[k], lows[k]), highs[k]);
      total += gap * gap;
    }
    return total;
  }

 private:
  static constexpr Index kTasksOfLevel = 256, kSpreadSample = 64;

  double* leaf_values(Index leaf) const { return &values_[leaf * kLeaf * features_]; }
  double* low(Index id) const { return &boxes_[2 * id * features_]; }
  double* high(Index id) const { return low(id) + features_; }

  std::vector<Index> children(const std::vector<Index>& level) const {
    std::vector<Index> ids;
    for (const Index id : level) {
      if (nodes_[id].leaves > 1) ids.insert(ids.end(), {left(id), right(id)});
    }
    return ids;
  }

  // By the mean distance from the mean, on a sample of the rows.
  Index widest_feature(std::span<const Row> rows, Matrix<const double> points) const {
    std::vector<double> means(features_), spreads(features_);
    const auto sample = [&](Index i) {
      return points.row(rows[i * std::ssize(rows) / kSpreadSample]);
    };
    for (Index i = 0; i < kSpreadSample; ++i) {
      for (Index k = 0; k < features_; ++k) means[k] += sample(i)[k] / kSpreadSample;
    }
    for (Index i = 0; i < kSpreadSample; ++i) {
      for (Index k = 0; k < features_; ++k) spreads[k] += std::abs(sample(i)[k] - means[k]);
    }
    return std::ranges::max_element(spreads) - spreads.begin();
  }

  void split(Index id, Matrix<const double> points) {
    const Node node = nodes_[id];
    const Index first = node.first_leaf * kLeaf, lower = node.left_leaves();
    const auto rows =
        std::span(rows_).subspan(first, std::min(node.leaves * kLeaf, size() - first));
    const Index feature = widest_feature(rows, points);
    std::vector<std::pair<double, Row>> keyed(rows.size());
    std::ranges::transform(rows, keyed.begin(),
                           [&](Row row) { return std::pair(points(row, feature), row); });
    std::nth_element(keyed.begin(), keyed.begin() + lower * kLeaf, keyed.end(),
                     [](const auto& a, const auto& b) { return a.first < b.first; });
    std::ranges::transform(keyed, rows.begin(), [](const auto& pair) { return pair.second; });
    nodes_[left(id)] = {node.first_leaf, lower};
    nodes_[right(id)] = {node.first_leaf + lower, node.leaves - lower};
  }

  void fill_leaf(Index id, Matrix<const double> points) {
    const Index leaf = nodes_[id].first_leaf;
    double* values = leaf_values(leaf);
    for (Index k = 0; k < features_; ++k, values += kLeaf) {
      for (Index j = 0; j < kLeaf; ++j) {
        values[j] = points(rows_[std::min(leaf * kLeaf + j, size() - 1)], k);
      }
      low(id)[k] = std::ranges::min(std::span(values, kLeaf));
      high(id)[k] = std::ranges::max(std::span(values, kLeaf));
    }
  }

  const Index features_;
  std::vector<Row> rows_;
  std::vector<Node> nodes_;
  const Buffer<double> values_, boxes_;
};

}  // namespace kernelcore
