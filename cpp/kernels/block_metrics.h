// Metrics of dense points on blocks in lanes, and their derivatives. All come from differences.
#pragma once

#include "kernels/blocks.h"
#include "kernels/metrics.h"

namespace kernelcore {

// Where a term overflows its weight is zero, and their product must be too.
inline constexpr double kLargestTerm = 1e300;

template <class Metric>
void metric_of_blocks(const Blocks& blocks, Matrix<const double> points, const double* scales,
                      double* out) {
  using V = Vec<double>;
  blocks.each_group(points, [&]<int Count>(Index first, std::integral_constant<int, Count>) {
    V scale[Count];
    std::copy_n(scales + first, Count, scale);
    blocks.each_entry<Count>([=](Index offset, const V* x, const V* y) {
      V total = first == 0 ? V(0) : V::load(out + offset);
      for (int k = 0; k < Count; ++k) total = Metric::step(total, x[k], y[k], scale[k]);
      total.store(out + offset);
    });
  });
}

// As AnyMetricNode::differentiate_scales.
template <class Metric>
void scale_slopes_of_blocks(const Blocks& blocks, Matrix<const double> points, const double* scales,
                            const double* weights, double* sums) {
  using V = Vec<double>;
  blocks.each_group(points, [&]<int Count>(Index first, std::integral_constant<int, Count>) {
    V scale[Count], totals[Count];
    std::copy_n(scales + first, Count, scale);
    std::fill_n(totals, Count, 0);
    blocks.each_entry<Count>([&](Index offset, const V* x, const V* y) {
      const V weight = V::load(weights + offset);
      for (int k = 0; k < Count; ++k) {
        const V term = Metric::template step<V>(0, x[k], y[k], scale[k]);
        totals[k] = fma(weight, min(term, kLargestTerm), totals[k]);
      }
    });
    for (int k = 0; k < Count; ++k) sums[first + k] += Metric::power * sum(totals[k]);
  });
}

// As AnyMetricNode::differentiate_motion.
inline void motion_slopes_of_blocks(const Blocks& blocks, Matrix<const double> points,
                                    Matrix<const double> velocities, const double* scales,
                                    const double* weights, double* sums) {
  using V = Vec<double>;
  for (Index k = 0; k < points.cols; ++k) {
    blocks.gather<1>(points, k, 0);
    blocks.gather<1>(velocities, k, 1);
    V total = 0;
    blocks.each_entry<2>([&](Index offset, const V* x, const V* y) {
      total = fma(V::load(weights + offset), (x[0] - y[0]) * (x[1] - y[1]), total);
    });
    sums[k] += 2 * sum(total) * scales[k] * scales[k];
  }
}

}  // namespace kernelcore
