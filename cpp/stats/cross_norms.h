// The test of independence between two kernels that have factors, in time linear in the rows.
#pragma once

#include <span>

#include "runtime/matrix.h"

namespace kernelcore {

// For each row p of `orders`, the squared Frobenius norm of the sum of fixed[i]^T moving[p(i)].
void permuted_cross_norms(Matrix<const double> fixed, Matrix<const double> moving,
                          Matrix<const Index> orders, double* out);

// The columns of a band come in strips of this many, which are whole vectors on every CPU.
inline constexpr Index kBandStrip = 8;

// A factor whose row i is zero except in a few strips, which begin with strip starts[i].
struct Band {
  Matrix<const double> values;
  std::span<const Index> starts;
};

// The same norms for two bands. The starts of the fixed one never fall.
void permuted_cross_norms(Band fixed, Band moving, Matrix<const Index> orders, double* out);

}  // namespace kernelcore
