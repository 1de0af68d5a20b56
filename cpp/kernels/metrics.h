// Metrics: sums over the features of two points. Each is the step that the micro-kernel folds.
#pragma once

#include <cmath>
#include <limits>
#include <optional>
#include <span>

#include "kernels/node.h"
#include "simd/math.h"
#include "tile/micro_kernel.h"

namespace kernelcore {

// The steps take one scale for each feature. It multiplies the difference and not the points:
// scaling first would round away the digits that tell two close, large numbers apart.
//
// `bound` is that of a kernel on the metric, and `power` that of the scale in a term. For sparse
// points, factor(x, scale) shared(x, y) is the term of two values less that of each against zero.
// The derivative of a term in x is scaled_slope(slope(x, y), scale), which is linear in the slope.

// The sum of x y. Its scales are 1.
struct DotProduct {
  static constexpr double bound = kUnbounded, power = 0;
  template <class V>
  static V step(V sum, V x, V y, V /*scale*/) {
    return fma(x, y, sum);
  }
  template <class V>
  static V shared(V /*x*/, V y) {
    return y;
  }
  static double factor(double x, double /*scale*/) { return x; }
  template <class V>
  static V slope(V /*x*/, V y) {
    return y;
  }
  static double scaled_slope(double slope, double /*scale*/) { return slope; }
};

// The sum of (scale (x - y))^2.
struct SquaredDistance {
  static constexpr double bound = 1, power = 2;
  template <class V>
  static V step(V sum, V x, V y, V scale) {
    const V difference = (x - y) * scale;
    return fma(difference, difference, sum);
  }
  template <class V>
  static V shared(V /*x*/, V y) {
    return y;
  }
  static double factor(double x, double scale) { return -2 * (x * scale) * scale; }
  template <class V>
  static V slope(V x, V y) {
    return x - y;
  }
  static double scaled_slope(double slope, double scale) { return 2 * (slope * scale) * scale; }
};

// The sum of scale |x - y|.
struct ManhattanDistance {
  static constexpr double bound = 1, power = 1;
  template <class V>
  static V step(V sum, V x, V y, V scale) {
    return fma(abs(x - y), scale, sum);
  }
  template <class V>
  static V shared(V x, V y) {
    using std::abs;
    return abs(x - y) - abs(x) - abs(y);
  }
  static double factor(double /*x*/, double scale) { return scale; }
  template <class V>
  static V slope(V x, V y) {
    return if_less(y, x, 1, 0) - if_less(x, y, 1, 0);
  }
  static double scaled_slope(double slope, double scale) { return slope * scale; }
};

// The sum of scale min(|x - y|, 1). Whole numbers are all equally far apart, as labels are.
struct CappedDistance {
  static constexpr double bound = 1, power = 1;
  template <class V>
  static V step(V sum, V x, V y, V scale) {
    return fma(min(abs(x - y), V(1)), scale, sum);
  }
  template <class V>
  static V shared(V x, V y) {
    using std::abs, std::min;
    return min(abs(x - y), V(1)) - min(abs(x), V(1)) - min(abs(y), V(1));
  }
  static double factor(double /*x*/, double scale) { return scale; }
  template <class V>
  static V slope(V x, V y) {
    return if_less(abs(x - y), 1, ManhattanDistance::slope(x, y), 0);
  }
  static double scaled_slope(double slope, double scale) { return slope * scale; }
};

// The sum of scale (x - y)^2 / (x + y) for x, y >= 0, where 0 / 0 is 0.
struct ChiSquared {
  static constexpr double bound = kUnbounded, power = 1;
  template <class V>
  static V step(V sum, V x, V y, V scale) {
    // A sixteenth of x + y never overflows, and its reciprocal is normal.
    const V part = max(0.0625 * x + 0.0625 * y, V(std::numeric_limits<typename V::Scalar>::min()));
    return fma((x - y) * (0.0625 * scale), quotient(x - y, part), sum);
  }
  template <class V>
  static V shared(V x, V y) {
    return 0.5 * y / (0.5 * x + 0.5 * y);
  }
  static double factor(double x, double scale) { return -4 * (x * scale); }
  // At x = 0 it is the slope towards positive x, which is 1 if y is 0 too.
  template <class V>
  static V slope(V x, V y) {
    const V mean = 0.5 * x + 0.5 * y, ratio = if_less(0, mean, 0.5 * (x - y) / mean, 1);
    return ratio * (2 - ratio);
  }
  static double scaled_slope(double slope, double scale) { return slope * scale; }
};

// A metric with its scales, as the micro-kernel calls it.
template <class Metric, class T>
struct Scaled {
  const T* scales;

  Vec<T> operator()(Vec<T> sum, Vec<T> x, Vec<T> y, Index feature) const {
    return Metric::step(sum, x, y, Vec<T>(scales[feature]));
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
        part = Metric::step(part, V::load(x + k), V::load(y + k), V::load(scales + k));
      }
      total = total + part;
    }
    const Index rest = features - k;
    return sum(
        Metric::step(total, V::load(x + k, rest), V::load(y + k, rest), V::load(scales + k, rest)));
  }
};

// Whether a sum can be made without this scale, and multiplied afterwards, with no fear that it
// leaves the range of T on the way.
template <class T>
bool is_moderate(T scale) {
  constexpr double limit = sizeof(T) == 8 ? 0x1p200 : 0x1p24;
  return scale > 1 / limit && scale < limit;
}

// The scale of all features, if they have one and it is moderate.
template <class T>
std::optional<T> common_scale(std::span<const T> scales) {
  const bool common = std::ranges::count(scales, scales[0]) == std::ssize(scales);
  return common && is_moderate(scales[0]) ? std::optional(scales[0]) : std::nullopt;
}

// One way of computing the tiles of a metric. It refers to its points and its scales.
template <class T>
class MetricTiles {
 public:
  virtual ~MetricTiles() = default;
  virtual void evaluate(const Tile& tile, T* out) const = 0;
};

}  // namespace kernelcore
