// The likelihood of a Gaussian process with a mean of zero, and its gradient, in one call. On a few
// dozen rows, calling each of its steps from Python would take longer than all of them.
#pragma once

#include <optional>
#include <vector>

#include "kernels/node.h"

namespace kernelcore {

struct ProcessLikelihood {
  double value;
  std::vector<double> slopes;  // In the matrix's slots.
};

// Each row of `targets` is a draw with the covariance K + diag(noise). Where its noise is below the
// rounding unit of K's diagonal, a pivot must exceed `floor_units` of those, or there is no result.
// `space` is n x n, and its diagonal ends as the derivative in each row's noise.
std::optional<ProcessLikelihood> process_likelihood(const KernelMatrix<double>& matrix, Index slots,
                                                    const double* noise, double floor_units,
                                                    Matrix<const double> targets,
                                                    Matrix<double> space);

}  // namespace kernelcore
