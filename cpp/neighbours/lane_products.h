// Takes the products of rows from small blocks that lie in lanes, as kernels/blocks.h has them.
#pragma once

#include "kernels/blocks.h"

namespace kernelcore {

class LaneProducts {
  using V = Vec<double>;
  static constexpr Index kDepth = 32;  // So many columns are brought into lanes at a time.
  static constexpr int kRows = 4, kCols = kRegisters / 8;

 public:
  // `basis` has a row for each point, or no columns. No block has more than `most` rows.
  LaneProducts(Matrix<const double> basis, Index most)
      : basis_(basis), lanes_(basis.cols ? most * kDepth * kLanes : 0) {}

  // Each entry loses the inner product of its two points' rows of the basis.
  void subtract(const Blocks& blocks, double* entries) const {
    for (Index first = 0; first < basis_.cols; first += kDepth) {
      const Index depth = std::min(kDepth, basis_.cols - first);
      gather(blocks, first, depth);
      for (Index i = blocks.first_row; i < blocks.size; i += kRows) {
        for (Index j = 0; j < std::min(i + kRows, blocks.size); j += kCols) {
          subtract_tile(blocks, i, j, depth, entries);
        }
      }
    }
  }

 private:
  double* row(Index i) const { return &lanes_[i * kDepth * kLanes]; }

  void gather(const Blocks& blocks, Index first, Index depth) const {
    for (Index i = 0; i < blocks.size; ++i) {
      for (Index k = 0; k < depth; k += kLanes) {
        double square[kLanes * kLanes];
        for (Index lane = 0; lane < kLanes; ++lane) {
          const double* from = &basis_(blocks.points[i * kLanes + lane], first + k);
          V::load(from, std::min(kLanes, depth - k)).store(square + lane * kLanes);
        }
        transpose_square(square, kLanes, row(i) + k * kLanes, kLanes);
      }
    }
  }

  // Beyond the last row, the tile repeats it.
  void subtract_tile(const Blocks& blocks, Index i, Index j, Index depth, double* entries) const {
    const double *left[kRows], *right[kCols];
    V sums[kRows][kCols];
    for (int r = 0; r < kRows; ++r) {
      left[r] = row(std::min(i + r, blocks.size - 1));
      std::fill_n(sums[r], kCols, 0);
    }
    for (int c = 0; c < kCols; ++c) right[c] = row(std::min(j + c, blocks.size - 1));
    for (Index k = 0; k < depth * kLanes; k += kLanes) {
      KERNELCORE_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const V x = V::load(left[r] + k);
        KERNELCORE_UNROLL
        for (int c = 0; c < kCols; ++c) sums[r][c] = fma(x, V::load(right[c] + k), sums[r][c]);
      }
    }
    KERNELCORE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Index start = triangle_size(i + r) - triangle_size(blocks.first_row) + j;
      KERNELCORE_UNROLL
      for (int c = 0; c < kCols; ++c) {
        if (i + r >= blocks.size || j + c > i + r) continue;
        double* entry = entries + (start + c) * kLanes;
        (V::load(entry) - sums[r][c]).store(entry);
      }
    }
  }

  const Matrix<const double> basis_;
  const Buffer<double> lanes_;
};

}  // namespace kernelcore
