// A symmetric matrix as R^T B R, where R is orthogonal and B is a narrow band.
//
// Adding a multiple of the identity changes only B, whose factor takes linear time. So one
// reduction serves any number of penalties, as an eigendecomposition would. It takes 4 n^3 / 3
// multiply-adds, and unlike a reduction to three diagonals it has nearly all of them in matrix
// products.
#pragma once

#include "runtime/matrix.h"
#include "tile/sizes.h"

namespace kernelcore {

// A band has this many diagonals below the main one.
inline constexpr Index kReach = 32;
// It is stored as rows of this length, which end on the diagonal and begin with zeros.
inline constexpr Index kBandRow = kReach + kPanelRows;

// Stored rows as a square matrix, of which only the entries in those rows may be used.
template <class T>
Matrix<T> as_square(Matrix<T> band) {
  return {band.data + kBandRow - 1, band.rows, band.rows, band.stride - 1};
}

// Reads the lower triangle of `a`, whose entries are at most about 1, and overwrites all of it.
void reduce_to_band(Matrix<double> a, Matrix<double> band, Matrix<double> rotation);

// The Cholesky factor of B + shift I. Returns whether it exists.
bool factor_band(Matrix<const double> band, double shift, Matrix<double> factor);

// Replaces each row b of `rows` by the x with L L^T x = b.
void solve_band(Matrix<const double> factor, Matrix<double> rows);

// The squared length of each column of L^-1 R. If `columns` has data, its rows become those
// columns.
void whiten(Matrix<const double> factor, Matrix<const double> rotation, double* squares,
            Matrix<double> columns);

}  // namespace kernelcore
