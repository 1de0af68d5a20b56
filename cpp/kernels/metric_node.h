// A metric between two sets of points. It chooses how to compute its tiles when a consumer first
// wants one, so a diagonal or a subset prepares nothing.
#pragma once

#include "kernels/formula.h"
#include "kernels/metrics.h"

namespace kernelcore {

template <class T>
class AnyMetricNode;
template <class T>
using MetricPtr = std::shared_ptr<const AnyMetricNode<T>>;

template <class T>
class AnyMetricNode : public Node<T> {
 public:
  virtual MetricPtr<T> restricted_metric(Subset& subset) const = 0;
  NodePtr<T> restricted(Subset& subset) const final { return restricted_metric(subset); }

  // For each feature k, sums[k] += the sum over the tile of weights times the derivative of the
  // metric in the logarithm of k's scale. The weights are zero in the tile's padding.
  virtual void differentiate_scales(const Tile& tile, const double* weights,
                                    double* sums) const = 0;
  // The same for the derivative of a squared distance, as feature k of each point moves.
  virtual void differentiate_motion(const Tile& tile, const double* weights,
                                    const DensePoints<double>& velocities, double* sums) const = 0;
  // As add_row_slopes, for dense points in double. It comes after prepare_row_slopes.
  virtual void differentiate_rows(const Tile& tile, const double* weights,
                                  Matrix<double> out) const = 0;
  virtual void prepare_row_slopes() const = 0;
};

// There is one scale for all features, or one for each. The end of metric_node.cpp lists the
// metrics for which this is compiled.
template <class Metric, class T>
MetricPtr<T> make_metric(const AnySides<T>& sides, std::span<const double> scales,
                         Summation summation);

}  // namespace kernelcore
