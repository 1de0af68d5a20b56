// The posterior mean, by conjugate gradients under the incomplete factor.
//
// The unknowns x are the posterior's standardised innovations. They give the values z by `spread`,
// and with the pulled values p, the prior's standardised errors are sqrt(s) x - sqrt(d) p. The mean
// has the least sum of squares of those and of the observations' errors.
#include <algorithm>

#include "neighbours/latent.h"

namespace kernelcore {
namespace {

constexpr Index kPointsOfSweep = 4096;
constexpr int kMostMeanSteps = 60;

using ByColumn = std::vector<double>;  // One for each column.

class MeanIteration {
 public:
  MeanIteration(const Prior& prior, const Absorbed& absorbed, Matrix<const double> observed,
                Matrix<double> means, Matrix<double> errors)
      : prior_(prior),
        absorbed_(absorbed),
        rows_(observed.rows),
        cols_(observed.cols),
        observed_(observed),
        means_(means),
        errors_(errors),
        roots_(2 * rows_),
        space_(kArrays * rows_ * cols_) {}

  bool run(double tolerance) {
    ByColumn energies = start(), growths(cols_), lengths(cols_);
    std::vector<bool> is_done(cols_);
    for (int step = 0; step < kMostMeanSteps; ++step) {
      const ByColumn curvatures = multiply(growths);
      for (Index k = 0; k < cols_; ++k) {
        lengths[k] = is_done[k] || energies[k] == 0 ? 0 : energies[k] / curvatures[k];
      }
      const ByColumn sums = advance(lengths);
      for (Index k = 0; k < cols_; ++k) {
        const double energy = sums[k], misfit = sums[cols_ + k];
        if (!std::isfinite(energy + misfit)) return false;
        is_done[k] = is_done[k] || energy <= tolerance * misfit;
        growths[k] = is_done[k] ? 0 : energy / energies[k];
        energies[k] = energy;
      }
      if (std::ranges::count(is_done, true) == cols_) return true;
    }
    return false;
  }

 private:
  // Along the direction: the values, and the prior's standardised errors.
  enum Array { kResidual, kDirection, kValues, kErrors, kPushed, kImage, kArrays };

  Matrix<double> array(Array which) const {
    return {&space_[which * rows_ * cols_], rows_, cols_, cols_};
  }
  double root_of_shrinkage(Index i) const { return roots_[2 * i]; }
  double root_of_variance(Index i) const { return roots_[2 * i + 1]; }
  double deviation(Index i) const { return root_of_shrinkage(i) * root_of_variance(i); }

  // Calls visit(row, column, sums) for each entry, and returns two sums for each column.
  template <class Visit>
  ByColumn each_entry(const Visit& visit) const {
    const Index width = 2 * cols_;
    ByColumn partial(ceil_div(rows_, kPointsOfSweep) * width), totals(width);
    for_ranges(rows_, kPointsOfSweep, 4 * kCopyWork * rows_ * cols_, [&](Index first, Index count) {
      ByColumn sums(width);
      for (Index i = first; i < first + count; ++i) {
        for (Index k = 0; k < cols_; ++k) visit(i, k, sums.data());
      }
      std::ranges::copy(sums, &partial[first / kPointsOfSweep * width]);
    });
    for (Index at = 0; at < std::ssize(partial); ++at) totals[at % width] += partial[at];
    return totals;
  }

  // At a mean of zero. Returns the squared residuals.
  ByColumn start() {
    const Matrix<double> residual = array(kResidual), direction = array(kDirection);
    each_entry([&](Index i, Index k, double*) {
      if (k == 0) {
        roots_[2 * i] = 1 / std::sqrt(1 + prior_.variances[i] * absorbed_.informations[i]);
        roots_[2 * i + 1] = std::sqrt(prior_.variances[i]);
      }
      means_(i, k) = errors_(i, k) = direction(i, k) = 0;
      residual(i, k) = absorbed_.precisions[i] * observed_(i, k);
    });
    collect(prior_, absorbed_.pulls, residual, {}, nullptr);
    return each_entry([&](Index i, Index k, double* sums) {
      residual(i, k) *= deviation(i);
      sums[k] += residual(i, k) * residual(i, k);
    });
  }

  // Turns the direction, and returns the curvatures along it. `advance` completes its image.
  ByColumn multiply(const ByColumn& growths) {
    const Matrix<double> residual = array(kResidual), direction = array(kDirection);
    const Matrix<double> values = array(kValues), errors = array(kErrors);
    const Matrix<double> pushed = array(kPushed), image = array(kImage);
    each_entry([&](Index i, Index k, double*) {
      direction(i, k) = residual(i, k) + growths[k] * direction(i, k);
      values(i, k) = deviation(i) * direction(i, k);
    });
    spread(prior_, absorbed_.pulls, values, errors, nullptr);
    const ByColumn curvatures = each_entry([&](Index i, Index k, double* sums) {
      errors(i, k) = root_of_shrinkage(i) * direction(i, k) - root_of_variance(i) * errors(i, k);
      pushed(i, k) = root_of_variance(i) * errors(i, k);
      image(i, k) = absorbed_.precisions[i] * values(i, k);
      sums[k] += errors(i, k) * errors(i, k) + image(i, k) * values(i, k);
    });
    collect(prior_, absorbed_.pulls, image, pushed.view(), nullptr);
    return curvatures;
  }

  // Returns the squared residuals, and then the misfits.
  ByColumn advance(const ByColumn& lengths) {
    const Matrix<double> residual = array(kResidual), values = array(kValues);
    const Matrix<double> errors = array(kErrors), image = array(kImage);
    return each_entry([&](Index i, Index k, double* sums) {
      means_(i, k) += lengths[k] * values(i, k);
      errors_(i, k) += lengths[k] * errors(i, k);
      residual(i, k) -=
          lengths[k] * (root_of_shrinkage(i) * errors(i, k) + deviation(i) * image(i, k));
      const double miss = observed_(i, k) - means_(i, k);
      sums[k] += residual(i, k) * residual(i, k);
      sums[cols_ + k] += errors_(i, k) * errors_(i, k) + absorbed_.precisions[i] * miss * miss;
    });
  }

  const Prior& prior_;
  const Absorbed& absorbed_;
  const Index rows_, cols_;
  const Matrix<const double> observed_;
  const Matrix<double> means_, errors_;
  const Buffer<double> roots_, space_;
};

}  // namespace

bool posterior_mean(const Prior& prior, const Absorbed& absorbed, Matrix<const double> observed,
                    double tolerance, Matrix<double> means, Matrix<double> errors) {
  return MeanIteration(prior, absorbed, observed, means, errors).run(tolerance);
}

}  // namespace kernelcore
