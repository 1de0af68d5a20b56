// Kalman's filter.
//
// It keeps the covariance G that the observations so far explain, and not that which is left. So it
// needs no covariance of the state's own noise, which would be a difference of near numbers.
#pragma once

#include <limits>

#include "series/state.h"

namespace kernelcore::series {

// A forecast's variance below this share of the prior's may be rounding error.
inline constexpr double kLeastPivot = 16 * std::numeric_limits<double>::epsilon();

template <class Layout, class Number>
struct Filter {
  using Vector = typename Layout::template Vector<Number>;

  Layout layout;
  typename Layout::template Square<Number> explained = layout.template square<Number>();
  Vector h = layout.template vector<Number>(), g = h;
  // The covariance of the state with the last observation, given those before, and the same over
  // that observation's variance.
  Vector link = h, gain = h;

  explicit Filter(const Layout& given) : layout(given) {}

  KERNELCORE_INLINE void advance_by(const Step<Number>* steps) {
    const Index size = layout.size();
    advance(layout, steps, explained.data(), size);
    for (Index i = 0; i < size; ++i) advance(layout, steps, explained.data() + i * size);
  }

  KERNELCORE_INLINE Number observed(const Number* state) const {
    Number total = state[0];  // The first wave is a constant.
    each_wave(layout, [&](Index i) {
      if (i > 0) total = total + h[i] * state[i];
    });
    return total;
  }

  // Takes in an observation through h and g. Returns its variance, and the reciprocal of that.
  KERNELCORE_INLINE std::pair<Number, Number> update(Number noise) {
    const Index size = layout.size();
    for (Index j = 0; j < size; ++j) link[j] = g[j] - explained[j];
    each_wave(layout, [&](Index i) {
      if (i == 0) return;
      const Number weight = h[i];
      for (Index j = 0; j < size; ++j) link[j] = link[j] - weight * explained[i * size + j];
    });
    const Number variance = observed(link.data()) + noise, precision = reciprocal(variance);
    for (Index j = 0; j < size; ++j) gain[j] = link[j] * precision;
    for (Index i = 0; i < size; ++i) {
      const Number weight = link[i];
      Number* row = explained.data() + i * size;
      for (Index j = 0; j < size; ++j) row[j] = row[j] + weight * gain[j];
    }
    return {variance, precision};
  }

  // Moves a mean of the state on to that observation. Returns the error of its forecast.
  KERNELCORE_INLINE Number follow(const Step<Number>* steps, double value, Number* mean) const {
    advance(layout, steps, mean);
    const Number error = Number(value) - observed(mean);
    for (Index j = 0; j < layout.size(); ++j) mean[j] = mean[j] + gain[j] * error;
    return error;
  }

 private:
  static Number reciprocal(Number x) {
    if constexpr (std::is_same_v<Number, double>) {
      return 1 / x;
    } else {
      return x.reciprocal();
    }
  }
};

inline double prior_variance(std::span<const SeriesTerm> terms) {
  double total = 0;
  for (const SeriesTerm& term : terms) {
    for (const double variance : term.variances) total += variance;
  }
  return total;
}

}  // namespace kernelcore::series
