// The likelihood of a dense Gaussian process, with its slopes and its curvature, in one call. On a
// few dozen rows, calling each of its steps from Python would take longer than all of them.
#pragma once

#include <optional>
#include <span>

#include "kernels/matrix.h"
#include "runtime/groups.h"

namespace kernelcore {

// Each target is a draw with the covariance C = K + diag(noise), about a trend whose coefficients
// are estimated by generalised least squares.
struct ProcessData {
  Matrix<const double> values;  // A row for each target, and then one for each term of the trend.
  Index outputs;                // The number of targets.
  const double* noise;
  // Where a row's noise is below the rounding unit of K's diagonal, its pivot must exceed so many
  // of those units.
  double floor_units;
  // If this has rows, the likelihood is restricted. For the terms P and this square matrix A, it
  // then has the further factor det(P^T C^-1 P + A)^-1/2.
  Matrix<const double> trend_prior;
  Groups of_noise;
};

struct ProcessResults {
  double* misfits;  // For each target, r^T C^-1 r of its residuals r.
  // The derivatives of the log likelihood in K's slots, and then in the logarithm of a factor on
  // the noise of each group. If it is empty, no derivative is computed.
  std::span<double> slopes;
  // For some evenly spaced targets in turn, a row L^-1 dC C^-1 r for each of the slopes, where L is
  // the Cholesky factor of C. Half of their inner products is that target's average information.
  Matrix<double> scores;
};

// The logarithm of det C, times that further determinant. It is nothing if C is not positive
// definite. `space` is n x n.
std::optional<double> process_likelihood(const KernelMatrix<double>& matrix,
                                         const ProcessData& data, Matrix<double> space,
                                         const ProcessResults& results);

}  // namespace kernelcore
