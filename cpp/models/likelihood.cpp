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

double log_determinant_of(Matrix<const double> factor) {
  double total = 0;
  for (Index i = 0; i < factor.rows; ++i) total += 2 * std::log(factor(i, i));
  return total;
}

// `solved` holds C^-1 times each row of the values. Its first rows become C^-1 times the residuals.
// If `restricting` has rows, it gets the factor of P^T C^-1 P + A. Returns whether the trend has an
// estimate.
bool remove_trend(const ProcessData& data, Matrix<double> solved, Matrix<double> restricting) {
  const Index n = solved.cols, terms = solved.rows - data.outputs;
  if (terms == 0) return true;
  const Matrix<const double> design = data.values.block(data.outputs, 0, terms, n);
  const Matrix<const double> of_terms = solved.view().block(data.outputs, 0, terms, n);
  const Matrix<double> of_targets = solved.block(0, 0, data.outputs, n);
  std::vector<double> memory(solved.rows * terms);
  const Matrix<double> moments{memory.data(), solved.rows, terms, terms};
  multiply_add<double>(1, {solved.view()}, {design}, moments);
  const Matrix<double> normal = moments.block(data.outputs, 0, terms, terms);
  const Matrix<double> estimates = moments.block(0, 0, data.outputs, terms);
  for (Index i = 0; i < restricting.rows; ++i) {
    for (Index j = 0; j <= i; ++j) restricting(i, j) = normal(i, j) + data.trend_prior(i, j);
  }
  const std::vector<double> floors(terms);
  if (cholesky(normal, floors.data()) >= 0) return false;
  if (restricting.rows > 0 && cholesky(restricting, floors.data()) >= 0) return false;
  solve_cholesky(normal.view(), estimates);
  multiply_add<double>(-1, {estimates.view()}, {of_terms, true}, of_targets);
  return true;
}

// What the further determinant adds to the derivatives. Both have a row for each row of C.
struct Restriction {
  Matrix<const double> loadings;  // P F^-T, where F is the factor of P^T C^-1 P + A.
  Matrix<const double> solved;    // C^-1 times that.
};

void store_scores(const KernelMatrix<double>& matrix, const ProcessData& data,
                  Matrix<const double> factor, Matrix<const double> coef, Restriction restriction,
                  Index slots, Matrix<double> scores) {
  const Index n = matrix.rows, width = slots + data.of_noise.count, targets = scores.rows / width;
  if (targets == 0) return;
  for (Index k = 0; k < targets; ++k) {
    const double* own = coef.row(k * coef.rows / targets);
    const Index top = k * width;
    multiply_derivatives(matrix, own, scores.block(top, 0, slots, n));
    for (Index row = top + slots; row < top + width; ++row) std::fill_n(scores.row(row), n, 0.);
    for (Index i = 0; i < n; ++i)
      scores(top + slots + data.of_noise[i], i) = data.noise[i] * own[i];
  }
  if (const Index terms = restriction.solved.cols) {  // A change that the trend can follow is none.
    std::vector<double> memory(scores.rows * terms);
    const Matrix<double> followed{memory.data(), scores.rows, terms, terms};
    multiply_add<double>(1, {scores.view()}, {restriction.solved, true}, followed);
    multiply_add<double>(-1, {followed.view()}, {restriction.loadings}, scores);
  }
  solve_triangular(factor, false, scores);
}

// The factor in `space` gives way to the weights of the gradient, (coef^T coef - outputs C^-1) / 2.
void store_slopes(const KernelMatrix<double>& matrix, const ProcessData& data, Matrix<double> space,
                  Matrix<const double> coef, Restriction restriction, std::span<double> slopes) {
  const Index n = matrix.rows, slots = std::ssize(slopes) - data.of_noise.count;
  invert(space);
  scale_lower(-0.5 * coef.rows, std::vector<double>(n, 1).data(), space.view(), space);
  multiply_add<double>(0.5, {coef, true}, {coef, true}, space, Part::lower);
  if (const Matrix<const double> solved = restriction.solved; solved.cols > 0) {
    multiply_add<double>(0.5 * coef.rows, {solved}, {solved}, space, Part::lower);
  }
  std::ranges::fill(slopes, 0);
  if (slots > 0) std::ranges::copy(gradient(matrix, space.view(), slots), slopes.begin());
  for (Index i = 0; i < n; ++i) slopes[slots + data.of_noise[i]] += data.noise[i] * space(i, i);
}

// `solved` and `restricting` are as `remove_trend` leaves them.
void store_derivatives(const KernelMatrix<double>& matrix, const ProcessData& data,
                       Matrix<double> space, Matrix<const double> solved,
                       Matrix<const double> restricting, const ProcessResults& results) {
  const Index n = matrix.rows, terms = restricting.rows;
  std::vector<double> memory(2 * n * terms);
  const Matrix<double> both{memory.data(), 2 * n, terms, terms};
  const Matrix<double> loadings = both.block(0, 0, n, terms), shared = both.block(n, 0, n, terms);
  if (terms > 0) {
    copy_all<double>({data.values.block(data.outputs, 0, terms, n), true}, loadings);
    copy_all<double>({solved.block(data.outputs, 0, terms, n), true}, shared);
    solve_triangular(restricting, false, both);
  }
  const Restriction restriction{loadings.view(), shared.view()};
  const Matrix<const double> coef = solved.block(0, 0, data.outputs, n);
  const Index slots = std::ssize(results.slopes) - data.of_noise.count;
  store_scores(matrix, data, space.view(), coef, restriction, slots, results.scores);
  store_slopes(matrix, data, space, coef, restriction, results.slopes);
}

}  // namespace

std::optional<double> process_likelihood(const KernelMatrix<double>& matrix,
                                         const ProcessData& data, Matrix<double> space,
                                         const ProcessResults& results) {
  if (!factor_covariance(matrix, data, space)) return std::nullopt;
  const Index n = matrix.rows, terms = data.trend_prior.rows;
  const Buffer<double> memory(data.values.rows * n);
  const Matrix<double> solved{memory.data(), data.values.rows, n, n};
  copy_all<double>({data.values}, solved);
  solve_cholesky(space.view(), solved);
  std::vector<double> of_trend(terms * terms);
  const Matrix<double> restricting{of_trend.data(), terms, terms, terms};
  if (!remove_trend(data, solved, restricting)) return std::nullopt;
  // These are orthogonal to the trend, so a target serves in place of its residuals.
  for (Index k = 0; k < data.outputs; ++k) {
    results.misfits[k] = dot(solved.row(k), data.values.row(k), n);
  }

  const double log_determinant =
      log_determinant_of(space.view()) + log_determinant_of(restricting.view());
  if (!results.slopes.empty()) {
    store_derivatives(matrix, data, space, solved.view(), restricting.view(), results);
  }
  return log_determinant;
}

}  // namespace kernelcore
