// The derivatives of a metric in the features of the points of its rows.
#pragma once

#include "kernels/metrics.h"

namespace kernelcore {

// out(i, k) += the sum over row i of the tile of weights times the derivative of the metric in
// feature k of point i. `y` has a row for each feature. The tile's padding is not read.
//
// Each term comes from a difference. Matrix products would lose the digits of distant points.
template <class Metric>
void add_row_slopes(const Tile& tile, const double* weights, Matrix<const double> x,
                    Matrix<const double> y, const double* scales, Matrix<double> out) {
  using V = Vec<double>;
  constexpr int kFeaturesAtOnce = 6;  // Their values and their sums fit in 16 registers.
  in_groups<kFeaturesAtOnce>(
      x.cols, [&]<int kCount>(Index first, std::integral_constant<int, kCount>) {
        const double* columns = &y(first, tile.first_col);
        for (Index i = 0; i < tile.rows.count; ++i) {
          const Index row = tile.rows[i];
          V own[kCount], totals[kCount];
          for (int k = 0; k < kCount; ++k) own[k] = x(row, first + k), totals[k] = 0;
          const auto add = [&](Index j, auto... lanes) {
            const V weight = V::load(weights + i * kBlock + j, lanes...);
            KERNELCORE_UNROLL
            for (int k = 0; k < kCount; ++k) {
              const V other = V::load(columns + k * y.stride + j, lanes...);
              totals[k] = fma(weight, Metric::slope(own[k], other), totals[k]);
            }
          };
          Index j = 0;
          for (; j + V::size <= tile.cols; j += V::size) add(j);
          if (j < tile.cols) add(j, tile.cols - j);
          KERNELCORE_UNROLL
          for (int k = 0; k < kCount; ++k) {
            out(row, first + k) += Metric::scaled_slope(sum(totals[k]), scales[first + k]);
          }
        }
      });
}

}  // namespace kernelcore
