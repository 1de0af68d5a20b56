// The consumers that write entries to memory. With few features their cost is that of the memory.
#include "kernels/consumers.h"
#include "kernels/tile_loop.h"
#include "tile/pack.h"

namespace kernelcore {

template <class T>
void store(const KernelMatrix<T>& matrix, Rows rows, Matrix<T> out) {
  TileLoop<T> loop(matrix, rows.count, double(out.rows) * out.cols, kCopyWork);
  const Index height = std::max(loop.height(), 4 * kStrip);
  const Index width = kBlock * 64;
  const Index bands = ceil_div(out.rows, height);
  loop.run(bands * ceil_div(out.cols, width), [&](Index task, const auto& walk) {
    const Index top = task % bands * height, left = task / bands * width;
    walk(rows.part(top, height), left, std::min(left + width, out.cols),
         [&](Index i, Index j, Matrix<T> tile) {
           copy<T>({tile.view()}, out.block(top + i, j, tile.rows, tile.cols));
         });
  });
}

template <class T>
void store_symmetric(const KernelMatrix<T>& matrix, Matrix<T> out, bool mirror) {
  const Index n = out.rows, blocks = ceil_div(n, kBlock);
  TileLoop<T> loop(matrix, n, 0.5 * n * n, kCopyWork);
  loop.run(blocks * blocks, [&](Index task, const auto& walk) {
    const Index top = task / blocks * kBlock, left = task % blocks * kBlock;
    if (left > top) return;
    walk(Rows{0, n}.part(top, kBlock), left, std::min(left + kBlock, n),
         [&](Index i, Index j, Matrix<T> tile) {
           copy<T>({tile.view()}, out.block(top + i, j, tile.rows, tile.cols));
           if (mirror) copy<T>({tile.view(), true}, out.block(j, top + i, tile.cols, tile.rows));
         });
  });
}

template <class T>
void store_diagonal(const KernelMatrix<T>& matrix, T* out) {
  const Needs needs = matrix.root->needs();
  const Buffer<T> values(Tile{{0, 1}}.size() * (1 + needs.spare_tiles));
  for_ranges(matrix.rows, kBlock, 0, [&](Index first, Index count) {
    matrix.root->diagonal({{0, 1}, first, count}, values.data());
    if (needs.may_overflow) require_finite<T>({values.data(), 1, count, kBlock});
    std::copy_n(values.data(), count, out + first);
  });
}

template void store(const KernelMatrix<float>&, Rows, Matrix<float>);
template void store(const KernelMatrix<double>&, Rows, Matrix<double>);
template void store_symmetric(const KernelMatrix<float>&, Matrix<float>, bool);
template void store_symmetric(const KernelMatrix<double>&, Matrix<double>, bool);
template void store_diagonal(const KernelMatrix<float>&, float*);
template void store_diagonal(const KernelMatrix<double>&, double*);

}  // namespace kernelcore
