// The packer. A panel holds kPanelCols points side by side, feature after feature, so that the
// micro-kernel reads it as one stream of whole vectors. Missing points are zeros.
#pragma once

#include "runtime/team.h"
#include "tile/shape.h"

namespace kernelcore {

template <class T>
KERNELCORE_INLINE void copy_row(const T* from, Index count, T* to) {
  using V = Vec<T>;
  Index j = 0;
  for (; j + V::size <= count; j += V::size) V::load(from + j).store(to + j);
  if (j < count) V::load(from + j, count - j).store(to + j, count - j);
}

// Writes the operand, row-major, to the top left of `to`.
template <class T>
void copy(Operand<T> operand, Matrix<T> to) {
  const Matrix<const T> from = operand.stored;
  if (!operand.transposed) {
    for (Index i = 0; i < from.rows; ++i) copy_row(from.row(i), from.cols, to.row(i));
    return;
  }
  constexpr Index side = Vec<T>::size;
  const Index rows = from.rows / side * side, cols = from.cols / side * side;
  for (Index j = 0; j < cols; j += side) {
    for (Index i = 0; i < rows; i += side) {
      transpose_square(&from(i, j), from.stride, &to(j, i), to.stride);
    }
  }
  for (Index i = 0; i < from.rows; ++i) {
    for (Index j = i < rows ? cols : 0; j < from.cols; ++j) to(j, i) = from(i, j);
  }
}

template <class T>
void pack_panel(Operand<T> points, T* panel) {
  constexpr Index width = kPanelCols<T>;
  if (points.rows() < width) std::fill_n(panel, width * points.cols(), T(0));
  copy(Operand<T>{points.stored, !points.transposed}, {panel, points.cols(), width, width});
}

// Consecutive panels of `depth` features.
template <class T>
struct Panels {
  T* data = nullptr;
  Index depth = 0;

  static Index size(Index points, Index features) {
    return round_up(points, kPanelCols<T>) * features;
  }
  // The panels from this point on, which must be the first of its panel.
  Panels from(Index point) const { return {data + point * depth, depth}; }
  // The first feature of any point. Its next ones are kPanelCols apart.
  T* of(Index point) const {
    const Index within = point % kPanelCols<T>;
    return from(point - within).data + within;
  }
};

// On the calling thread.
template <class T>
Panels<T> pack_here(Operand<T> points, T* memory) {
  constexpr Index width = kPanelCols<T>;
  const Panels<T> panels{memory, points.cols()};
  // Transposed points are read a few features at a time, along rows that the hardware prefetches.
  const Index step = points.transposed ? kStrip : panels.depth;
  for (Index k = 0; k < panels.depth; k += step) {
    for (Index j = 0; j < points.rows(); j += width) {
      pack_panel(points.block(j, k, width, step), panels.from(j).data + k * width);
    }
  }
  return panels;
}

template <class T>
Panels<T> pack(Operand<T> points, T* memory) {
  const Panels<T> panels{memory, points.cols()};
  const double work = kCopyWork * points.rows() * points.cols();
  const Index step = even_step(points.rows(), kPanelCols<T>, kBlock);
  for_ranges(points.rows(), step, work, [&](Index first, Index count) {
    pack_here(points.block(first, 0, count, panels.depth), panels.from(first).data);
  });
  return panels;
}

}  // namespace kernelcore
