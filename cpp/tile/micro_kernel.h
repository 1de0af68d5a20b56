// The micro-kernel, behind every metric, matrix product and factorisation.
//
// It folds `step` over a range of features for a tile held in registers. The left operand is read
// where it lies, one broadcast at a time through row pointers, so any subset of rows costs the
// same. The right operand is a packed panel. Tiles are always full: at an edge, callers repeat a
// row pointer and discard what they do not need.
#pragma once

#include "tile/shape.h"

namespace kernelcore {

struct MultiplyAdd {
  template <class V>
  V operator()(V sum, V x, V y, Index /*feature*/) const {
    return fma(x, y, sum);
  }
};

// A transposed left operand, which stands for row pointers: each row is a stored column.
template <class T>
struct StoredColumns {
  struct Column {
    const T* data;
    Index stride;
    T operator[](Index k) const { return data[k * stride]; }
  };
  const T* data;
  Index stride;
  Column operator[](Index i) const { return {data + i, stride}; }
};

template <class T, int Rows = kPanelRows, int Vectors = kPanelVectors>
struct RegisterTile {
  Vec<T> sums[Rows][Vectors];

  // Calls visit(row, column, sum) for each vector of the tile.
  template <class Visit>
  KERNELCORE_INLINE void each(const Visit& visit) const {
    KERNELCORE_UNROLL
    for (int i = 0; i < Rows; ++i) {
      KERNELCORE_UNROLL
      for (int j = 0; j < Vectors; ++j) visit(i, j * Vec<T>::size, sums[i][j]);
    }
  }
  // Replaces each vector by value(row, column, sum).
  template <class Value>
  KERNELCORE_INLINE void change(const Value& value) {
    KERNELCORE_UNROLL
    for (int i = 0; i < Rows; ++i) {
      KERNELCORE_UNROLL
      for (int j = 0; j < Vectors; ++j) sums[i][j] = value(i, j * Vec<T>::size, sums[i][j]);
    }
  }
};

// Folds the features from `begin` to `end` into the sums that the tile already holds.
template <int Rows, int Vectors, class T, class Step, class Left>
KERNELCORE_INLINE void fold_features(RegisterTile<T, Rows, Vectors>& tile, const Step& step,
                                     const Left& rows, const T* panel, Index stride, Index begin,
                                     Index end) {
  using V = Vec<T>;
  KERNELCORE_UNROLL_4
  for (Index k = begin; k < end; ++k) {
    V y[Vectors];
    KERNELCORE_UNROLL
    for (int j = 0; j < Vectors; ++j) y[j] = V::load(panel + k * stride + j * V::size);
    KERNELCORE_UNROLL
    for (int i = 0; i < Rows; ++i) {
      const V x = rows[i][k];
      KERNELCORE_UNROLL
      for (int j = 0; j < Vectors; ++j) tile.sums[i][j] = step(tile.sums[i][j], x, y[j], k);
    }
  }
}

// The same from zero.
template <int Rows = kPanelRows, int Vectors = kPanelVectors, class T, class Step, class Left>
KERNELCORE_INLINE RegisterTile<T, Rows, Vectors> micro_kernel(const Step& step, const Left& rows,
                                                              const T* panel, Index stride,
                                                              Index begin, Index end) {
  RegisterTile<T, Rows, Vectors> tile;
  KERNELCORE_UNROLL
  for (int i = 0; i < Rows; ++i) {
    KERNELCORE_UNROLL
    for (int j = 0; j < Vectors; ++j) tile.sums[i][j] = 0;
  }
  fold_features(tile, step, rows, panel, stride, begin, end);
  return tile;
}

// Calls body(first, width) over groups of `count`, with the width a compile-time constant.
template <int Width, class Body>
KERNELCORE_INLINE void in_groups(Index count, const Body& body, Index first = 0) {
  for (; first + Width <= count; first += Width) body(first, std::integral_constant<int, Width>{});
  if constexpr (Width > 1) in_groups<Width / 2>(count, body, first);
}

}  // namespace kernelcore
