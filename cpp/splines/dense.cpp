#include "splines/dense.h"

#include <stdexcept>

#include "kernels/consumers.h"
#include "linalg/linalg.h"
#include "runtime/table.h"
#include "splines/spreads.h"
#include "tile/thin.h"

namespace kernelcore::splines {
namespace {

// A factorisation that fails starts again with nuggets that are so much larger, so many times.
constexpr double kNuggetGrowth = 8;
constexpr int kMostAttempts = 12;
constexpr double kNuggetsOfSingularPivot = 16;
// Refinement ends at this misfit, or after a round that gains less than the second factor.
constexpr double kNegligibleMisfit = 1e-12, kLeastGain = 2;
constexpr int kMostRounds = 6;
constexpr Index kEntriesOfTask = 1 << 13;

// Returns the factor by which it had to raise the nuggets.
double factor(const KernelMatrix<double>& kernel, const Anchors& anchors, const double* shift,
              Matrix<double> lower) {
  const Index n = lower.rows;
  std::vector<double> floors(n);
  double boost = 1;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt, boost *= kNuggetGrowth) {
    store_symmetric(kernel, lower, false);
    if (anchors.count() > 0) {
      const Operand<double> basis{anchors.lagrange(), true}, halves{anchors.halves(), true};
      multiply_add<double>(-1, basis, halves, lower, Part::lower);
      multiply_add<double>(-1, halves, basis, lower, Part::lower);
    }
    for (Index i = 0; i < n; ++i) {
      const double nugget = boost * anchors.nuggets()[i];
      lower(i, i) += shift[i] + nugget, floors[i] = nugget / 4;
    }
    for (const Index anchor : anchors.rows()) lower(anchor, anchor) += kPinned;
    if (cholesky(lower, floors.data()) < 0) return boost;
  }
  throw std::range_error("The kernel's matrix is beyond the range of float64 on these points.");
}

}  // namespace

DenseOutcome solve_dense(const KernelMatrix<double>& kernel, const Anchors& anchors,
                         const double* shift, Matrix<const double> targets,
                         Matrix<double> coefficients, Matrix<double> trend) {
  const Index n = targets.cols, count = targets.rows, q = anchors.count();
  const Table lower(n, n), rests(count, n), trials(count, n), at_anchors(count, q);
  const double boost = factor(kernel, anchors, shift, lower.matrix());
  DenseOutcome outcome{0, false};
  for (Index i = 0; i < n; ++i) {
    const double pivot = lower.row(i)[i] * lower.row(i)[i];
    outcome.is_singular |= pivot < kNuggetsOfSingularPivot * boost * anchors.nuggets()[i];
  }

  // Until the end, each target is divided by its spread.
  const auto each_target = [&](const auto& visit) {
    for_ranges(count, ceil_div(kEntriesOfTask, n), 4 * kCopyWork * count * n,
               [&](Index first, Index length) {
                 for (Index k = first; k < first + length; ++k) visit(k);
               });
  };
  std::vector<double> spreads(count), misfits(count, kUnbounded);
  std::vector<char> is_open(count, true);
  measure_spreads(targets, spreads.data());
  each_target([&](Index k) {
    for (Index i = 0; i < n; ++i) rests.row(k)[i] = targets(k, i) / spreads[k];
    std::fill_n(coefficients.row(k), n, 0.);
  });
  anchors.reduce(rests.matrix(), at_anchors.matrix());

  for (int round = 0; round < kMostRounds && std::ranges::count(is_open, true); ++round) {
    solve_cholesky(lower.view(), rests.matrix());
    each_target([&](Index k) {
      for (Index i = 0; i < n; ++i) trials.row(k)[i] = coefficients(k, i) + rests.row(k)[i];
      std::fill_n(rests.row(k), n, 0.);
    });
    anchors.expand(trials.matrix());
    multiply(kernel, trials.view(), rests.matrix());
    each_target([&](Index k) {
      double* rest = rests.row(k);
      for (Index i = 0; i < n; ++i) {
        rest[i] = targets(k, i) / spreads[k] - rest[i] - shift[i] * trials.row(k)[i];
      }
    });
    anchors.reduce(rests.matrix(), at_anchors.matrix());
    each_target([&](Index k) {
      if (!is_open[k]) return;
      const double misfit = std::sqrt(dot(rests.row(k), rests.row(k), n) / double(n));
      is_open[k] = misfit > kNegligibleMisfit && kLeastGain * misfit < misfits[k];
      if (round > 0 && !(misfit < misfits[k])) return;
      misfits[k] = misfit;
      std::copy_n(trials.row(k), n, coefficients.row(k));
      std::fill_n(trend.row(k), trend.cols, 0.);
      combine_rows<double>(spreads[k], anchors.in_monomials(), at_anchors.view().block(k, 0, 1, q),
                           trend.block(k, 0, 1, trend.cols));
    });
  }
  each_target([&](Index k) {
    for (Index i = 0; i < n; ++i) coefficients(k, i) *= spreads[k];
  });
  for (const double misfit : misfits) {
    outcome.misfit = std::isnan(misfit) ? kUnbounded : std::max(outcome.misfit, misfit);
  }
  return outcome;
}

void evaluate_dense(const ProfileTerm& profile, Matrix<const double> centres,
                    Matrix<const double> coefficients, const Monomials& monomials,
                    Matrix<const double> trend, Matrix<const double> points, Matrix<double> out) {
  using Points = DensePoints<double>;
  const Sides<Points> sides{std::make_shared<Points>(points), std::make_shared<Points>(centres)};
  const KernelMatrix<double> kernel{Nodes<double>::profile(profile, sides, {}), points.rows,
                                    centres.rows, false};
  for_ranges(out.rows, ceil_div(kEntriesOfTask, out.cols), kCopyWork * out.rows * out.cols,
             [&](Index first, Index count) {
               for (Index k = first; k < first + count; ++k) std::fill_n(out.row(k), out.cols, 0.);
             });
  multiply(kernel, coefficients, out);
  monomials.add_polynomials(points, trend, out);
}

}  // namespace kernelcore::splines
