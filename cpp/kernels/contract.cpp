// The consumer behind every hyperparameter gradient: sums of K against a matrix of weights.
#include <vector>

#include "kernels/consumers.h"
#include "kernels/metrics.h"
#include "kernels/tile_loop.h"

namespace kernelcore {
namespace {

using V = Vec<double>;

// The sum of the tile's entries, each times one feature's term of the metric.
template <class Metric>
double against_feature(Matrix<double> tile, const double* x, const double* y, double weight) {
  V total = 0;
  for (Index j = 0; j < tile.cols; j += V::size) {
    const V column = V::load(y + j, std::min(V::size, tile.cols - j));
    V part = 0;
    for (Index i = 0; i < tile.rows; ++i) {
      // Where a term overflows the entry is zero, and their product must be too.
      const V term = min(Metric::template step<V>(0, x[i], column, weight), 1e300);
      part = fma(V::load(&tile(i, j)), term, part);
    }
    total = total + part;
  }
  return sum(total);
}

}  // namespace

std::vector<double> contract(const KernelMatrix<double>& matrix, Matrix<const double> weights,
                             const Probes& probes) {
  const Index n = matrix.rows, features = probes.values.rows, count = std::max<Index>(features, 1);
  TileLoop<double> loop(matrix, n, 0.5 * n * n, kCopyWork + 2 * features);
  const Index height = std::clamp(round_up(n / 256, kStrip), 2 * kStrip, kBlock);
  const Index bands = ceil_div(n, height);
  const auto against =
      probes.squared ? against_feature<SquaredDistance> : against_feature<ManhattanDistance>;
  std::vector<double> partial(bands * count);
  loop.run(bands, [&](Index task, const auto& walk) {
    const Index top = (bands - 1 - task) * height;
    std::vector<double> sums(count);
    walk(Rows{0, n}.part(top, height), 0, std::min(top + height, n),
         [&](Index i, Index j, Matrix<double> tile) {
           V total = 0;
           for (Index r = 0, row = top + i; r < tile.rows; ++r, ++row) {
             const Index reach = std::clamp<Index>(row + 1 - j, 0, tile.cols);
             double* values = tile.row(r);
             for (Index c = 0; c < reach; ++c) values[c] *= weights(row, j + c);
             std::fill(values + reach, values + round_up(tile.cols, V::size), 0.);
             if (reach > 0 && j + reach - 1 == row) values[reach - 1] /= 2;
             for (Index c = 0; c < reach; c += V::size) total = total + V::load(values + c);
           }
           if (features == 0) sums[0] += sum(total);
           for (Index k = 0; k < features; ++k) {
             const double* feature = probes.values.row(k);
             sums[k] += against(tile, feature + top + i, feature + j, probes.weights[k]);
           }
         });
    std::ranges::copy(sums, &partial[task * count]);
  });
  std::vector<double> sums(count);
  for (Index p = 0; p < bands * count; ++p) sums[p % count] += 2 * partial[p];
  return sums;
}

}  // namespace kernelcore
