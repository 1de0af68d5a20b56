#include "models/fourier.h"

#include <stdexcept>

#include "linalg/linalg.h"
#include "simd/math.h"
#include "tile/shape.h"
#include "tile/thin.h"

namespace kernelcore {
namespace {

// A tile of angles, which fits L2 beside a chunk of the points.
constexpr Index kTileRows = kBlock / 2, kTileCols = kBlock;

template <class T>
void write_features(Matrix<double> angles, double phase, Index left, Matrix<T> out) {
  using V = Vec<double>;
  if (!all_finite(angles.view())) {
    throw std::range_error("The result overflows float64. Scale the features.");
  }
  const Index cosine_count = (out.cols + 1) / 2;
  const Index sine_count = std::min(angles.cols, out.cols / 2 - left);
  const double scale = std::sqrt(2. / out.cols);
  for (Index i = 0; i < angles.rows; ++i) {
    double cosines[kTileCols], sines[kTileCols];
    for (Index j = 0; j < angles.cols; j += V::size) {
      const auto [cosine, sine] = cos_and_sin<T>(V::load(&angles(i, j)) + phase);
      (cosine * scale).store(cosines + j), (sine * scale).store(sines + j);
    }
    const auto narrow = [](double value) { return T(value); };
    std::transform(cosines, cosines + angles.cols, &out(i, left), narrow);
    std::transform(sines, sines + sine_count, &out(i, cosine_count + left), narrow);
  }
}

// add_angles(top, left, tile) adds the angles from that row and column on to a tile of zeros.
template <class T, class AddAngles>
void in_tiles(const FourierMap& map, double work_of_an_angle, Matrix<T> out,
              const AddAngles& add_angles) {
  const Index count = map.frequencies.cols, across = ceil_div(count, kTileCols);
  const Index tile_size = std::min(out.rows, kTileRows) * kTileCols;
  Team team((work_of_an_angle + 2 * kProfileWork) * out.rows * count);
  const Buffer<double> memory(team.size() * tile_size);
  team.run(ceil_div(out.rows, kTileRows) * across, [&](Index task, int thread) {
    const Index top = task / across * kTileRows, left = task % across * kTileCols;
    const Matrix<T> rows = out.block(top, 0, kTileRows, out.cols);
    const Matrix<double> angles{&memory[thread * tile_size], rows.rows,
                                std::min(kTileCols, count - left), kTileCols};
    std::fill_n(angles.data, angles.rows * kTileCols, 0);
    add_angles(top, left, angles);
    write_features(angles, map.phase, left, rows);
  });
}

}  // namespace

template <class T>
void fourier_features(const FourierMap& map, const DensePoints<T>& points, Matrix<T> out) {
  const Index d = points.features(), depth = ceil_div(d, ceil_div(d, kChunk<double>));
  in_tiles(map, d, out, [&](Index top, Index left, Matrix<double> angles) {
    const Buffer<double> memory(angles.rows * depth);
    for (Index first = 0; first < d; first += depth) {
      const Matrix<double> centred{memory.data(), angles.rows, std::min(depth, d - first), depth};
      for (Index i = 0; i < centred.rows; ++i) {
        const T* point = points.rows().row(top + i) + first;
        for (Index k = 0; k < centred.cols; ++k) centred(i, k) = point[k] - map.origin[first + k];
      }
      multiply_add<double>(1, {centred.view()},
                           {map.frequencies.block(first, left, depth, angles.cols), true}, angles);
    }
  });
}

template <class T>
void fourier_features(const FourierMap& map, const SparsePoints<T>& points, Matrix<T> out) {
  const SparseRows<T>& x = points.rows();
  const Matrix<const double> frequencies = map.frequencies;
  std::vector<double> of_zero(frequencies.cols);
  for (Index k = 0; k < x.cols; ++k) {
    if (map.origin[k] != 0)
      add_multiple(-map.origin[k], frequencies.row(k), frequencies.cols, of_zero.data());
  }
  in_tiles(map, kCopyWork * x.stored_per_row(), out,
           [&](Index top, Index left, Matrix<double> angles) {
             for (Index i = 0; i < angles.rows; ++i) {
               add_multiple(1, &of_zero[left], angles.cols, angles.row(i));
               for (Index p = x.starts[top + i]; p < x.starts[top + i + 1]; ++p) {
                 add_multiple(x.values[p], &frequencies(x.features[p], left), angles.cols,
                              angles.row(i));
               }
             }
           });
}

template void fourier_features(const FourierMap&, const DensePoints<float>&, Matrix<float>);
template void fourier_features(const FourierMap&, const DensePoints<double>&, Matrix<double>);
template void fourier_features(const FourierMap&, const SparsePoints<float>&, Matrix<float>);
template void fourier_features(const FourierMap&, const SparsePoints<double>&, Matrix<double>);

}  // namespace kernelcore
