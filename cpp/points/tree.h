// A balanced k-d tree on dense points, for searches under the Euclidean distance.
//
// Each node keeps the bounding box of its points. A leaf holds them feature by feature, so that
// their distances to a query are a few whole vectors.
//
// Its coordinates have been divided by the length scales. So unlike the other forms of points, a
// tree serves only the formula that it was built for.
#pragma once

#include <array>

#include "points/partition.h"
#include "simd/vec.h"

namespace kernelcore {

class Tree : public Partition {
  using V = Vec<double>;

 public:
  static constexpr Index kLeaf = 32;
  using LeafDistances = std::array<V, kLeaf / V::size>;

  // It copies the points. There is at least one, and no squared distance overflows.
  explicit Tree(Matrix<const double> points)
      : Partition(points, kLeaf),
        features_(points.cols),
        values_(leaves() * kLeaf * features_),
        boxes_(2 * std::ssize(nodes()) * features_) {
    from_leaves_up((kSplitWork + kCopyWork * features_) * size(),
                   [&](Index id) { fill_leaf(id, points); }, [&](Index id) { join_boxes(id); });
  }

  Index features() const { return features_; }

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
  double* leaf_values(Index leaf) const { return &values_[leaf * kLeaf * features_]; }
  double* low(Index id) const { return &boxes_[2 * id * features_]; }
  double* high(Index id) const { return low(id) + features_; }

  void join_boxes(Index id) {
    for (Index k = 0; k < features_; ++k) {
      low(id)[k] = std::min(low(left(id))[k], low(right(id))[k]);
      high(id)[k] = std::max(high(left(id))[k], high(right(id))[k]);
    }
  }

  void fill_leaf(Index id, Matrix<const double> points) {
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

  const Index features_;
  const Buffer<double> values_, boxes_;
};

}  // namespace kernelcore
