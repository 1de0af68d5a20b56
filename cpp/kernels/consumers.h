// What can be had from a kernel matrix.
#pragma once

#include <vector>

#include "kernels/matrix.h"

namespace kernelcore {

// out = K[rows]
template <class T>
void store(const KernelMatrix<T>& matrix, Rows rows, Matrix<T> out);

// Computes the lower triangle of a symmetric K. Without `mirror`, the upper one is left undefined.
template <class T>
void store_symmetric(const KernelMatrix<T>& matrix, Matrix<T> out, bool mirror);

// The lower triangle of scale K, rounded to float.
template <class T>
void store_single(const KernelMatrix<T>& matrix, T scale, Matrix<float> out);

template <class T>
void store_diagonal(const KernelMatrix<T>& matrix, T* out);

// out += vectors K^T: each row of `out` gains K times that row of `vectors`.
template <class T>
void multiply(const KernelMatrix<T>& matrix, Matrix<const T> vectors, Matrix<T> out);

// Two products from one pass over K. First `images` becomes (images + vectors K^T) times the weight
// of each row of K, and then out += images K.
void multiply_twice(const KernelMatrix<double>& matrix, Matrix<const double> vectors,
                    const double* weights, Matrix<double> images, Matrix<double> out);

// out += weights^T K[rows]
void combine(const KernelMatrix<double>& matrix, Rows rows, const double* weights, double* out);

// Writes each row of K[rows] to a place of its own.
void scatter(const KernelMatrix<double>& matrix, Rows rows, double* const* places);

// For each row v of `vectors`, the sum of v(i) K(i, j) v(j) over i != j. K is symmetric.
void pair_sums(const KernelMatrix<double>& matrix, Matrix<const double> vectors, double* out);

// For each row p of `orders`, the sum of (K(i, j) - offsets(i) - offsets(j)) L(p(i), p(j)) over
// i != j, where K is `fixed` and L is `permuted`. Both are symmetric.
void permuted_pair_sums(const KernelMatrix<double>& fixed, const double* offsets,
                        const KernelMatrix<double>& permuted, Matrix<const Index> orders,
                        double* out);

// The derivatives of the sum of W K over all entries, in the slots that K's nodes name. Both are
// symmetric, and only the lower triangle of W is read. It is zero beyond the given columns.
std::vector<double> gradient(const KernelMatrix<double>& matrix, Matrix<const double> weights,
                             Index slots);

// For each slot s that the nodes of a symmetric K name, row s of `out` becomes the derivative of
// K times the vector.
void multiply_derivatives(const KernelMatrix<double>& matrix, const double* vector,
                          Matrix<double> out);

// For each row i, the derivatives of the sum of W(i, j) K(i, j) over j in the features of point i.
// K's nodes add them to their own matrices. W's stride may be zero.
void differentiate_rows(const KernelMatrix<double>& matrix, Matrix<const double> weights);

}  // namespace kernelcore
