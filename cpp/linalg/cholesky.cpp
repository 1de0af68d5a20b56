// Blocked, right-looking Cholesky factorisation in place: n^3 / 3 operations, nearly all of them in
// the micro-kernel. The next diagonal block is factored during the update of the rest, so the one
// serial step is hidden.
#include <cmath>

#include "linalg/linalg.h"
#include "tile/pack.h"

namespace kernelcore {
namespace {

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

}  // namespace

template <class T>
Index cholesky(Matrix<T> a, const T* floors) {
  const Index n = a.rows;
  if (n <= kUnblocked) return factor_unblocked(a, floors);
  const Index side = n > 8 * kDepth   ? kDepth
                     : n > 4 * kBlock ? kBlock
                     : n > kBlock     ? 96
                                      : kUnblocked;
  const Buffer<T> packed(Panels<T>::size(n - side, side));
  Index failed = -1;
  const auto factor_diagonal = [&](Index first) {
    const Index pivot = cholesky(a.block(first, first, side, side), floors + first);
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

template <class T>
std::vector<Index> choose_pivots(Matrix<T> a, const T* floors, Index most) {
  std::vector<Index> taken;
  std::vector<T> column(a.rows);
  for (Index j = 0; j < a.rows && std::ssize(taken) < most; ++j) {
    if (!(a(j, j) > floors[j])) continue;
    taken.push_back(j);
    a(j, j) = std::sqrt(a(j, j));
    for (Index i = j + 1; i < a.rows; ++i) {
      const T factor = column[i] = a(i, j) /= a(j, j);
      for (Index k = j + 1; k <= i; ++k) a(i, k) -= factor * column[k];
    }
  }
  return taken;
}

template std::vector<Index> choose_pivots(Matrix<float>, const float*, Index);
template std::vector<Index> choose_pivots(Matrix<double>, const double*, Index);
template Index cholesky(Matrix<float>, const float*);
template Index cholesky(Matrix<double>, const double*);

}  // namespace kernelcore
