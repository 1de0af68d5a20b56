// Profiles: the scalar functions that turn a metric into a kernel.
//
// A profile names its metric, and is called with the metric's value and then its own continuous
// parameters. Anything else that it needs is a member, built from its settings.
//
// A profile is written once, for any vector type. Its derivatives come from running it on the dual
// numbers of simd/dual.h.
#pragma once

#include <cmath>
#include <limits>
#include <stdexcept>
#include <tuple>

#include "kernels/metrics.h"
#include "kernels/settings.h"
#include "simd/math.h"
#include "simd/piecewise.h"

namespace kernelcore {

// exp(-r) is zero well before r reaches the cap, which keeps an infinite r from making NaN.
template <class V>
V capped_root(V square) {
  return sqrt(min(square, V(1e6)));
}

struct Gaussian {
  static constexpr auto name = "gaussian";
  using Metric = SquaredDistance;
  template <class V>
  V operator()(V r2) const {
    return decay(r2, 0.5);
  }
};

struct Matern12 {
  static constexpr auto name = "matern12";
  using Metric = SquaredDistance;
  template <class V>
  V operator()(V r2) const {
    return decay(sqrt(r2), 1);
  }
};

struct Matern32 {
  static constexpr auto name = "matern32";
  using Metric = SquaredDistance;
  template <class V>
  V operator()(V r2) const {
    const V r = capped_root(r2);
    return fma(r, V(std::numbers::sqrt3), V(1)) * decay(r, std::numbers::sqrt3);
  }
};

struct Matern52 {
  static constexpr auto name = "matern52";
  using Metric = SquaredDistance;
  template <class V>
  V operator()(V r2) const {
    constexpr double root_of_5 = 2.23606797749978970;
    const V r = capped_root(r2);
    return fma(fma(r, V(5. / 3), V(root_of_5)), r, V(1)) * decay(r, root_of_5);
  }
};

// Any other smoothness, from a table of -log k against r2 that is made in Python.
struct MaternTable {
  static constexpr auto name = "matern";
  using Metric = SquaredDistance;
  Settings settings;
  explicit MaternTable(const Settings& given) : settings(given) {
    if (!settings.has_table()) throw std::invalid_argument("The profile matern needs a table.");
  }
  template <class V>
  KERNELCORE_INLINE V first_stage(V r2) const {
    return max(look_up(settings.table<typename V::Scalar>(), r2), V(0));
  }
  template <class V>
  KERNELCORE_INLINE V second_stage(V exponent) const {
    return decay(exponent, 1);
  }
  template <class V>
  KERNELCORE_INLINE V operator()(V r2) const {
    return second_stage(first_stage(r2));
  }
};

struct RationalQuadratic {
  static constexpr auto name = "rational_quadratic";
  using Metric = SquaredDistance;
  template <class V>
  V operator()(V r2, V alpha) const {
    return exp(-alpha * log1p(r2 * (0.5 / alpha)));
  }
};

// A period in the distance itself, as scikit-learn defines it. It has no limit at infinity.
struct ExpSineSquared {
  static constexpr auto name = "exp_sine_squared";
  using Metric = SquaredDistance;
  template <class V>
  V operator()(V r2, V length, V period) const {
    return exp(-2 / (length * length) * squared_sin_pi(sqrt(min(r2, V(1e38))) / period));
  }
};

struct InverseMultiquadric {
  static constexpr auto name = "inverse_multiquadric";
  using Metric = SquaredDistance;
  template <class V>
  V operator()(V r2) const {
    return 1 / sqrt(1 + r2);
  }
};

struct InverseQuadratic {
  static constexpr auto name = "inverse_quadratic";
  using Metric = SquaredDistance;
  template <class V>
  V operator()(V r2) const {
    return 1 / (1 + r2);
  }
};

// The profiles of splines grow with the distance, and so may overflow. Their signs make them
// positive definite on the vectors that are orthogonal to the polynomials of some degree.
struct Growing {
  using Metric = SquaredDistance;
};

struct LinearSpline : Growing {
  static constexpr auto name = "linear_spline";
  template <class V>
  V operator()(V r2) const {
    return -sqrt(r2);
  }
};

struct ThinPlateSpline : Growing {
  static constexpr auto name = "thin_plate_spline";
  template <class V>
  V operator()(V r2) const {
    return 0.5 * r2 * log_of_normal(max(r2, V(std::numeric_limits<typename V::Scalar>::min())));
  }
};

struct CubicSpline : Growing {
  static constexpr auto name = "cubic";
  template <class V>
  V operator()(V r2) const {
    return r2 * sqrt(r2);
  }
};

struct QuinticSpline : Growing {
  static constexpr auto name = "quintic";
  template <class V>
  V operator()(V r2) const {
    return -(r2 * r2) * sqrt(r2);
  }
};

struct Multiquadric : Growing {
  static constexpr auto name = "multiquadric";
  template <class V>
  V operator()(V r2) const {
    return -sqrt(1 + r2);
  }
};

struct Equal {
  static constexpr auto name = "equal";
  using Metric = ManhattanDistance;
  template <class V>
  V operator()(V distance) const {
    return if_less(V(0), distance, V(0), V(1));
  }
};

struct Chi2 {
  static constexpr auto name = "chi2";
  using Metric = ChiSquared;
  template <class V>
  V operator()(V distance) const {
    return exp(-distance);
  }
};

struct AdditiveChi2 {
  static constexpr auto name = "additive_chi2";
  using Metric = ChiSquared;
  template <class V>
  V operator()(V distance) const {
    return -distance;
  }
};

struct Laplacian {
  static constexpr auto name = "laplacian";
  using Metric = ManhattanDistance;
  template <class V>
  V operator()(V distance) const {
    return exp(-distance);
  }
};

struct CappedLaplacian : Laplacian {
  static constexpr auto name = "capped_laplacian";
  using Metric = CappedDistance;
};

// With the sum of its scales added, this is a sum of triangular kernels, one on each feature.
struct AdditiveCapped : AdditiveChi2 {
  static constexpr auto name = "additive_capped";
  using Metric = CappedDistance;
};

struct Linear {
  static constexpr auto name = "linear";
  using Metric = DotProduct;
  template <class V>
  V operator()(V dot) const {
    return dot;
  }
};

struct Polynomial {
  static constexpr auto name = "polynomial";
  using Metric = DotProduct;
  double degree;
  explicit Polynomial(const Settings& settings) : degree(settings.number()) {}
  template <class V>
  V operator()(V dot, V gamma, V coef0) const {
    return pow(fma(gamma, dot, coef0), degree);
  }
};

struct Sigmoid {
  static constexpr auto name = "sigmoid";
  using Metric = DotProduct;
  template <class V>
  V operator()(V dot, V gamma, V coef0) const {
    return tanh(fma(gamma, dot, coef0));
  }
};

using Profiles =
    std::tuple<Gaussian, Matern12, Matern32, Matern52, MaternTable, RationalQuadratic,
               ExpSineSquared, InverseMultiquadric, InverseQuadratic, LinearSpline, ThinPlateSpline,
               CubicSpline, QuinticSpline, Multiquadric, Equal, Chi2, AdditiveChi2, Laplacian,
               CappedLaplacian, AdditiveCapped, Linear, Polynomial, Sigmoid>;

}  // namespace kernelcore
