// The order and the shape of a balanced k-d tree, with none of its data.
//
// Each node halves its points along the feature in which they spread most. So the depth is
// logarithmic however the points cluster or repeat. Every leaf but the last is full.
//
// A stored process builds its tree again, and the order of the rows decides among tied neighbours
// and which ones an approximate search misses. So another order would change its predictions.
#pragma once

#include <cstdint>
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
  Partition(Matrix<const double> points, Index leaf_size);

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
  static constexpr Index kTasksOfLevel = 256;

  std::vector<Index> inner_children(const std::vector<Index>& level) const;

  void split(Index id, Matrix<const double> points);

  const Index leaf_size_;
  std::vector<Row> rows_;
  std::vector<Node> nodes_;
};

}  // namespace kernelcore
