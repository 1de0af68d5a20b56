// A balanced k-d tree on dense points, for searches under the Euclidean distance.
//
// Each node keeps the bounding box of its points. A leaf holds them feature by feature, so that
// their distances to a query are a few whole vectors.
//
// Its coordinates have been divided by the length scales. So unlike the other forms of points, a
// tree serves only the formula that it was built for.
#pragma once

#include "points/partition.h"

namespace kernelcore {

class Tree : public Partition {
 public:
  static constexpr Index kLeaf = 32;

  // It copies the points. There is at least one, and no squared distance overflows.
  explicit Tree(Matrix<const double> points);

  Index features() const { return features_; }

  void read_point(Index place, double* point) const {
    const double* from = leaf_values(place / kLeaf) + place % kLeaf;
    for (Index k = 0; k < features_; ++k) point[k] = from[k * kLeaf];
  }
  void read_centre(Index id, double* point) const {
    for (Index k = 0; k < features_; ++k) point[k] = (low(id)[k] + high(id)[k]) / 2;
  }

  double* leaf_values(Index leaf) const { return &values_[leaf * kLeaf * features_]; }
  double* low(Index id) const { return &boxes_[2 * id * features_]; }
  double* high(Index id) const { return low(id) + features_; }

 private:
  void join_boxes(Index id);

  void fill_leaf(Index id, Matrix<const double> points);

  const Index features_;
  const Buffer<double> values_, boxes_;
};

}  // namespace kernelcore
