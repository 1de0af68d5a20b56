// The order and the shape of a balanced k-d tree, with none of its data.
//
// Each node halves its points along the feature in which they spread most. So the depth is
// logarithmic however the points cluster or repeat. Every leaf but the last is full.
#pragma once

#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "runtime/team.h"

namespace kernelcore {

// The number of a point. Tables of neighbours hold dozens for each point, so it is kept narrow.
using Row = std::int32_t;
inline constexpr Row kNoRow = -1;

class Partition {
 public:
  // Nodes are numbered depth first, so each comes before its children.
  struct Node {
    Index first_leaf, leaves;

    Index left_leaves() const { return (leaves + 1) / 2; }
  };

  // There is at least one point.
  Partition(Matrix<const double> points, Index leaf_size)
      : leaf_size_(leaf_size), rows_(points.rows), nodes_(2 * leaves() - 1) {
    std::iota(rows_.begin(), rows_.end(), 0);
    nodes_[0] = {0, leaves()};
    std::vector<Index> level;
    if (!is_leaf(0)) level.push_back(0);
    for (; !level.empty(); level = inner_children(level)) {
      const Index step = ceil_div(std::ssize(level), kTasksOfLevel);
      for_ranges(std::ssize(level), step, kSplitWork * size(), [&](Index first, Index count) {
        for (const Index id : std::span(level).subspan(first, count)) split(id, points);
      });
    }
  }

  Index size() const { return std::ssize(rows_); }
  Index leaves() const { return ceil_div(size(), leaf_size_); }
  Index points_in(Index leaf) const { return std::min(leaf_size_, size() - leaf * leaf_size_); }

  // The point at each place. The leaves have consecutive places.
  std::span<const Row> rows() const { return rows_; }
  std::span<const Node> nodes() const { return nodes_; }
  bool is_leaf(Index id) const { return nodes_[id].leaves == 1; }
  static Index left(Index id) { return id + 1; }
  Index right(Index id) const { return id + 2 * nodes_[id].left_leaves(); }

 protected:
  // Calls on_leaf(id) for the leaves in parallel, and then on_inner(id) for the other nodes, each
  // after its children. `work` is that of all leaves.
  template <class OnLeaf, class OnInner>
  void from_leaves_up(double work, const OnLeaf& on_leaf, const OnInner& on_inner) const {
    const Index count = std::ssize(nodes_);
    for_ranges(count, ceil_div(count, kTasksOfLevel), work, [&](Index first, Index length) {
      for (Index id = first; id < first + length; ++id) {
        if (is_leaf(id)) on_leaf(id);
      }
    });
    for (Index id = count - 1; id >= 0; --id) {
      if (!is_leaf(id)) on_inner(id);
    }
  }

 private:
  static constexpr Index kTasksOfLevel = 256, kSpreadSample = 64;

  std::vector<Index> inner_children(const std::vector<Index>& level) const {
    std::vector<Index> ids;
    for (const Index id : level) {
      for (const Index child : {left(id), right(id)}) {
        if (!is_leaf(child)) ids.push_back(child);
      }
    }
    return ids;
  }

  // By the mean distance from the mean, on a sample of the rows.
  static Index widest_feature(std::span<const Row> rows, Matrix<const double> points) {
    const Index features = points.cols;
    std::vector<double> means(features), spreads(features);
    const auto sample = [&](Index i) {
      return points.row(rows[i * std::ssize(rows) / kSpreadSample]);
    };
    for (Index i = 0; i < kSpreadSample; ++i) {
      for (Index k = 0; k < features; ++k) means[k] += sample(i)[k] / kSpreadSample;
    }
    for (Index i = 0; i < kSpreadSample; ++i) {
      for (Index k = 0; k < features; ++k) spreads[k] += std::abs(sample(i)[k] - means[k]);
    }
    return std::ranges::max_element(spreads) - spreads.begin();
  }

  void split(Index id, Matrix<const double> points) {
    const Node node = nodes_[id];
    const Index first = node.first_leaf * leaf_size_, lower = node.left_leaves();
    const auto rows =
        std::span(rows_).subspan(first, std::min(node.leaves * leaf_size_, size() - first));
    const Index feature = widest_feature(rows, points);
    std::vector<std::pair<double, Row>> keyed(rows.size());
    std::ranges::transform(rows, keyed.begin(),
                           [&](Row row) { return std::pair(points(row, feature), row); });
    std::nth_element(keyed.begin(), keyed.begin() + lower * leaf_size_, keyed.end(),
                     [](const auto& a, const auto& b) { return a.first < b.first; });
    std::ranges::transform(keyed, rows.begin(), [](const auto& pair) { return pair.second; });
    nodes_[left(id)] = {node.first_leaf, lower};
    nodes_[right(id)] = {node.first_leaf + lower, node.leaves - lower};
  }

  const Index leaf_size_;
  std::vector<Row> rows_;
  std::vector<Node> nodes_;
};

}  // namespace kernelcore
