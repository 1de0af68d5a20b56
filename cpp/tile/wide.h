// Products of a tile in cache with many vectors, which are bound by the micro-kernel.
#pragma once

#include "tile/micro_kernel.h"
#include "tile/pack.h"

namespace kernelcore {

// A tile's rows are kBlock apart, and so share few sets of L1. It holds a column of this many.
inline constexpr Index kWideDepth = 48;

// sums += tile vectors^T. `sums` has whole vectors in each row, and rows up to a whole register
// tile; what its padding gains has no meaning.
template <class T>
void add_tile_product(Matrix<const T> tile, Panels<T> vectors, Matrix<T> sums) {
  using V = Vec<T>;
  constexpr Index width = kPanelCols<T>;
  in_groups<kPanelVectors>(sums.cols / V::size, [&](Index vector, auto count) {
    const Index left = vector * V::size;
    const T* panel = vectors.from(left / width * width).data + left % width;
    for (Index top = 0; top < tile.rows; top += kPanelRows) {
      const T* rows[kPanelRows];
      for (Index i = 0; i < kPanelRows; ++i) rows[i] = tile.row(std::min(top + i, tile.rows - 1));
      micro_kernel<kPanelRows, count()>(MultiplyAdd{}, rows, panel, width, 0, tile.cols)
          .each([&](Index i, Index j, V sum) {
            T* to = &sums(top + i, left + j);
            (sum + V::load(to)).store(to);
          });
    }
  });
}

// out += vectors tile, for a tile whose width is a whole number of panels. The tile serves as the
// panels where it lies.
template <class T>
void combine_rows_wide(Matrix<const T> tile, Matrix<const T> vectors, Matrix<T> out) {
  using V = Vec<T>;
  for (Index begin = 0; begin < tile.rows; begin += kWideDepth) {
    const Index end = std::min(begin + kWideDepth, tile.rows);
    for (Index left = 0; left < tile.cols; left += kPanelCols<T>) {
      in_groups<kPanelRows>(out.rows, [&](Index top, auto count) {
        const T* rows[count()];
        for (Index i = 0; i < count; ++i) rows[i] = vectors.row(top + i);
        micro_kernel<count()>(MultiplyAdd{}, rows, tile.data + left, tile.stride, begin, end)
            .each([&](Index i, Index j, V sum) {
              T* to = &out(top + i, left + j);
              (sum + V::load(to)).store(to);
            });
      });
    }
  }
}

}  // namespace kernelcore
