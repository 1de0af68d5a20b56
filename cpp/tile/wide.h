// Products of a tile in cache with many vectors, which are bound by the micro-kernel.
#pragma once

#include <array>

#include "tile/micro_kernel.h"
#include "tile/pack.h"

namespace kernelcore {

// A tile's rows are kBlock apart, and so share few sets of L1. It holds a column of this many.
inline constexpr Index kWideDepth = 48;

// Adds to `sums` the product of a left operand with the entries of `vectors` from `first` on.
// rows_from(top) gives a register tile's worth of its rows, each of `depth` entries.
template <class T, class RowsFrom>
void add_wide(const RowsFrom& rows_from, Index depth, Panels<T> vectors, Index first,
              Matrix<T> sums) {
  using V = Vec<T>;
  constexpr Index width = kPanelCols<T>;
  in_groups<kPanelVectors>(sums.cols / V::size, [&](Index vector, auto count) {
    const Index left = vector * V::size;
    const T* panel = vectors.from(left / width * width).data + first * width + left % width;
    for (Index top = 0; top < sums.rows; top += kPanelRows) {
      micro_kernel<kPanelRows, count()>(MultiplyAdd{}, rows_from(top), panel, width, 0, depth)
          .each([&](Index i, Index j, V sum) {
            T* to = &sums(top + i, left + j);
            (sum + V::load(to)).store(to);
          });
    }
  });
}

// sums += tile vectors^T. `sums` has whole vectors in each row, and room for rows up to a whole
// register tile; what its padding gains has no meaning.
template <class T>
void add_tile_product(Matrix<const T> tile, Panels<T> vectors, Matrix<T> sums) {
  const auto rows_from = [&](Index top) {
    std::array<const T*, kPanelRows> rows;
    for (Index i = 0; i < kPanelRows; ++i) rows[i] = tile.row(std::min(top + i, tile.rows - 1));
    return rows;
  };
  add_wide(rows_from, tile.cols, vectors, 0, sums);
}

// sums += tile^T vectors^T, with the entries of `vectors` from `first` on. The tile is kBlock wide.
template <class T>
void add_transposed_product(Matrix<const T> tile, Panels<T> vectors, Index first, Matrix<T> sums) {
  for (Index begin = 0; begin < tile.rows; begin += kWideDepth) {
    const auto rows_from = [&](Index top) {
      return StoredColumns<T>{&tile(begin, top), tile.stride};
    };
    add_wide(rows_from, std::min(kWideDepth, tile.rows - begin), vectors, first + begin, sums);
  }
}

}  // namespace kernelcore
