// Gaussian processes on one axis, exactly and in linear time.
//
// A Matern kernel of half-integer order is the covariance of a small state that moves in time. So
// for t_i >= t_j, an entry of the matrix is h_i^T A(t_i - t_j) g_j, where A is the state's
// transition. A periodic factor multiplies the state by its harmonics, whose sines and cosines
// enter h and g. Kalman's filter is then the Cholesky factorisation of the matrix.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/matrix.h"

namespace kernelcore::series {

// The kernel m(rate |t|) times the sum over j of variances[j] cos(2 pi j t / period), where m(s) is
// exp(-s), (1 + s) exp(-s) or (1 + s + s^2 / 3) exp(-s) for the orders 1, 2 and 3.
struct SeriesTerm {
  Index order;
  double rate, period;
  std::vector<double> variances;
};

// The noise and the columns of `values` follow the times, which do not fall. There is at least one.
struct Series {
  std::vector<SeriesTerm> terms;
  std::span<const double> times;
  const double* noise;
  Matrix<const double> values;
};

// Each row of `errors` gets that of the values, as standardised errors of forecasts from the
// earlier ones. Returns the log determinant, or nothing if the matrix is not positive definite.
std::optional<double> whiten(const Series& series, Matrix<double> errors);

// The derivatives of the log likelihood of the rows of values, along each row of `directions`.
// Those have the changes of each term's log rate, log period and variances, then that of the
// logarithm of a factor on the noise, and last that of a number that is added to the noise.
//
// `slopes` has a row for each run of `rows_of_run` times, and a column for each direction. It
// returns as `whiten` does, and sets each row's sum of squared errors.
std::optional<double> differentiate(const Series& series, Matrix<const double> directions,
                                    Index rows_of_run, Matrix<double> slopes, double* misfits);

// New times, which do not fall, and for each the number of the series' times that come before it.
struct NewTimes {
  std::span<const double> times;
  std::span<const Index> places;
};

// The posterior of a series, which must outlive it.
class Smoother {
 public:
  // Each row of `solved` gets that of the values times the inverse of the covariance matrix, and
  // any `diagonal` gets that of the inverse. The result is null if that is not positive definite.
  static std::unique_ptr<Smoother> of(const Series& series, Matrix<double> solved,
                                      double* diagonal);
  virtual ~Smoother() = default;

  // A row for each new time, with the mean for each row of values and then the variance. If
  // `slopes` has data, it gets their derivatives in the time. No row depends on the others.
  virtual void forecast(NewTimes at, Matrix<double> moments, Matrix<double> slopes) const = 0;
  // Fills the lower triangle.
  virtual void covariance(NewTimes at, Matrix<double> out) const = 0;
  // Turns each column of standard normals into a draw less its mean.
  virtual void deviations(NewTimes at, Matrix<double> normals) const = 0;
};

}  // namespace kernelcore::series
