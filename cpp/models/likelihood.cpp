#include "models/likelihood.h"

#include "kernels/consumers.h"
#include "linalg/passes.h"
#include "tile/thin.h"

namespace kernelcore {
namespace {

// Writes the Cholesky factor of C to `space`, and returns whether there is one.
bool factor_covariance(const KernelMatrix<double>& matrix, const ProcessData& data,
                       Matrix<double> space) {
  store_symmetric(matrix, space, false);
  std::vector<double> floors(matrix.rows);
  for (Index i = 0; i < matrix.rows; ++i) {
    const double unit = std::numeric_limits<double>::epsilon() * std::abs(space(i, i));
    floors[i] = data.noise[i] > unit ? 0 : data.floor_units * unit;
    space(i, i) += data.noise[i];
  }
  return cholesky(space, floors.data()) < 0;
}

// `solved` holds C^-1 times each row of the values. Its first rows become C^-1 times the residuals.
// Returns whether the trend has an estimate.
bool remove_trend(const ProcessData& data, Matrix<double> solved) {
  const Index n = solved.cols, terms = solved.rows - data.outputs;
  if (terms == 0) return true;
  std::vector<double> memory(solved.rows * terms);
  const Matrix<double> moments{memory.data(), solved.rows, terms, terms};
  multiply_add<double>(1, {solved.view()}, {data.values.block(data.outputs, 0, terms, n)}, moments);
  const Matrix<double> normal = moments.block(data.outputs, 0, terms, terms);
  const Matrix<double> estimates = moments.block(0, 0, data.outputs, terms);
  if (cholesky(normal, std::vector<double>(terms).data()) >= 0) return false;
  solve_cholesky(normal.view(), estimates);
  multiply_add<double>(-1, {estimates.view()},
                       {solved.view().block(data.outputs, 0, terms, n), true},
                       solved.block(0, 0, data.outputs, n));
  return true;
}

void store_scores(const KernelMatrix<double>& matrix, const double* noise,
                  Matrix<const double> factor, Matrix<const double> coef, Index slots,
                  Matrix<double> scores) {
  const Index n = matrix.rows, targets = scores.rows / (slots + 1);
  for (Index k = 0; k < targets; ++k) {
    const double* own = coef.row(k * coef.rows / targets);
    const Index top = k * (slots + 1);
    multiply_derivatives(matrix, own, scores.block(top, 0, slots, n));
    for (Index i = 0; i < n; ++i) scores(top + slots, i) = noise[i] * own[i];
  }
  if (targets > 0) solve_triangular(factor, false, scores);
}

// The factor in `space` gives way to the weights of the gradient, (coef^T coef - outputs C^-1) / 2.
void store_slopes(const KernelMatrix<double>& matrix, const double* noise, Matrix<double> space,
                  Matrix<const double> coef, std::span<double> slopes) {
  const Index n = matrix.rows, slots = std::ssize(slopes) - 1;
  invert(space);
  scale_lower(-0.5 * coef.rows, std::vector<double>(n, 1).data(), space.view(), space);
  multiply_add<double>(0.5, {coef, true}, {coef, true}, space, Part::lower);
  if (slots > 0) std::ranges::copy(gradient(matrix, space.view(), slots), slopes.begin());
  slopes[slots] = 0;
  for (Index i = 0; i < n; ++i) slopes[slots] += noise[i] * space(i, i);
}

}  // namespace

std::optional<double> process_likelihood(const KernelMatrix<double>& matrix,
                                         const ProcessData& data, Matrix<double> space,
                                         const ProcessResults& results) {
  if (!factor_covariance(matrix, data, space)) return std::nullopt;
  const Index n = matrix.rows;
  double log_determinant = 0;
  for (Index i = 0; i < n; ++i) log_determinant += 2 * std::log(space(i, i));

  const Buffer<double> memory(data.values.rows * n);
  const Matrix<double> solved{memory.data(), data.values.rows, n, n};
  copy_all<double>({data.values}, solved);
  solve_cholesky(space.view(), solved);
  if (!remove_trend(data, solved)) return std::nullopt;
  // These are orthogonal to the trend, so a target serves in place of its residuals.
  const Matrix<const double> coef = solved.view().block(0, 0, data.outputs, n);
  for (Index k = 0; k < data.outputs; ++k) {
    results.misfits[k] = dot(coef.row(k), data.values.row(k), n);
  }

  if (!results.slopes.empty()) {
    const Index slots = std::ssize(results.slopes) - 1;
    store_scores(matrix, data.noise, space.view(), coef, slots, results.scores);
    store_slopes(matrix, data.noise, space, coef, results.slopes);
  }
  return log_determinant;
}

}  // namespace kernelcore
