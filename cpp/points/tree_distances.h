// Squared distances from a point to the parts of a tree.
#pragma once

#include <array>

#include "points/tree.h"
#include "simd/vec.h"

namespace kernelcore {

using LeafDistances = std::array<Vec<double>, Tree::kLeaf / Vec<double>::size>;

// To each point of a leaf. The last leaf is padded with copies of its last point.
KERNELCORE_INLINE LeafDistances to_leaf(const Tree& tree, const double* point, Index leaf) {
  using V = Vec<double>;
  const Index features = tree.features();
  constexpr Index kVectors = Tree::kLeaf / V::size;
  V sums[kVectors];  // GCC would keep the sums of the result itself in memory.
  KERNELCORE_UNROLL
  for (Index j = 0; j < kVectors; ++j) sums[j] = 0;
  const double* values = tree.leaf_values(leaf);
  for (Index k = 0; k < features; ++k, values += Tree::kLeaf) {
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

// To a node's box.
KERNELCORE_INLINE double to_box(const Tree& tree, const double* point, Index id) {
  using V = Vec<double>;
  const Index features = tree.features();
  const double *lows = tree.low(id), *highs = tree.high(id);
  double total = 0;
  Index k = 0;
  if (features >= V::size) {
    V sums = 0;
    for (; k + V::size <= features; k += V::size) {
      const V x = V::load(point + k), gap = x - min(max(x, V::load(lows + k)), V::load(highs + k));
      sums = fma(gap, gap, sums);
    }
    total = sum(sums);
  }
  for (; k < features; ++k) {
    const double gap = point[k] - std::min(std::max(point[k], lows[k]), highs[k]);
    total += gap * gap;
  }
  return total;
}

}  // namespace kernelcore
