// The consumers that write entries to memory. With few features their cost is that of the memory.
#include "kernels/consumers.h"
#include "kernels/tile_loop.h"
#include "tile/pack.h"

namespace kernelcore {

namespace {

// Bands are cut so that each thread gets about this many, where there are rows enough.
constexpr Index kBandsPerThread = 16;
// The most tiles that one task writes side by side. Tasks of tall tiles take the second number if
// their bands alone are too few to share out.
constexpr Index kMostTilesAcross = 64, kFewTilesAcross = 4;

// A fresh output is faulted in by the huge page, and two threads that meet on one both clear it.
// Tall bands keep them apart, and let each write a page while it is still in cache.
template <class T>
Index band_height(const TileLoop<T>& loop, Index rows) {
  return std::clamp(round_up(rows / (kBandsPerThread * loop.threads()), loop.height()),
                    loop.height(), kBlock);
}

// Writes the transpose of a tile to memory that has left the cache.
template <class T>
void mirror_tile(Matrix<const T> tile, Matrix<T> to) {
  constexpr Index side = kLine<T>;
  for (Index j = 0; j < tile.cols; j += side) {
    for (Index i = 0; i < tile.rows; i += side) {
      for (Index k = 0; k < side; ++k) prefetch(to.row(j + side + k) + i);
      copy<T>({tile.block(i, j, side, side), true}, to.block(j, i, side, side));
    }
  }
}

}  // namespace

template <class T>
void store(const KernelMatrix<T>& matrix, Rows rows, Matrix<T> out) {
  TileLoop<T> loop(matrix, rows.count, double(out.rows) * out.cols, kCopyWork);
  const Index height = band_height(loop, out.rows), bands = ceil_div(out.rows, height);
  const bool goes_wide = loop.height() == kStrip || bands >= kBandsPerThread * loop.threads();
  const Index widest = kBlock * (goes_wide ? kMostTilesAcross : kFewTilesAcross);
  const Index width = even_step(bands * out.cols, kBlock, widest);
  loop.run(bands * ceil_div(out.cols, width), [&](Index task, const auto& walk) {
    const Index top = task % bands * height, left = task / bands * width;
    walk(
        rows.part(top, height), left, std::min(left + width, out.cols), [](auto...) {},
        out.block(top, 0, height, out.cols));
  });
}

template <class T>
void store_symmetric(const KernelMatrix<T>& matrix, Matrix<T> out, bool mirror) {
  const Index n = out.rows, bands = ceil_div(n, kBlock);
  TileLoop<T> loop(matrix, n, 0.5 * n * n, kCopyWork, mirror ? kBlock : kStrip);
  const Index width =
      kBlock * std::clamp<Index>(bands * bands / (32 * loop.threads()), 1, kMostTilesAcross);
  const Index parts = ceil_div(n, width);
  loop.run(bands * parts, [&](Index task, const auto& walk) {
    const Index top = task % bands * kBlock, left = task / bands * width;
    walk(
        Rows{0, n}.part(top, kBlock), left, std::min({left + width, top + kBlock, n}),
        [&](Index i, Index j, Matrix<T> tile) {
          if (!mirror) return;
          const Matrix<T> to = out.block(j, top + i, tile.cols, tile.rows);
          if (j < top) return mirror_tile(tile.view(), to);
          for (Index row = 0; row < to.rows; ++row) {
            for (Index col = row + 1; col < to.cols; ++col) to(row, col) = tile(col, row);
          }
        },
        out.block(top, 0, kBlock, n));
  });
}

template <class T>
void store_single(const KernelMatrix<T>& matrix, T scale, Matrix<float> out) {
  const Index n = out.rows, bands = ceil_div(n, kBlock);
  TileLoop<T> loop(matrix, n, 0.5 * n * n, kCopyWork);
  loop.run(bands, [&](Index task, const auto& walk) {
    const Index top = (bands - 1 - task) * kBlock;
    walk(Rows{0, n}.part(top, kBlock), 0, std::min(top + kBlock, n),
         [&](Index i, Index j, Matrix<T> tile) {
           for (Index row = 0; row < tile.rows; ++row) {
             std::transform(tile.row(row), tile.row(row) + tile.cols, &out(top + i + row, j),
                            [scale](T value) { return float(scale * value); });
           }
         });
  });
}

template <class T>
void store_diagonal(const KernelMatrix<T>& matrix, T* out) {
  const Needs needs = matrix.root->needs();
  const Buffer<T> values(Tile{{0, 1}}.size() * (1 + needs.spare_tiles));
  for_ranges(matrix.rows, kBlock, 0, [&](Index first, Index count) {
    matrix.root->diagonal({{0, 1}, first, count}, values.data());
    if (needs.may_overflow()) require_finite<T>({values.data(), 1, count, kBlock});
    std::copy_n(values.data(), count, out + first);
  });
}

void scatter(const KernelMatrix<double>& matrix, Rows rows, double* const* places) {
  TileLoop<double> loop(matrix, rows.count, double(rows.count) * matrix.cols, kCopyWork);
  loop.run(ceil_div(matrix.cols, kBlock), [&](Index task, const auto& walk) {
    walk(rows, task * kBlock, std::min((task + 1) * kBlock, matrix.cols),
         [&](Index i, Index j, Matrix<double> tile) {
           for (Index row = 0; row < tile.rows; ++row)
             copy_row(tile.row(row), tile.cols, places[i + row] + j);
         });
  });
}

template void store(const KernelMatrix<float>&, Rows, Matrix<float>);
template void store(const KernelMatrix<double>&, Rows, Matrix<double>);
template void store_symmetric(const KernelMatrix<float>&, Matrix<float>, bool);
template void store_symmetric(const KernelMatrix<double>&, Matrix<double>, bool);
template void store_single(const KernelMatrix<float>&, float, Matrix<float>);
template void store_single(const KernelMatrix<double>&, double, Matrix<float>);
template void store_diagonal(const KernelMatrix<float>&, float*);
template void store_diagonal(const KernelMatrix<double>&, double*);

}  // namespace kernelcore
