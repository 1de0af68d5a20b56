// The Cholesky factor of a band, and solves with it.
#include "linalg/band.h"
#include "linalg/substitute.h"
#include "tile/pack.h"
#include "tile/thin.h"

namespace kernelcore {
namespace {

// A task whitens this many columns, this many rows at a time, which keeps the factor's rows in L1.
constexpr Index kTaskColumns = 64, kWindowRows = 12 * kPanelRows;

Index first_in_band(Index row) { return std::max<Index>(0, row - kReach); }

void add_squares(const double* panel, Index rows, Index count, double* squares) {
  using V = Vec<double>;
  for (Index j = 0; j < count; j += V::size) {
    const Index lanes = std::min(V::size, count - j);
    V total = 0;
    for (Index i = 0; i < rows; ++i) {
      const V value = V::load(panel + i * kPanelCols<double> + j);
      total = fma(value, value, total);
    }
    (V::load(squares + j, lanes) + total).store(squares + j, lanes);
  }
}

}  // namespace

bool factor_band(Matrix<const double> band, double shift, Matrix<double> factor) {
  copy<double>({band}, factor);
  const Matrix<double> l = as_square(factor);
  for (Index i = 0; i < l.rows; ++i) {
    const Index first = first_in_band(i);
    for (Index j = first; j < i; ++j) {
      l(i, j) = (l(i, j) - dot(&l(i, first), &l(j, first), j - first)) / l(j, j);
    }
    const double rest = l(i, i) + shift - dot(&l(i, first), &l(i, first), i - first);
    if (!(rest > 0)) return false;
    l(i, i) = std::sqrt(rest);
  }
  return true;
}

void solve_band(Matrix<const double> factor, Matrix<double> rows) {
  const Matrix<const double> l = as_square(factor);
  for_ranges(rows.rows, 1, 2 * kCopyWork * kReach * rows.rows * l.rows, [&](Index row, Index) {
    double* x = rows.row(row);
    for (Index i = 0; i < l.rows; ++i) {
      const Index first = first_in_band(i);
      x[i] = (x[i] - dot(&l(i, first), x + first, i - first)) / l(i, i);
    }
    for (Index i = l.rows - 1; i >= 0; --i) {
      const Index first = first_in_band(i);
      x[i] /= l(i, i);
      add_multiple(-x[i], &l(i, first), i - first, x + first);
    }
  });
}

void whiten(Matrix<const double> factor, Matrix<const double> rotation, double* squares,
            Matrix<double> columns) {
  constexpr Index width = kPanelCols<double>;
  const Matrix<const double> l = as_square(factor);
  const Index n = l.rows;
  for_ranges(n, kTaskColumns, double(n) * n * kBandRow, [&](Index first, Index count) {
    // Each panel holds the last kReach rows that were solved, and then the next ones.
    alignas(64) double panels[kTaskColumns / width][(kReach + kWindowRows) * width] = {};
    std::fill_n(squares + first, count, 0.);
    for (Index top = 0; top < n; top += kWindowRows) {
      const Index origin = first_in_band(top), known = top - origin;
      const Index size = std::min(top + kWindowRows, n) - origin;
      for (Index left = 0; left < count; left += width) {
        const Matrix<const double> given = rotation.block(top, first + left, kWindowRows, width);
        for (Index i = 0; i < given.rows; ++i) {
          for (Index j = 0; j < width; j += kLine<double>) prefetch(given.row(i + kWindowRows) + j);
        }
        double* const fresh = panels[left / width] + kReach * width;
        const Matrix<double> solved{fresh, given.rows, given.cols, width};
        copy<double>({given}, solved);
        substitute(l.block(origin, origin, size, size), fresh - known * width, known, kReach);
        add_squares(fresh, solved.rows, solved.cols, squares + first + left);
        if (columns.data) {
          copy<double>({solved.view(), true}, columns.block(first + left, top, width, kWindowRows));
        }
        std::copy_n(fresh + (kWindowRows - kReach) * width, kReach * width, panels[left / width]);
      }
    }
  });
}

}  // namespace kernelcore
