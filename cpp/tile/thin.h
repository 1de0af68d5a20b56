// Products of a matrix with a few vectors, which are bound by reading the matrix: it is read once,
// where it lies. Vectors are the rows of `vectors` and of `out`.
#pragma once

#include "runtime/matrix.h"

namespace kernelcore {

// The doubles in one vector. Rows of a multiple of this length are the quickest.
Index vector_lanes();

double dot(const double* a, const double* b, Index count);

// out += alpha a
void add_multiple(double alpha, const double* a, Index count, double* out);

// out += alpha vectors a^T
template <class T>
void dot_rows(T alpha, Matrix<const T> a, Matrix<const T> vectors, Matrix<T> out);

// out += alpha vectors a
template <class T>
void combine_rows(T alpha, Matrix<const T> a, Matrix<const T> vectors, Matrix<T> out);

// values -= shares a
void subtract_rows(Matrix<const double> a, const double* shares, double* values);

}  // namespace kernelcore
