// The consumers behind gradients. Each tile of weights goes down the tree once, and every node adds
// the derivatives in its own parameters, or in its own points.
//
// Each parameter that is wanted has a slot in the result, so one pass over the tiles serves them
// all, and no matrix of derivatives is ever stored.
#include <vector>

#include "kernels/consumers.h"
#include "kernels/tile_loop.h"

namespace kernelcore {
namespace {

constexpr Index kEnoughBands = 256;

// The weights of a tile, such that the lower triangle stands for the whole matrix.
void fold_weights(Matrix<const double> weights, const Tile& tile, double* to) {
  for (Index i = 0; i < tile.rows.count; ++i, to += kBlock) {
    const Index row = tile.rows[i], diagonal = row - tile.first_col;
    const Index below = std::clamp<Index>(diagonal, 0, tile.cols);
    for (Index j = 0; j < below; ++j) to[j] = 2 * weights(row, tile.first_col + j);
    std::fill(to + below, to + round_up(tile.cols, Vec<double>::size), 0.);
    if (diagonal >= 0 && diagonal < tile.cols) to[diagonal] = weights(row, row);
  }
}

}  // namespace

std::vector<double> gradient(const KernelMatrix<double>& matrix, Matrix<const double> weights,
                             Index slots) {
  const Index n = matrix.rows;
  TileLoop<double> loop(matrix, n, (n - 0.5 * weights.cols) * weights.cols, kCopyWork + 2 * slots);
  const Index height = std::clamp(round_up(n / kEnoughBands, kStrip), 2 * kStrip, kBlock);
  const Index bands = ceil_div(n, height);
  std::vector<std::vector<double>> partial(bands);
  loop.run_tiles(bands, [&](Index task, const auto& each_tile) {
    const Index top = (bands - 1 - task) * height;
    const Rows rows = Rows{0, n}.part(top, height);
    const Buffer<double> folded(Tile{rows.part(0, loop.height())}.size());
    partial[task].resize(slots);
    const Index end = std::min(top + rows.count, weights.cols);
    each_tile(rows, 0, end, [&](Index, const Tile& tile, double* values) {
      fold_weights(weights, tile, folded.data());
      matrix.root->differentiate(tile, folded.data(), values, partial[task].data());
    });
  });
  std::vector<double> sums(slots);
  for (const std::vector<double>& band : partial) {
    for (Index k = 0; k < slots; ++k) sums[k] += band[k];
  }
  return sums;
}

// A node sums its derivatives over a whole tile, so each tile here is one row.
void multiply_derivatives(const KernelMatrix<double>& matrix, const double* vector,
                          Matrix<double> out) {
  const Index n = matrix.rows, slots = out.rows;
  if (slots == 0) return;
  TileLoop<double> loop(matrix, 1, double(n) * n, kCopyWork + 2 * slots);
  const Index height = std::clamp(n / kEnoughBands, kStrip, kBlock);
  loop.run_tiles(ceil_div(n, height), [&](Index task, const auto& each_tile) {
    const Rows rows = Rows{0, n}.part(task * height, height);
    const Buffer<double> weights(Tile{rows.part(0, 1)}.size());
    std::vector<double> sums(rows.count * slots);
    for (Index left = 0; left < n; left += kBlock) {
      const Index cols = std::min(kBlock, n - left);
      copy_row(vector + left, cols, weights.data());
      std::fill(weights.data() + cols, weights.data() + kBlock, 0.);
      for (Index i = 0; i < rows.count; ++i) {
        each_tile(rows.part(i, 1), left, left + cols, [&](Index, const Tile& tile, double* values) {
          matrix.root->differentiate(tile, weights.data(), values, &sums[i * slots]);
        });
      }
    }
    for (Index i = 0; i < rows.count; ++i) {
      for (Index slot = 0; slot < slots; ++slot) out(slot, rows[i]) = sums[i * slots + slot];
    }
  });
}

void differentiate_rows(const KernelMatrix<double>& matrix, Matrix<const double> weights) {
  const Index n = matrix.rows, m = matrix.cols;
  TileLoop<double> loop(matrix, n, double(n) * m, matrix.root->needs().work);
  const Index height = std::clamp(round_up(n / kEnoughBands, kStrip), kStrip, kBlock);
  loop.run_tiles(ceil_div(n, height), [&](Index task, const auto& each_tile) {
    const Rows rows = Rows{0, n}.part(task * height, height);
    const Buffer<double> own(Tile{rows.part(0, loop.height())}.size());
    for (Index left = 0; left < m; left += kBlock) {
      each_tile(rows, left, std::min(left + kBlock, m),
                [&](Index i, const Tile& tile, double* values) {
                  // Rows that all have the same weights need them only in the first strip.
                  for (Index k = 0; (i == 0 || weights.stride) && k < tile.rows.count; ++k) {
                    double* to = own.data() + k * kBlock;
                    copy_row(&weights(tile.rows[k], left), tile.cols, to);
                    std::fill(to + tile.cols, to + round_up(tile.cols, Vec<double>::size), 0.);
                  }
                  matrix.root->differentiate(tile, own.data(), values, nullptr);
                });
    }
  });
}

}  // namespace kernelcore
