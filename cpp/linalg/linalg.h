// Dense linear algebra on the micro-kernel. Right-hand sides are rows, like points everywhere else.
#pragma once

#include <functional>
#include <vector>

#include "runtime/matrix.h"

namespace kernelcore {

// The depth of one pass over a matrix: 6 rows of it fit L1, and a block's panels fit L2.
inline constexpr Index kDepth = 384;

enum class Part { all, lower };

// c += alpha a b^T. With Part::lower, the entries above c's diagonal are not touched.
template <class T>
void multiply_add(T alpha, Operand<T> a, Operand<T> b, Matrix<T> c, Part part = Part::all);

// out += vectors a, for a few vectors and a symmetric a, of which little but the lower triangle is
// read.
template <class Stored, class T>
void multiply_lower(Matrix<const Stored> a, Matrix<const T> vectors, Matrix<T> out);

// Replaces the first of `rows` by orthonormal ones that add their span to an orthonormal basis,
// less rounding error, and returns their count. Each given row's coordinates in the basis are
// written. It is quickest if the rows lie mostly along the `newest` ones of the basis. There is a
// row.
Index extend_basis(Matrix<const double> basis, Index newest, Matrix<double> rows,
                   Matrix<double> coordinates);

// The lower triangle of c -= a a^T, where `packed` holds the panels of a. One task updates the
// first `head` rows and then calls `then`, while the other threads carry on with the rest.
template <class T>
void rank_update(Matrix<const T> a, T* packed, Matrix<T> c, Index head,
                 const std::function<void()>& then);

// Replaces each row b of `rows` by the x with l x = b, for a small lower-triangular l. If `packed`
// is given, it receives the panels of the result.
template <class T>
void solve_block(Matrix<const T> l, Matrix<T> rows, T* packed = nullptr);

// Replaces each row b of `rows` by the x with l x = b, or with l^T x = b.
template <class T>
void solve_triangular(Matrix<const T> l, bool transposed, Matrix<T> rows);

// Replaces each row b of `rows` by the x with l l^T x = b.
template <class T>
void solve_cholesky(Matrix<const T> l, Matrix<T> rows);

// Forward substitution on the columns of b, for an l with at least as many rows as columns. The
// first l.cols rows of b become the solution, and the others what remains of their equations.
template <class T>
void eliminate(Matrix<const T> l, Matrix<T> b);

// A Cholesky factorisation of a small matrix that skips each pivot at or below its floor, until it
// has `most`. Returns the pivots taken; their rows and columns of a's lower triangle are the
// factor.
template <class T>
std::vector<Index> choose_pivots(Matrix<T> a, const T* floors, Index most);

// Replaces the lower triangle of a by its Cholesky factor. Returns -1, or the index of the first
// pivot that is not a finite number above its entry of `floors`.
template <class T>
Index cholesky(Matrix<T> a, const T* floors);

// Replaces a Cholesky factor l by the lower triangle of the inverse of l l^T, in n^3 / 3
// multiply-adds. The upper triangle is its working space.
void invert(Matrix<double> a);

}  // namespace kernelcore
