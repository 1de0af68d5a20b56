// Parallel passes over a matrix or one of its triangles.
#pragma once

#include "linalg/linalg.h"

namespace kernelcore {

template <class T>
bool is_finite(Matrix<const T> a, Part part);

// The same for a few numbers, on the calling thread.
template <class T>
bool are_finite(const T* values, Index count);

template <class T>
void copy_all(Operand<T> from, Matrix<T> to);

// to(i, j) = (from(i, j) - offsets[i]) factors[j]. They may be one matrix.
void scale_columns(Matrix<const double> from, const double* offsets, const double* factors,
                   Matrix<double> to);

// to = scale from, rounded to float.
void copy_single(double scale, Matrix<const double> from, Matrix<float> to);

// to += from, in the lower triangle.
void add_lower(Matrix<const float> from, Matrix<double> to);

// Row j of `to` becomes the column of `from` that chosen[j] names.
template <class T>
void gather_columns(Matrix<const T> from, const Index* chosen, Matrix<T> to);

void row_squares(Matrix<const double> a, double* sums);

// The mean of each column, and the sum of all squared deviations from those. There is a row.
template <class T>
double column_moments(Matrix<const T> a, double* means);

// Takes the sum of the squares in each column from that column's entry of `totals`.
template <class T>
void subtract_squares(Matrix<const T> a, double* totals);

// Copies the lower triangle of `from` to that of `to`. They may be the transposes of one another.
template <class T>
void copy_lower(Operand<T> from, Matrix<T> to);

// The lower triangle of to(i, j) = alpha factors[i] factors[j] from(i, j). They may be one matrix.
void scale_lower(double alpha, const double* factors, Matrix<const double> from, Matrix<double> to);

template <class T>
void zero_upper(Matrix<T> a);

}  // namespace kernelcore
