// Matrix products and rank updates.
#include "linalg/linalg.h"
#include "linalg/passes.h"
#include "tile/micro_kernel.h"
#include "tile/pack.h"
#include "tile/thin.h"

namespace kernelcore {
namespace {

// A reach so long that every column of every row is written.
constexpr Index kWhole = std::numeric_limits<Index>::max() / 2;

// to += alpha sums. Row i is written only before column i + reach.
template <class T, int Vectors>
KERNELCORE_INLINE void add_tile(T alpha, const RegisterTile<T, kPanelRows, Vectors>& sums,
                                Matrix<T> to, Index reach) {
  using V = Vec<T>;
  constexpr Index width = Vectors * V::size;
  if (to.rows == kPanelRows && width <= std::min(to.cols, reach)) {
    return sums.each(
        [&](Index i, Index j, V sum) { fma(sum, alpha, V::load(&to(i, j))).store(&to(i, j)); });
  }
  T edge[kPanelRows][width];
  sums.each([&](Index i, Index j, V sum) { sum.store(&edge[i][j]); });
  for (Index i = 0; i < to.rows; ++i) {
    const Index end = std::min(to.cols, i + reach);
    for (Index j = 0; j < end; j += V::size) {
      const Index count = std::min(V::size, end - j);
      fma(V::load(&edge[i][j]), alpha, V::load(&to(i, j), count)).store(&to(i, j), count);
    }
  }
}

// c += alpha a b^T on one block, with the same reach. A last panel that is partly filled gets
// narrower register tiles, so a product with few columns does not pay for a whole one.
template <class T>
void update_block(T alpha, Matrix<const T> a, Panels<T> b, Matrix<T> c, Index reach) {
  constexpr Index width = kPanelCols<T>, lanes = Vec<T>::size;
  for (Index top = 0; top < c.rows; top += kPanelRows) {
    const T* rows[kPanelRows];
    for (Index i = 0; i < kPanelRows; ++i) rows[i] = a.row(std::min(top + i, c.rows - 1));
    const Index cols = std::clamp<Index>(top + kPanelRows - 1 + reach, 0, c.cols);
    in_groups<kPanelVectors>(ceil_div(cols, lanes), [&](Index group, auto vectors) {
      const Index left = group * lanes;
      const Matrix<T> to = c.block(top, left, kPanelRows, vectors * lanes);
      for (Index i = 0; i < to.rows; ++i) {
        for (Index j = 0; j <= vectors * lanes; j += kLine<T>) prefetch(to.row(i) + j);
      }
      const T* panel = b.of(left);
      add_tile(alpha,
               micro_kernel<kPanelRows, vectors()>(MultiplyAdd{}, rows, panel, width, 0, b.depth),
               to, top + reach - left);
    });
  }
}

// The columns of c whose panels stay in L2 together, at the full depth.
template <class T>
constexpr Index kWidest = std::min<Index>(kBlock, kBand * sizeof(double) / sizeof(T));

struct TaskShape {
  Index height, width;
};

// Taller tasks reuse their panels for longer, and smaller ones keep more threads busy. No entry's
// sum depends on the shape.
template <class T>
TaskShape task_shape(Matrix<T> c, Part part, Index threads) {
  const double entries = double(c.rows) * c.cols * (part == Part::lower ? 0.5 : 1);
  TaskShape shape{4 * kBlock, std::min(kWidest<T>, round_up(c.cols, kPanelCols<T>))};
  while (threads > 1 && shape.height > 2 * kStrip &&
         entries < kTasksPerThread * threads * std::min(shape.height, c.rows) * shape.width) {
    const Index narrower = round_up(shape.width / 2, kPanelCols<T>);
    if (shape.height >= shape.width || narrower == shape.width) {
      shape.height /= 2;
    } else {
      shape.width = narrower;
    }
  }
  return shape;
}

// c += alpha a b^T on all of c or on its lower triangle, in parallel. Task 0 takes the first `head`
// rows and then calls `then`.
template <class T>
void update(
    T alpha, Matrix<const T> a, Panels<T> b, Matrix<T> c, Part part, Index head = 0,
    const std::function<void()>& then = [] {}) {
  Team team(double(c.rows) * c.cols * (b.depth + kCopyWork));
  const TaskShape shape = task_shape(c, part, team.size());
  const Index height = shape.height, width = shape.width;
  const Index bands = ceil_div(c.rows - head, height), blocks = ceil_div(c.cols, width);
  const auto block = [&](Index top, Index rows, Index left) {
    update_block(alpha, a.block(top, 0, rows, a.cols), b.from(left),
                 c.block(top, left, rows, width), part == Part::lower ? top - left + 1 : kWhole);
  };
  team.run(1 + bands * blocks, [&](Index task, int) {
    if (task == 0) {
      for (Index left = 0; left < head; left += width) block(0, head, left);
      return then();
    }
    const Index top = head + (bands - 1 - (task - 1) / blocks) * height;
    const Index left = (task - 1) % blocks * width;
    if (part == Part::all || left < top + height) block(top, height, left);
  });
}

// With a few rows in a, packing b would cost more than the product.
template <class T>
void multiply_add_thin(T alpha, Matrix<const T> a, Operand<T> b, Matrix<T> c) {
  const Index step = b.transposed ? even_step(c.cols, kBlock / 3, 4 * kBlock)
                                  : even_step(c.cols, kPanelRows, 4 * kStrip);
  for_ranges(c.cols, step, kCopyWork * c.cols * a.cols, [&](Index first, Index count) {
    (b.transposed ? combine_rows<T> : dot_rows<T>)(alpha, b.block(first, 0, count, a.cols).stored,
                                                   a, c.block(0, first, c.rows, count));
  });
}

// The length of the equal slices in which a product is summed.
Index slice_depth(Index depth) { return ceil_div(depth, ceil_div(depth, kDepth)); }

// With a few blocks of rows in a, each task packs the part of b that it alone needs, in cache.
template <class T>
void multiply_add_wide(T alpha, Matrix<const T> a, Operand<T> b, Matrix<T> c) {
  const Index depth = slice_depth(a.cols), width = even_step(c.cols, kPanelCols<T>, kWidest<T>);
  Team team(double(c.rows) * c.cols * a.cols);
  const Buffer<T> spare(team.size() * width * depth);
  team.run(ceil_div(c.cols, width), [&](Index task, int thread) {
    for (Index k = 0; k < a.cols; k += depth) {
      const Panels<T> panels =
          pack_here(b.block(task * width, k, width, depth), &spare[thread * width * depth]);
      update_block(alpha, a.block(0, k, a.rows, depth), panels,
                   c.block(0, task * width, c.rows, width), kWhole);
    }
  });
}

// Tasks divide c, and each sums the whole depth.
template <class T>
void multiply_add_by_blocks(T alpha, Operand<T> a, Operand<T> b, Matrix<T> c, Part part) {
  if (c.rows <= kStrip && !a.transposed && part == Part::all) {
    return multiply_add_thin(alpha, a.stored, b, c);
  }
  if (c.rows <= 2 * kDepth && c.cols >= 4 * c.rows && !a.transposed && part == Part::all) {
    return multiply_add_wide(alpha, a.stored, b, c);
  }
  const Index depth = slice_depth(a.cols());
  const Buffer<T> panels(Panels<T>::size(c.cols, depth)), rows(a.transposed ? c.rows * depth : 0);
  for (Index k = 0; k < a.cols(); k += depth) {
    const Operand<T> slice = a.block(0, k, c.rows, depth);
    const Matrix<T> upright{rows.data(), c.rows, slice.cols(), depth};
    if (a.transposed) copy_all(slice, upright);
    update(alpha, a.transposed ? upright.view() : slice.stored,
           pack(b.block(0, k, c.cols, depth), panels.data()), c, part);
  }
}

// A result of at most this many entries, with at most kBlock rows and kBlock columns, has too few
// blocks to share out.
constexpr Index kFewEntries = 128 * 128;
// Its depth is then cut into at most kMostParts parts, each but the last at least kLeastPartDepth
// long.
constexpr Index kMostParts = 128, kLeastPartDepth = 2 * kDepth;

// Tasks divide the depth, and their sums are added in order. The parts depend on the shapes alone.
template <class T>
void multiply_add_by_depth(T alpha, Operand<T> a, Operand<T> b, Matrix<T> c, Part part) {
  const Index depth = std::max(kLeastPartDepth, round_up(ceil_div(a.cols(), kMostParts), kDepth));
  const Index parts = ceil_div(a.cols(), depth), size = round_up(c.rows * c.cols, kLine<T>);
  const Buffer<T> memory(parts * size);
  const auto sums = [&](Index i) { return Matrix<T>{&memory[i * size], c.rows, c.cols, c.cols}; };
  const double work = (double(c.rows) * c.cols + kCopyWork * (c.rows + c.cols)) * a.cols();
  Team(work).run(parts, [&](Index i, int) {
    std::fill_n(sums(i).data, size, T(0));
    multiply_add_by_blocks(alpha, a.block(0, i * depth, c.rows, depth),
                           b.block(0, i * depth, c.cols, depth), sums(i), part);
  });
  for_ranges(c.rows, 1, kCopyWork * parts * size, [&](Index row, Index) {
    const Index cols = part == Part::lower ? std::min(row + 1, c.cols) : c.cols;
    for (Index i = 0; i < parts; ++i) {
      std::transform(c.row(row), c.row(row) + cols, sums(i).row(row), c.row(row), std::plus());
    }
  });
}

}  // namespace

template <class T>
void multiply_add(T alpha, Operand<T> a, Operand<T> b, Matrix<T> c, Part part) {
  if (c.rows == 0 || c.cols == 0 || a.cols() == 0) return;
  const bool is_small = c.rows * c.cols <= kFewEntries && std::max(c.rows, c.cols) <= kBlock;
  if (is_small && a.cols() >= 4 * kLeastPartDepth)
    return multiply_add_by_depth(alpha, a, b, c, part);
  multiply_add_by_blocks(alpha, a, b, c, part);
}

template <class T>
void rank_update(Matrix<const T> a, T* packed, Matrix<T> c, Index head,
                 const std::function<void()>& then) {
  update<T>(-1, a, {packed, a.cols}, c, Part::lower, head, then);
}

template void multiply_add(float, Operand<float>, Operand<float>, Matrix<float>, Part);
template void multiply_add(double, Operand<double>, Operand<double>, Matrix<double>, Part);
template void rank_update(Matrix<const float>, float*, Matrix<float>, Index,
                          const std::function<void()>&);
template void rank_update(Matrix<const double>, double*, Matrix<double>, Index,
                          const std::function<void()>&);

}  // namespace kernelcore
