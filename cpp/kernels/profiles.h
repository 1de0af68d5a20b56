// Profiles: the scalar functions that turn a metric into a kernel.
//
// A profile names its metric, and is called with the metric's value and then its own continuous
// parameters. Anything else that it needs is a member, built from the list of settings.
#pragma once

#include <cmath>
#include <tuple>
#include <vector>

#include "kernels/metrics.h"
#include "simd/math.h"

namespace kernelcore {

using Settings = std::vector<double>;

// exp(-s) is zero well before s reaches the cap, which keeps an infinite s from making NaN.
template <class V>
V capped_root(V square) {
  return sqrt(min(square, V(1e6)));
}

struct Gaussian {
  static constexpr auto name = "gaussian";
  using Metric = SquaredDistance;
  template <class V>
  V operator()(V r2) const {
    return exp(-0.5 * r2);
  }
};

struct Matern12 {
  static constexpr auto name = "matern12";
  using Metric = SquaredDistance;
  template <class V>
  V operator()(V r2) const {
    return exp(-capped_root(r2));
  }
};

struct Matern32 {
  static constexpr auto name = "matern32";
  using Metric = SquaredDistance;
  template <class V>
  V operator()(V r2) const {
    const V s = capped_root(3 * r2);
    return (1 + s) * exp(-s);
  }
};

struct Matern52 {
  static constexpr auto name = "matern52";
  using Metric = SquaredDistance;
  template <class V>
  V operator()(V r2) const {
    const V s = capped_root(5 * r2);
    return (1 + s + s * s * (1. / 3)) * exp(-s);
  }
};

// Any other smoothness. The settings are a table of log k against 2 log r2, made by
// kernelcore/kernels/_bessel.py: where it starts, and then its pieces.
struct MaternTable {
  static constexpr auto name = "matern";
  using Metric = SquaredDistance;
  Settings table;
  explicit MaternTable(const Settings& settings) : table(settings) {}
  template <class V>
  V operator()(V r2) const {
    const Index count = table.size() / kPieceTerms;
    const V place = min(max(2 * log(r2) - table[0], V(0)), V(count));
    return exp(min(piecewise(place, &table[1], count), V(0)));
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
  explicit Polynomial(const Settings& settings) : degree(settings.at(0)) {}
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
               ExpSineSquared, Equal, Chi2, AdditiveChi2, Laplacian, Linear, Polynomial, Sigmoid>;

}  // namespace kernelcore
