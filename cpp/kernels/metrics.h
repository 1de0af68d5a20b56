// Metrics: sums over the features of two points. Each is the step that the micro-kernel folds.
#pragma once

#include <cmath>
#include <limits>

#include "kernels/node.h"
#include "simd/math.h"
#include "tile/micro_kernel.h"

namespace kernelcore {

// The steps take one weight for each feature. It multiplies the difference and not the points:
// scaling first would round away the digits that tell two close, large numbers apart.
//
// `bound` is that of a kernel on the metric. `shared` serves sparse points: it is the term of two
// weighted values, less the term of each against zero.

// The sum of x y. Its weights are 1.
struct DotProduct {
  static constexpr double bound = kUnbounded;
  template <class V>
  static V step(V sum, V x, V y, V /*weight*/) {
    return fma(x, y, sum);
  }
  template <class V>
  static V shared(V x, V y) {
    return x * y;
  }
};

// The sum of (weight (x - y))^2.
struct SquaredDistance {
  static constexpr double bound = 1;
  template <class V>
  static V step(V sum, V x, V y, V weight) {
    const V difference = (x - y) * weight;
    return fma(difference, difference, sum);
  }
  template <class V>
  static V shared(V x, V y) {
    return -2 * x * y;
  }
};

// The sum of weight |x - y|.
struct ManhattanDistance {
  static constexpr double bound = 1;
  template <class V>
  static V step(V sum, V x, V y, V weight) {
    return fma(abs(x - y), weight, sum);
  }
  template <class V>
  static V shared(V x, V y) {
    using std::abs;
    return abs(x - y) - abs(x) - abs(y);
  }
};

// The sum of weight (x - y)^2 / (x + y) for x, y >= 0, where 0 / 0 is 0.
struct ChiSquared {
  static constexpr double bound = kUnbounded;
  template <class V>
  static V step(V sum, V x, V y, V weight) {
    // A sixteenth of x + y never overflows, and its reciprocal is normal.
    const V part = max(0.0625 * x + 0.0625 * y, V(std::numeric_limits<typename V::Scalar>::min()));
    return fma((x - y) * (0.0625 * weight), quotient(x - y, part), sum);
  }
  template <class V>
  static V shared(V x, V y) {
    return -4 * x * (y / (x + y));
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
