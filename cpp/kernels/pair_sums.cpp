// The consumers behind permutation tests: sums over the pairs of distinct rows of a symmetric
// matrix. They read only the entries below the diagonal. That is half the work of a product, and
// the diagonal of a narrow kernel cannot swamp the rest.
#include <vector>

#include "kernels/consumers.h"
#include "kernels/tile_loop.h"
#include "tile/thin.h"
#include "tile/wide.h"

namespace kernelcore {
namespace {

constexpr Index kMostGroups = 64, kEntriesOfBand = 1 << 20;

// Clears the entries on and above the diagonal of the matrix, in a tile that starts at (top, left).
void keep_below_diagonal(Matrix<double> tile, Index top, Index left) {
  for (Index i = 0; i < tile.rows && top + i < left + tile.cols; ++i) {
    std::fill(tile.row(i) + std::max<Index>(top + i - left, 0), tile.row(i) + tile.cols, 0.);
  }
}

// Adds the dot product of each vector of `a` with that of `b`, up to a whole Vec of them.
void add_dots(PackedEntries<double> a, PackedEntries<double> b, double* totals) {
  using V = Vec<double>;
  constexpr Index step = kPanelCols<double>;
  for (Index k = 0; k < a.count; k += V::size) {
    V total = 0;
    for (Index i = 0; i < a.length; ++i) {
      total = fma(V::load(a.of(k) + i * step), V::load(b.of(k) + i * step), total);
    }
    (total + V::load(totals + k)).store(totals + k);
  }
}

}  // namespace

// The rows are divided into groups, and a task takes the entries between two of them.
void pair_sums(const KernelMatrix<double>& matrix, Matrix<const double> vectors, double* out) {
  const Index n = matrix.rows, count = vectors.rows, width = round_up(count, Vec<double>::size);
  TileLoop<double> loop(matrix, n, 0.5 * n * n, count, kWideDepth);
  const Index side = round_up(ceil_div(n, kMostGroups), kBlock), groups = ceil_div(n, side);
  std::vector<std::pair<Index, Index>> corners;
  for (Index group = 0; group < groups; ++group) {
    for (Index other = 0; other <= group; ++other) corners.emplace_back(group * side, other * side);
  }
  const PackedVectors<double> packed(vectors);
  std::vector<double> partial(corners.size() * width);
  loop.run(std::ssize(corners), [&](Index task, const auto& walk) {
    const auto [first_row, first_col] = corners[task];
    const PackedVectors<double> products(count, kBlock);
    for (Index top = first_row; top < std::min(n, first_row + side); top += kBlock) {
      const Rows rows = Rows{0, n}.part(top, kBlock);
      products.clear_block(0);
      for (Index left = first_col; left <= top && left < first_col + side; left += kBlock) {
        walk(rows, left, std::min(left + kBlock, n), [&](Index i, Index j, Matrix<double> tile) {
          keep_below_diagonal(tile, top + i, j);
          tile.cols = std::min(tile.cols, top + i + tile.rows - j);
          add_tile_product(tile.view(), packed.entries(j, tile.cols),
                           products.entries(i, tile.rows));
        });
      }
      add_dots(products.entries(0, rows.count), packed.entries(top, rows.count),
               &partial[task * width]);
    }
  });
  std::fill_n(out, count, 0.);
  for (Index task = 0; task < std::ssize(corners); ++task) {
    add_multiple(2, &partial[task * width], count, out);
  }
}

// A band of the fixed matrix is stored, and serves every order. A task is one strip of it under one
// order, so the rows that a stored matrix gathers from stay in cache.
void permuted_pair_sums(const KernelMatrix<double>& fixed, const double* offsets,
                        const KernelMatrix<double>& permuted, Matrix<const Index> orders,
                        double* out) {
  const Index n = fixed.rows, count = orders.rows;
  TileLoop<double> loop(permuted, n, 0.5 * n * n * count, kThinWork);
  std::vector<NodePtr<double>> roots(count);
  Team(kCopyWork * permuted.root->needs().work * n * count).run(count, [&](Index k, int) {
    roots[k] = permuted.subset(std::span(orders.row(k), n)).root;
    roots[k]->prepare(Use::entries);
  });
  const Index height = std::min(n, round_up(ceil_div(kEntriesOfBand, n), kBlock));
  const Buffer<double> memory(height * n);
  std::fill_n(out, count, 0.);
  for (Index top = 0; top < n; top += height) {
    const Rows rows = Rows{0, n}.part(top, height);
    const Matrix<double> band{memory.data(), rows.count, n, n};
    store(fixed, rows, band);
    for_ranges(band.rows, kStrip, kCopyWork * band.rows * n, [&](Index first, Index length) {
      for (Index i = first; i < first + length; ++i) {
        for (Index j = 0; j < top + i; ++j) band(i, j) -= offsets[top + i] + offsets[j];
      }
    });
    const Index strips = ceil_div(band.rows, loop.height());
    std::vector<double> partial(strips * count);
    loop.run_tiles(strips * count, [&](Index task, const auto& each_tile) {
      const Rows strip = rows.part(task / count * loop.height(), loop.height());
      double total = 0;
      each_tile(strip, 0, strip.first + strip.count, [&](Index, const Tile& tile, double* values) {
        roots[task % count]->evaluate(tile, values);
        for (Index i = 0, row = strip.first; i < strip.count; ++i, ++row) {
          const Index below = std::clamp<Index>(row - tile.first_col, 0, tile.cols);
          total += dot(&band(row - top, tile.first_col), values + i * kBlock, below);
        }
      });
      partial[task] = total;
    });
    for (Index strip = 0; strip < strips; ++strip)
      add_multiple(2, &partial[strip * count], count, out);
  }
}

}  // namespace kernelcore
