// The logarithm of a weighted sum of windows, one on each point: a density, but for its constant.
#pragma once

#include <memory>
#include <vector>

#include "points/points.h"

namespace kernelcore {

class Buckets;

enum class Window { gaussian, tophat, epanechnikov, exponential, linear, cosine };

struct SumOptions {
  Window window;
  double bandwidth;
  // Each sum may be off by `relative` times itself, plus the exponential of `log_absolute`.
  double relative, log_absolute;
  bool without_copies;  // Whether to leave out the points that equal the query.
};

class Mixture {
 public:
  // The weights are positive and add up to 1. Dense points are copied, in the order of their
  // buckets. Sparse ones have no boxes, so each of them counts in every sum.
  Mixture(const DensePoints<double>& points, const double* weights);
  Mixture(std::shared_ptr<const SparsePoints<double>> points, const double* weights);

  Index features() const;
  bool is_sparse() const { return sparse_ != nullptr; }

  // Writes a logarithm for each query, and returns the work that it took. The queries are sparse
  // if the points are.
  double log_sums(std::shared_ptr<const DensePoints<double>> queries, const SumOptions& options,
                  double* out) const;
  double log_sums(std::shared_ptr<const SparsePoints<double>> queries, const SumOptions& options,
                  double* out) const;

 private:
  void set_weights(const double* weights, std::span<const Index> order);
  double sum_windows(const AnySides<double>& sides, const SumOptions& options, double* out) const;

  std::shared_ptr<const Buckets> buckets_;
  std::shared_ptr<const DensePoints<double>> dense_;
  std::shared_ptr<const SparsePoints<double>> sparse_;
  // In the order of the points above, and then zeros up to a whole tile.
  std::vector<double> weights_, log_weights_;
};

}  // namespace kernelcore
