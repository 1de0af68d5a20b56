// Forward substitution on a panel. Its right-hand sides lie one to a lane, so that each step is the
// micro-kernel followed by a 6 x 6 triangle.
#pragma once

#include <limits>

#include "tile/micro_kernel.h"

namespace kernelcore {

// Replaces each right-hand side b in the panel by the x with l x = b. The unknowns before `first`
// are solved already. If l is a band with `reach` diagonals below the main one, only the next
// kPanelRows - 1 diagonals beyond those are read, and they must hold zeros.
template <class T>
void substitute(Matrix<const T> l, T* panel, Index first = 0,
                Index reach = std::numeric_limits<Index>::max()) {
  using V = Vec<T>;
  constexpr Index width = kPanelCols<T>;
  for (Index top = first; top < l.rows; top += kPanelRows) {
    const T* rows[kPanelRows];
    for (Index i = 0; i < kPanelRows; ++i) rows[i] = l.row(std::min(top + i, l.rows - 1));
    RegisterTile<T> known =
        micro_kernel(MultiplyAdd{}, rows, panel, width, top - std::min(top, reach), top);
    KERNELCORE_UNROLL
    for (Index i = 0; i < kPanelRows; ++i) {
      if (top + i >= l.rows) break;
      KERNELCORE_UNROLL
      for (Index j = 0; j < kPanelVectors; ++j) {
        T* unknown = panel + (top + i) * width + j * V::size;
        const V solved = (V::load(unknown) - known.sums[i][j]) / rows[i][top + i];
        solved.store(unknown);
        KERNELCORE_UNROLL
        for (Index k = 0; k < kPanelRows; ++k) {
          if (k > i) known.sums[k][j] = fma(rows[k][top + i], solved, known.sums[k][j]);
        }
      }
    }
  }
}

}  // namespace kernelcore
