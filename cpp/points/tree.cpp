#include "points/tree.h"

namespace kernelcore {

Tree::Tree(Matrix<const double> points)
    : Partition(points, kLeaf),
      features_(points.cols),
      values_(leaves() * kLeaf * features_),
      boxes_(2 * std::ssize(nodes()) * features_) {
  from_leaves_up((kSplitWork + kCopyWork * features_) * size(),
                 [&](Index id) { fill_leaf(id, points); }, [&](Index id) { join_boxes(id); });
}

void Tree::join_boxes(Index id) {
  for (Index k = 0; k < features_; ++k) {
    low(id)[k] = std::min(low(left(id))[k], low(right(id))[k]);
    high(id)[k] = std::max(high(left(id))[k], high(right(id))[k]);
  }
}

void Tree::fill_leaf(Index id, Matrix<const double> points) {
  const Index leaf = nodes()[id].first_leaf;
  double* values = leaf_values(leaf);
  for (Index k = 0; k < features_; ++k, values += kLeaf) {
    for (Index j = 0; j < kLeaf; ++j) {
      values[j] = points(rows()[std::min(leaf * kLeaf + j, size() - 1)], k);
    }
    low(id)[k] = std::ranges::min(std::span(values, kLeaf));
    high(id)[k] = std::ranges::max(std::span(values, kLeaf));
  }
}

}  // namespace kernelcore
