// Cholesky factors of small blocks, with one block in each lane, as kernels/blocks.h lays them out.
//
// No lane ever meets another, so every step is one whole vector operation, however small the
// blocks are.
#pragma once

#include <limits>

#include "kernels/blocks.h"

namespace kernelcore {

class LaneCholesky {
  using V = Vec<double>;
  // A register tile of kRows x kCols sums.
  static constexpr int kRows = 4, kCols = kRegisters / 8;

 public:
  // Factors the triangle in place. The diagonal gets the reciprocals of the factor's.
  //
  // A pivot that rounding cannot tell from zero gets a reciprocal of 0, which leaves that row out.
  LaneCholesky(double* triangle, Index size)
      : data_(triangle), size_(size), floor_(kEpsilon * (4 + std::sqrt(double(size)))) {
    // The odd rows come first, where they are short.
    const Index odd = size % kRows;
    for (Index i = 0; i < odd; ++i) factor_rows<1>(i, i);
    for (Index i = odd; i < size; i += kRows) factor_rows<kRows>(i, odd);
  }

  bool definite() const { return !any_not_positive(least_margin_); }
  // The last pivot: the variance of the last row, given the others.
  V last_variance() const { return last_pivot_; }
  V last_reciprocal() const { return at(size_ - 1, size_ - 1); }

  // The coefficients of the regression of the last row on the others.
  void regress(V* coefficients) const {
    for (Index j = 0; j < size_ - 1; ++j) coefficients[j] = at(size_ - 1, j);
    solve_upper(coefficients, size_ - 1);
  }

  // Applies the inverse of the blocks without their last row and column.
  void solve(V* x) const { solve_leading(x, size_ - 1); }

  // The same for their first `count` rows and columns.
  void solve_leading(V* x, Index count) const {
    for (Index i = 0; i < count; ++i) {
      V even = 0, odd = 0;
      Index j = 0;
      for (; j + 1 < i; j += 2) {
        even = fma(at(i, j), x[j], even), odd = fma(at(i, j + 1), x[j + 1], odd);
      }
      if (j < i) even = fma(at(i, j), x[j], even);
      x[i] = (x[i] - (even + odd)) * at(i, i);
    }
    solve_upper(x, count);
  }

 private:
  static constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

  double* row(Index i) const { return data_ + triangle_size(i) * kLanes; }
  V at(Index i, Index j) const { return V::load(row(i) + j * kLanes); }
  void set(Index i, Index j, V value) const { value.store(row(i) + j * kLanes); }

  void solve_upper(V* x, Index count) const {
    for (Index i = count - 1; i >= 0; --i) {
      const double* entries = row(i);
      const V solved = x[i] * at(i, i), minus = -solved;
      x[i] = solved;
      for (Index j = 0; j < i; ++j) x[j] = fma(V::load(entries + j * kLanes), minus, x[j]);
    }
  }

  // The first `odd` columns are taken one by one.
  template <int Rows>
  void factor_rows(Index i, Index odd) {
    for (Index j = 0; j < odd; ++j) below_diagonal<Rows, 1>(i, j);
    for (Index j = odd; j < i; j += kCols) below_diagonal<Rows, kCols>(i, j);
    on_diagonal<Rows>(i);
  }

  // The inner products of the rows from i on with the rows from j on, over the first j columns.
  template <int Rows, int Cols, bool Lower>
  KERNELCORE_INLINE void inner_products(Index i, Index j, V (&sums)[Rows][Cols]) const {
    const double *left[Rows], *right[Cols];
    for (int r = 0; r < Rows; ++r) left[r] = row(i + r), std::fill_n(sums[r], Cols, 0);
    for (int c = 0; c < Cols; ++c) right[c] = row(j + c);
    for (Index k = 0; k < j * kLanes; k += kLanes) {
      KERNELCORE_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const V x = V::load(left[r] + k);
        KERNELCORE_UNROLL
        for (int c = 0; c < Cols; ++c) {
          if (!Lower || c <= r) sums[r][c] = fma(x, V::load(right[c] + k), sums[r][c]);
        }
      }
    }
  }

  template <int Rows, int Cols>
  KERNELCORE_INLINE void below_diagonal(Index i, Index j) const {
    V sums[Rows][Cols];
    inner_products<Rows, Cols, false>(i, j, sums);
    KERNELCORE_UNROLL
    for (int c = 0; c < Cols; ++c) {
      KERNELCORE_UNROLL
      for (int r = 0; r < Rows; ++r) {
        KERNELCORE_UNROLL
        for (int k = 0; k < c; ++k) sums[r][c] = fma(sums[r][k], at(j + c, j + k), sums[r][c]);
        sums[r][c] = (at(i + r, j + c) - sums[r][c]) * at(j + c, j + c);
        set(i + r, j + c, sums[r][c]);
      }
    }
  }

  template <int Rows>
  KERNELCORE_INLINE void on_diagonal(Index i) {
    V sums[Rows][Rows];
    inner_products<Rows, Rows, true>(i, i, sums);
    KERNELCORE_UNROLL
    for (int c = 0; c < Rows; ++c) {
      V reciprocal = 0;
      KERNELCORE_UNROLL
      for (int r = c; r < Rows; ++r) {
        KERNELCORE_UNROLL
        for (int k = 0; k < c; ++k) sums[r][c] = fma(sums[r][k], sums[c][k], sums[r][c]);
        const V entry = at(i + r, i + c), rest = entry - sums[r][c];
        if (r == c) reciprocal = pivot(rest, entry);
        sums[r][c] = r == c ? reciprocal : rest * reciprocal;
        set(i + r, i + c, sums[r][c]);
      }
    }
  }

  KERNELCORE_INLINE V pivot(V rest, V entry) {
    const V margin = if_less(floor_ * abs(entry), rest, 1, 0);
    last_pivot_ = rest, least_margin_ = min(least_margin_, margin);
    return if_less(0, margin, 1 / sqrt(rest), 0);
  }

  double* const data_;
  const Index size_;
  const double floor_;
  V last_pivot_ = 0, least_margin_ = 1;
};

}  // namespace kernelcore
