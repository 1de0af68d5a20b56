// Metrics: sums over the features of two points. Each is the step that the micro-kernel folds.
#pragma once

#include <limits>

#include "tile/micro_kernel.h"

namespace kernelcore {

// The steps take one weight for each feature. It multiplies the difference and not the points:
// scaling first would round away the digits that tell two close, large numbers apart.

// The sum of x y. It takes no weights.
struct DotProduct {
  static constexpr bool may_overflow = true;
  template <class V>
  static V step(V sum, V x, V y, V /*weight*/) {
    return fma(x, y, sum);
  }
};

// The sum of (weight (x - y))^2.
struct SquaredDistance {
  static constexpr bool may_overflow = false;
  template <class V>
  static V step(V sum, V x, V y, V weight) {
    const V difference = (x - y) * weight;
    return fma(difference, difference, sum);
  }
};

// The sum of weight |x - y|.
struct ManhattanDistance {
  static constexpr bool may_overflow = false;
  template <class V>
  static V step(V sum, V x, V y, V weight) {
    return fma(abs(x - y), weight, sum);
  }
};

// A metric with its weights, as the micro-kernel calls it.
template <class Metric, class T>
struct Weighted {
  const T* weights;

  Vec<T> operator()(Vec<T> sum, Vec<T> x, Vec<T> y, Index feature) const {
    return Metric::step(sum, x, y, Vec<T>(weights[feature]));
  }

  // The metric of one pair of points.
  T between(const T* x, const T* y, Index features) const {
    using V = Vec<T>;
    V total = 0;
    Index k = 0;
    while (k + V::size <= features) {
      V part = 0;
      for (const Index end = std::min(k + 16 * V::size, features); k + V::size <= end;
           k += V::size) {
        part = Metric::step(part, V::load(x + k), V::load(y + k), V::load(weights + k));
      }
      total = total + part;
    }
    const Index rest = features - k;
    return sum(Metric::step(total, V::load(x + k, rest), V::load(y + k, rest),
                            V::load(weights + k, rest)));
  }
};

}  // namespace kernelcore
