// The test of independence between two kernels of low rank, in time linear in the rows.
#pragma once

#include "runtime/matrix.h"

namespace kernelcore {

// For each row p of `orders`, the squared Frobenius norm of the sum of fixed[i]^T moving[p(i)].
void permuted_cross_norms(Matrix<const double> fixed, Matrix<const double> moving,
                          Matrix<const Index> orders, double* out);

}  // namespace kernelcore
