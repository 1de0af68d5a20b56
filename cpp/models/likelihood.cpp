#include "models/likelihood.h"

#include <numbers>

#include "kernels/consumers.h"
#include "linalg/passes.h"
#include "tile/thin.h"

namespace kernelcore {

std::optional<ProcessLikelihood> process_likelihood(const KernelMatrix<double>& matrix, Index slots,
                                                    const double* noise, double floor_units,
                                                    Matrix<const double> targets,
                                                    Matrix<double> space) {
  const Index n = matrix.rows, outputs = targets.rows;
  store_symmetric(matrix, space, false);
  std::vector<double> floors(n);
  for (Index i = 0; i < n; ++i) {
    const double unit = std::numeric_limits<double>::epsilon() * std::abs(space(i, i));
    floors[i] = noise[i] > unit ? 0 : floor_units * unit;
    space(i, i) += noise[i];
  }
  if (cholesky(space, floors.data()) >= 0) return std::nullopt;

  const Buffer<double> memory(outputs * n);
  const Matrix<double> coef{memory.data(), outputs, n, n};
  copy_all<double>({targets}, coef);
  solve_cholesky(space.view(), coef);
  double volume = n * std::log(2 * std::numbers::pi), misfit = 0;
  for (Index i = 0; i < n; ++i) volume += 2 * std::log(space(i, i));
  for (Index k = 0; k < outputs; ++k) misfit += dot(coef.row(k), targets.row(k), n);

  // The weights of the gradient are half of coef^T coef - outputs C^-1.
  invert(space);
  scale_lower(-0.5 * outputs, std::vector<double>(n, 1).data(), space.view(), space);
  multiply_add<double>(0.5, {coef.view(), true}, {coef.view(), true}, space, Part::lower);
  return ProcessLikelihood{-0.5 * (misfit + outputs * volume),
                           gradient(matrix, space.view(), slots)};
}

}  // namespace kernelcore
