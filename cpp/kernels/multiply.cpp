// The consumer behind K @ V, which never holds more of K than one tile for each thread.
#include <vector>

#include "kernels/consumers.h"
#include "kernels/tile_loop.h"
#include "tile/thin.h"

namespace kernelcore {
namespace {

constexpr Index kEnoughTasks = 256;

// A task owns a band of rows. With too few bands the columns are divided too, and the parts are
// added in a fixed order.
template <class T>
void multiply_general(const KernelMatrix<T>& matrix, Matrix<const T> vectors, Matrix<T> out) {
  const Index n = matrix.rows, m = matrix.cols, p = out.rows;
  TileLoop<T> loop(matrix, n, double(n) * m, p);
  const Index height = std::max(loop.height(), 8 * kStrip), bands = ceil_div(n, height);
  const Index width = std::max(8 * kBlock, round_up(m * bands / kEnoughTasks, kBlock));
  const Index parts = ceil_div(m, width);
  std::vector<T> partial((parts - 1) * p * n);
  const auto sums = [&](Index part) {
    return part == 0 ? out : Matrix<T>{&partial[(part - 1) * p * n], p, n, n};
  };
  loop.run(bands * parts, [&](Index task, const auto& walk) {
    const Index top = task % bands * height, part = task / bands;
    for (Index left = part * width; left < std::min(m, (part + 1) * width); left += kBlock) {
      walk(Rows{0, n}.part(top, height), left, std::min(left + kBlock, m),
           [&](Index i, Index j, Matrix<T> tile) {
             dot_rows<T>(1, tile.view(), vectors.block(0, j, p, kBlock),
                         sums(part).block(0, top + i, p, tile.rows));
           });
    }
  });
  for (Index part = 1; part < parts; ++part) {
    for (Index k = 0; k < p; ++k) {
      for (Index i = 0; i < n; ++i) out(k, i) += sums(part)(k, i);
    }
  }
}

// A tile below the diagonal serves its rows and its columns. The points are divided into groups,
// and round r takes the pairs of groups whose numbers add up to r, modulo their count. No two pairs
// of a round share a group, so the sums need no lock and their order is fixed.
template <class T>
void multiply_symmetric(const KernelMatrix<T>& matrix, Matrix<const T> vectors, Matrix<T> out) {
  const Index n = matrix.rows, p = out.rows;
  TileLoop<T> loop(matrix, n, 0.5 * n * n, 2 * p);
  const Index side = round_up(ceil_div(n, kEnoughTasks), kBlock), groups = ceil_div(n, side);
  for (Index round = 0; round < groups; ++round) {
    loop.run(groups, [&](Index group, const auto& walk) {
      const Index other = (round + groups - group) % groups;
      if (other > group) return;
      const Index bottom = std::min(n, (group + 1) * side);
      for (Index top = group * side; top < bottom; top += kBlock) {
        for (Index left = other * side; left <= top && left < (other + 1) * side; left += kBlock) {
          walk(Rows{0, n}.part(top, kBlock), left, std::min(left + kBlock, n),
               [&](Index i, Index j, Matrix<T> tile) {
                 dot_rows<T>(1, tile.view(), vectors.block(0, j, p, kBlock),
                             out.block(0, top + i, p, tile.rows));
                 if (left == top) return;
                 combine_rows<T>(1, tile.view(), vectors.block(0, top + i, p, tile.rows),
                                 out.block(0, j, p, kBlock));
               });
        }
      }
    });
  }
}

}  // namespace

template <class T>
void multiply(const KernelMatrix<T>& matrix, Matrix<const T> vectors, Matrix<T> out) {
  if (matrix.rows == 0 || matrix.cols == 0) return;
  (matrix.symmetric ? multiply_symmetric<T> : multiply_general<T>)(matrix, vectors, out);
}

void combine(const KernelMatrix<double>& matrix, Rows rows, const double* weights, double* out) {
  TileLoop<double> loop(matrix, rows.count, double(rows.count) * matrix.cols, 1);
  loop.run(ceil_div(matrix.cols, kBlock), [&](Index task, const auto& walk) {
    walk(rows, task * kBlock, std::min((task + 1) * kBlock, matrix.cols),
         [&](Index i, Index j, Matrix<double> tile) {
           combine_rows<double>(1, tile.view(), {weights + i, 1, tile.rows},
                                {out + j, 1, tile.cols});
         });
  });
}

template void multiply(const KernelMatrix<float>&, Matrix<const float>, Matrix<float>);
template void multiply(const KernelMatrix<double>&, Matrix<const double>, Matrix<double>);

}  // namespace kernelcore
