// Blocked, right-looking Cholesky factorisation in place: n^3 / 3 operations, nearly all of them in
// the micro-kernel. The next diagonal block is factored during the update of the rest, so the one
// serial step is hidden.
#include <cmath>

#include "linalg/linalg.h"
#include "simd/float_mode.h"
#include "tile/pack.h"
#include "tile/thin.h"

namespace kernelcore {
namespace {

// A matrix of up to this many rows is factored entry by entry.
constexpr Index kUnblocked = 24;

template <class T>
Index factor_unblocked(Matrix<T> a, const T* floors) {
  for (Index j = 0; j < a.rows; ++j) {
    for (Index i = j; i < a.rows; ++i) {
      T rest = a(i, j);
      for (Index k = 0; k < j; ++k) rest -= a(i, k) * a(j, k);
      if (i == j && !(rest > floors[j] && std::isfinite(rest))) return j;
      a(i, j) = i == j ? std::sqrt(rest) : rest / a(j, j);
    }
  }
  return -1;
}

template <class T>
Index factor_blocked(Matrix<T> a, const T* floors) {
  const Index n = a.rows;
  if (n <= kUnblocked) return factor_unblocked(a, floors);
  const Index side = n > 8 * kDepth   ? kDepth
                     : n > 4 * kBlock ? kBlock
                     : n > kBlock     ? 96
                                      : kUnblocked;
  const Buffer<T> packed(Panels<T>::size(n - side, side));
  Index failed = -1;
  const auto factor_diagonal = [&](Index first) {
    const Index pivot = factor_blocked(a.block(first, first, side, side), floors + first);
    if (pivot >= 0) failed = first + pivot;
  };
  factor_diagonal(0);
  for (Index first = 0, next = side; next < n && failed < 0; first = next, next += side) {
    const Matrix<T> below = a.block(next, first, n, side);
    solve_block(a.block(first, first, side, side).view(), below, packed.data());
    rank_update(below.view(), packed.data(), a.block(next, next, n, n), std::min(side, n - next),
                [&] { factor_diagonal(next); });
  }
  return failed;
}

// The least and the greatest size on the diagonal.
template <class T>
std::pair<double, double> diagonal_range(Matrix<const T> a) {
  double least = std::numeric_limits<double>::infinity(), greatest = 0;
  for (Index i = 0; i < a.rows; ++i) {
    least = std::min<double>(least, std::abs(a(i, i)));
    greatest = std::max<double>(greatest, std::abs(a(i, i)));
  }
  return {least, greatest};
}

}  // namespace

template <class T>
Index cholesky(Matrix<T> a, const T* floors) {
  const bool tiny = diagonal_range(a.view()).first < kSafeToFlush<T>;
  const FloatMode mode(tiny ? Subnormals::keep : Subnormals::flush);
  return factor_blocked(a, floors);
}

template <class T>
void solve_cholesky(Matrix<const T> l, Matrix<T> rows) {
  const auto [least, greatest] = diagonal_range(l);
  // A solution is about its right-hand side over the matrix, and neither may be tiny.
  const double safe_side = kSafeToFlush<T> * std::max(1., greatest * greatest);
  const bool tiny = least * least < kSafeToFlush<T> || has_tiny_row(rows.view(), safe_side);
  const FloatMode mode(tiny ? Subnormals::keep : Subnormals::flush);
  solve_triangular(l, false, rows);
  solve_triangular(l, true, rows);
}

template <class T>
std::vector<Index> choose_pivots(Matrix<T> a, const T* floors, Index most) {
  const Index n = a.rows;
  std::vector<Index> taken;
  std::vector<T> rest(n), own(n);
  for (Index i = 0; i < n; ++i) rest[i] = a(i, i);
  // Each row of `columns` holds a column of the factor, which is computed only once its pivot has
  // been taken. `rest` is the diagonal that those columns leave unexplained.
  const Buffer<T> memory(std::min(n, most) * n);
  const Matrix<T> columns{memory.data(), std::min(n, most), n, n};
  for (Index j = 0; j < n && std::ssize(taken) < most; ++j) {
    if (!(rest[j] > floors[j])) continue;
    const Index rank = taken.size();
    T* column = columns.row(rank);
    for (Index k = 0; k < rank; ++k) own[k] = a(j, taken[k]);
    for (Index i = j + 1; i < n; ++i) column[i] = a(i, j);
    combine_rows<T>(-1, columns.block(0, j + 1, rank, n).view(), {own.data(), 1, rank},
                    columns.block(rank, j + 1, 1, n));
    const T pivot = a(j, j) = std::sqrt(rest[j]);
    for (Index i = j + 1; i < n; ++i) column[i] /= pivot, rest[i] -= column[i] * column[i];
    for (Index i = j + 1; i < n; ++i) a(i, j) = column[i];
    taken.push_back(j);
  }
  return taken;
}

template std::vector<Index> choose_pivots(Matrix<float>, const float*, Index);
template std::vector<Index> choose_pivots(Matrix<double>, const double*, Index);
template void solve_cholesky(Matrix<const float>, Matrix<float>);
template void solve_cholesky(Matrix<const double>, Matrix<double>);
template Index cholesky(Matrix<float>, const float*);
template Index cholesky(Matrix<double>, const double*);

}  // namespace kernelcore
