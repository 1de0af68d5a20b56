// Sums of rows of a linear kernel's matrix, through the weight vector: X (X^T b). That is one pass
// over the points, however many rows there are.
#pragma once

#include "points/points.h"
#include "tile/thin.h"

namespace kernelcore::qp {

// A weight vector is dense, so sparse points must have values enough to pay for clearing it.
inline bool suits_weights(const DensePoints<double>&) { return true; }
inline bool suits_weights(const SparsePoints<double>& points) {
  return points.features() <= kCopyWork * points.rows().stored();
}

// out += factors^T K[rows]
inline void combine_by_weights(const DensePoints<double>& points, std::span<const Index> rows,
                               const double* factors, double* out) {
  const Index d = points.features();
  std::vector<double> weights(d);
  for (Index i = 0; i < std::ssize(rows); ++i) {
    add_multiple(factors[i], points.rows().row(rows[i]), d, weights.data());
  }
  points.in_blocks([&](Index first, Index count) {
    dot_rows<double>(1, points.rows().block(first, 0, count, d), {weights.data(), 1, d},
                     {out + first, 1, count});
  });
}

inline void combine_by_weights(const SparsePoints<double>& points, std::span<const Index> rows,
                               const double* factors, double* out) {
  const SparseRows<double>& x = points.rows();
  std::vector<double> weights(x.cols);
  for (Index i = 0; i < std::ssize(rows); ++i) {
    for (Index p = x.starts[rows[i]]; p < x.starts[rows[i] + 1]; ++p) {
      weights[x.features[p]] += factors[i] * x.values[p];
    }
  }
  const std::vector<double> sums =
      points.row_sums([&](Index feature, double value) { return weights[feature] * value; });
  add_multiple(1, sums.data(), x.rows, out);
}

}  // namespace kernelcore::qp
