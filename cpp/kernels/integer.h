// Metrics between points that are bytes or bits, summed exactly in integers.
//
// A word kernel gives one sum s for each pair, and each metric is a s + r(x) + c(y):
//
//   x.y          from the products of x + p and y + q, where p and q are the encodings' offsets
//   |x - y|^2    is |x|^2 + |y|^2 - 2 x.y, which loses nothing in integers
//   sum |x - y|  is s itself, or between bits the same as |x - y|^2
//
// These are whole numbers far below 2^53, so they are combined in double without error. An entry is
// rounded only once it is scaled.
#pragma once

#include "kernels/metrics.h"

namespace kernelcore {

// How a metric is summed in integers.
struct IntegerSums {
  enum class Result { dot_product, squared_distance, sum_itself };

  const BytePoints *x, *y;
  const WordKernel* kernel;
  Result result;
  double factor;  // What the scale makes of the metric.
};

// With fewer features, floats are as quick.
inline constexpr Index kLeastIntegerFeatures = 12;
// Floats are searched for whole numbers only if they have this many features, and as many points on
// the other side to share the cost of converting each.
inline constexpr Index kLeastToSearch = 32;

// Nothing if the metric has to be summed in floats. There is a scale for each feature.
template <class Metric, class T>
std::optional<IntegerSums> integer_sums(const Sides<DensePoints<T>>& sides,
                                        std::span<const T> scales) {
  using Result = IntegerSums::Result;
  constexpr bool is_dot = std::is_same_v<Metric, DotProduct>;
  constexpr bool is_manhattan = std::is_same_v<Metric, ManhattanDistance>;
  if (!(is_dot || is_manhattan || std::is_same_v<Metric, SquaredDistance>)) return std::nullopt;
  if (sides.x->features() < kLeastIntegerFeatures) return std::nullopt;
  const auto is_worth_asking = [](const DensePoints<T>& own, const DensePoints<T>& other) {
    return own.is_narrow() || std::min(own.features(), other.size()) >= kLeastToSearch;
  };
  if (!is_worth_asking(*sides.x, *sides.y) || !is_worth_asking(*sides.y, *sides.x))
    return std::nullopt;
  const BytePoints* x = sides.x->bytes();
  const BytePoints* y = x ? sides.y->bytes() : nullptr;
  const std::optional<T> scale = y ? common_scale(scales) : std::nullopt;
  if (!scale) return std::nullopt;

  const auto by = [&](const WordKernel* kernel, Result result) -> std::optional<IntegerSums> {
    const double size = *scale, factor = is_dot || is_manhattan ? size : size * size;
    return kernel ? std::optional(IntegerSums{x, y, kernel, result, factor}) : std::nullopt;
  };
  const Result of_products = is_dot ? Result::dot_product : Result::squared_distance;
  if (x->moments().are_bits && y->moments().are_bits) {
    if (const auto sums = by(word_kernel(WordSum::products_of_bits), of_products)) return sums;
  }
  if (!is_manhattan) return by(word_kernel(WordSum::products), of_products);
  // The difference of a signed and an unsigned byte may fit no byte.
  if (x->signedness() != y->signedness()) return std::nullopt;
  return by(word_kernel(WordSum::absolute_differences), Result::sum_itself);
}

// They refer to the points.
template <class T>
std::unique_ptr<const MetricTiles<T>> integer_tiles(const IntegerSums& sums);

}  // namespace kernelcore
