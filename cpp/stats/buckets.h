// A k-d tree on weighted points whose leaves, the buckets, are each one tile wide.
//
// A node knows the box of its points, their weight, their mean and their spread about it. From
// those alone follow the least, the greatest and the mean squared distance to any query.
#pragma once

#include "points/partition.h"
#include "tile/shape.h"

namespace kernelcore {

class Buckets : public Partition {
  using V = Vec<double>;

 public:
  // Squared distances from one query in each lane to the points of a node.
  struct Distances {
    V least, mean, greatest;
  };

  Buckets(Matrix<const double> points, const double* weights);

  double log_weight(Index id) const { return totals_[id].log_weight; }
  // Only such a node has distances. Others are so wide that their differences overflow.
  bool is_measured(Index id) const { return std::isfinite(totals_[id].spread); }

  // The leaf that a descent into ever nearer boxes reaches.
  Index leaf_near(const double* point) const;

  // The rows of `queries` are features. The least and the greatest distance are widened by more
  // than the rounding error of any distance, the mean included.
  KERNELCORE_INLINE Distances distances(Index id, const double* queries, Index stride,
                                        double scale) const {
    constexpr double kSlack = 1e-10;
    const double spread = totals_[id].spread * scale;
    V least = 0, mean = spread * spread, greatest = 0;
    const Axis* axis = axes(id);
    for (Index k = 0; k < features_; ++k, ++axis) {
      const V x = V::load(queries + k * stride), above = x - axis->low, below = axis->high - x;
      const V gap = min(min(above, below), 0) * scale, span = max(above, below) * scale;
      const V offset = (above - axis->mean_above_low) * scale;
      least = fma(gap, gap, least);
      mean = fma(offset, offset, mean);
      greatest = fma(span, span, greatest);
    }
    return {least * (1 - kSlack), mean, greatest * (1 + kSlack)};
  }

 private:
  // The mean is counted from the box, so that it keeps its digits far from zero.
  struct Axis {
    double low, high, mean_above_low;
  };
  struct Totals {
    double weight, log_weight;
    double spread;  // The root of the mean squared distance from the mean.
  };

  Axis* axes(Index id) const { return &axes_[id * features_]; }
  double longest_side(Index id) const;
  double distance_to_box(const double* point, Index id) const;
  void measure_leaf(Index id, Matrix<const double> points, const double* weights);
  void join_children(Index id);

  const Index features_;
  const Buffer<Axis> axes_;
  std::vector<Totals> totals_;
};

}  // namespace kernelcore
