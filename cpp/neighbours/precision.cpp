// Products with the inverse covariance that Vecchia's regressions imply.
#include "neighbours/neighbours.h"
#include "runtime/team.h"

namespace kernelcore {
namespace {

// Each piece of the rows adds to a whole vector of its own. So there are as many pieces as a row
// has neighbours over the first figure, up to the second.
constexpr Index kNeighboursPerPiece = 2, kMostPieces = 64;

}  // namespace

Index precision_pieces(Index width) {
  return std::clamp<Index>(width / kNeighboursPerPiece, 1, kMostPieces);
}

void multiply_by_precision(const Regressions& regressions, const double* variances,
                           Matrix<const double> vectors, Matrix<double> sums, Matrix<double> out) {
  const Pattern& pattern = regressions.pattern;
  const Index n = vectors.cols, width = pattern.neighbours.cols;
  const Index step = ceil_div(n, precision_pieces(width));
  const Index pieces = ceil_div(n, step);
  for (Index k = 0; k < vectors.rows; ++k) {
    const double* values = vectors.row(k);
    for_ranges(n, step, 4 * kCopyWork * n * width, [&](Index first, Index count) {
      double* own = sums.row(first / step);
      std::fill_n(own, n, 0.);
      for (Index i = first; i < first + count; ++i) {
        const Row* neighbours = pattern.neighbours.row(i);
        const double* coefficients = regressions.coefficients.row(i);
        const auto is_point = [&](Index j) { return neighbours[j] >= 0 && neighbours[j] < n; };
        const double fitted = sum_of(width, [&](Index j) {
          return is_point(j) ? coefficients[j] * values[neighbours[j]] : 0;
        });
        const double error = (values[pattern.rows[i]] - fitted) / variances[i];
        own[pattern.rows[i]] += error;
        for (Index j = 0; j < width; ++j) {
          if (is_point(j)) own[neighbours[j]] -= coefficients[j] * error;
        }
      }
    });
    for_ranges(n, 8 * kBlock, kCopyWork * pieces * n, [&](Index first, Index count) {
      double* total = &out(k, first);
      std::copy_n(&sums(0, first), count, total);
      for (Index piece = 1; piece < pieces; ++piece) {
        std::transform(total, total + count, &sums(piece, first), total, std::plus());
      }
    });
  }
}

}  // namespace kernelcore
