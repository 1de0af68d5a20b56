// Triangular solves, and the inverse from a Cholesky factor.
#include "linalg/linalg.h"
#include "linalg/substitute.h"
#include "tile/pack.h"
#include "tile/thin.h"

namespace kernelcore {
namespace {

// Up to this many right-hand sides, a block is read where it lies, once for each of them.
constexpr Index kFewSides = 3;

template <class T>
void substitute_forwards(Matrix<const T> l, T* side) {
  for (Index top = 0; top < l.rows; top += kPanelRows) {
    const Matrix<const T> known = l.block(top, 0, kPanelRows, top);
    dot_rows<T>(-1, known, {side, 1, top}, {side + top, 1, known.rows});
    for (Index i = top; i < top + known.rows; ++i) {
      for (Index k = top; k < i; ++k) side[i] -= l(i, k) * side[k];
      side[i] /= l(i, i);
    }
  }
}

template <class T>
void substitute_backwards(Matrix<const T> l, T* side) {
  for (Index i = l.rows - 1; i >= 0; --i) {
    const T solved = side[i] /= l(i, i), *row = l.row(i);
    for (Index j = 0; j < i; ++j) side[j] -= solved * row[j];
  }
}

// With its unknowns in reverse order, an upper-triangular system is a lower-triangular one.
template <class T>
void solve_block_transposed(Matrix<const T> l, Matrix<T> rows) {
  if (rows.rows <= kFewSides) {
    for (Index i = 0; i < rows.rows; ++i) substitute_backwards(l, rows.row(i));
    return;
  }
  const Index n = l.rows;
  const Buffer<T> memory(n * n);
  const Matrix<T> reversed{memory.data(), n, n, n};
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j <= i; ++j) reversed(n - 1 - j, n - 1 - i) = l(i, j);
  }
  const auto reverse = [&] {
    for_ranges(rows.rows, kBlock, kCopyWork * rows.rows * n, [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) std::reverse(rows.row(i), rows.row(i) + n);
    });
  };
  reverse();
  solve_block(reversed.view(), rows);
  reverse();
}

}  // namespace

template <class T>
void solve_block(Matrix<const T> l, Matrix<T> rows, T* packed) {
  constexpr Index width = kPanelCols<T>;
  const Index n = l.rows;
  if (rows.rows <= kFewSides && !packed) {
    for (Index i = 0; i < rows.rows; ++i) substitute_forwards(l, rows.row(i));
    return;
  }
  Team team(0.5 * rows.rows * n * n);
  const Buffer<T> spare(packed ? 0 : team.size() * width * n);
  team.run(ceil_div(rows.rows, width), [&](Index task, int thread) {
    const Matrix<T> part = rows.block(task * width, 0, width, n);
    T* panel = packed ? packed + task * width * n : &spare[thread * width * n];
    pack_panel<T>({part.view()}, panel);
    substitute(l, panel);
    copy<T>({{panel, n, part.rows, width}, true}, part);
  });
}

template <class T>
void solve_triangular(Matrix<const T> l, bool transposed, Matrix<T> rows) {
  // With few right-hand sides a diagonal block is solved on one thread, so the blocks are smaller.
  const Index n = l.rows, p = rows.rows, side = p <= kStrip ? kBlock : kDepth;
  const Index blocks = ceil_div(n, side);
  for (Index step = 0; step < blocks; ++step) {
    const Index first = (transposed ? blocks - 1 - step : step) * side;
    const Matrix<T> solved = rows.block(0, first, p, side);
    const Index end = first + solved.cols;
    if (transposed) {
      solve_block_transposed(l.block(first, first, side, side), solved);
      multiply_add<T>(-1, {solved.view()}, {l.block(first, 0, side, first), true},
                      rows.block(0, 0, p, first));
    } else {
      solve_block(l.block(first, first, side, side), solved);
      if (end == n) return;
      multiply_add<T>(-1, {solved.view()}, {l.block(end, first, n, side)},
                      rows.block(0, end, p, n));
    }
  }
}

template <class T>
void eliminate(Matrix<const T> l, Matrix<T> b) {
  constexpr Index width = kPanelCols<T>;
  for (Index first = 0; first < l.cols; first += kDepth) {
    const Index n = std::min(kDepth, l.cols - first), end = first + n;
    Team team(0.5 * b.cols * n * n);
    const Index step = even_step(b.cols, width, kBlock);
    const Buffer<T> spare(team.size() * step * n);
    team.run(ceil_div(b.cols, step), [&](Index task, int thread) {
      const Matrix<T> part = b.block(first, task * step, n, step);
      const Panels<T> panels = pack_here<T>({part.view(), true}, &spare[thread * step * n]);
      for (Index j = 0; j < part.cols; j += width) {
        const Matrix<T> to = part.block(0, j, n, width);
        substitute(l.block(first, first, n, n), panels.from(j).data);
        copy<T>({{panels.from(j).data, n, to.cols, width}}, to);
      }
    });
    if (end == l.rows) return;
    multiply_add<T>(-1, {l.block(end, first, l.rows, n)},
                    {b.block(first, 0, n, b.cols).view(), true}, b.block(end, 0, l.rows, b.cols));
  }
}

// The inverse is u u^T, where u is the transposed inverse of l. Each step finishes a block of u's
// columns, takes it out of the later ones, and adds its square where l is no longer needed.
void invert(Matrix<double> a) {
  const Index n = a.rows, side = n > 8 * kDepth ? kDepth : kBlock;
  const Buffer<double> memory(n * std::min(n, side));
  for (Index first = 0; first < n; first += side) {
    const Index end = std::min(first + side, n), width = end - first;
    const Matrix<double> u{memory.data(), end, width, width};
    for_ranges(end, kStrip, kCopyWork * end * width, [&](Index top, Index count) {
      if (top < first)
        return copy<double>({a.block(top, first, count, width).view()},
                            u.block(top, 0, count, width));
      std::fill_n(u.row(top), count * width, 0.);
      for (Index i = top; i < top + count; ++i) u(i, i - first) = 1;
    });
    solve_block(a.block(first, first, width, width).view(), u);
    for_ranges(width, kStrip, kCopyWork * width * n, [&](Index top, Index count) {
      for (Index i = top; i < top + count; ++i) std::fill_n(a.row(first + i), n, 0.);
    });
    if (end < n) {
      multiply_add<double>(-1, {u.view()}, {a.block(end, first, n, width).view()},
                           a.block(0, end, end, n));
    }
    multiply_add<double>(1, {u.view()}, {u.view()}, a.block(0, 0, end, end), Part::lower);
  }
}

template void eliminate(Matrix<const float>, Matrix<float>);
template void eliminate(Matrix<const double>, Matrix<double>);
template void solve_block(Matrix<const float>, Matrix<float>, float*);
template void solve_block(Matrix<const double>, Matrix<double>, double*);
template void solve_triangular(Matrix<const float>, bool, Matrix<float>);
template void solve_triangular(Matrix<const double>, bool, Matrix<double>);

}  // namespace kernelcore
