// Anchors make a positive definite system of one that is only conditionally definite.
//
// The system is A a + P c = y with P^T a = 0, where A = K + diag(shift) is definite on such a. The
// anchors are a few points whose values determine the polynomial, and L holds its Lagrange basis on
// them. Any vector b then gives an a that meets the condition, if the anchors make up for its
// moments: a = Z b = b - E L^T b, where E picks the anchors. That leaves Z^T A Z b = Z^T y, with
//
//   Z^T A Z = A - L W^T - W L^T,   W = A E - L (E^T A E) / 2.
//
// Off the anchors this is the matrix of a positive definite kernel, plus the shift. Its residual is
// the misfit of the spline whose polynomial passes through the anchors. Their own rows are zero.
//
// Vectors are rows here, so L and W have a row for each anchor.
#pragma once

#include <span>
#include <vector>

#include "kernels/matrix.h"
#include "splines/monomials.h"

namespace kernelcore::splines {

// A monomial counts as dependent on the earlier ones if no more than this many times its rounding
// is left of it.
inline constexpr double kRoundingsOfPivot = 8;
// An anchor's shift reaches every entry. So a point's claim to be one falls with the root of its
// shift, down to this share.
inline constexpr double kLeastClaim = 1e-4;
// Added to the diagonal at an anchor, this keeps its entry of b at zero.
inline constexpr double kPinned = 1e200;
// The rounding errors of a row of Z^T A Z are taken to be at least those of this share of the peak.
inline constexpr double kLeastRowSize = 1e-6;

// What lifts a matrix of so many rows above its rounding errors, as a share of their size.
inline double nugget_share(Index rows) { return kEpsilon * (4 + std::sqrt(double(rows))); }

class Anchors {
 public:
  // K is the symmetric matrix of the points, and `peak` is about its largest entry. A monomial that
  // depends on the earlier ones gets no anchor.
  Anchors(const KernelMatrix<double>& kernel, Matrix<const double> points,
          const Monomials& monomials, const double* shift, double peak);

  Index size() const { return size_; }
  Index count() const { return std::ssize(rows_); }
  std::span<const Index> rows() const { return rows_; }
  // The monomial that each anchor was chosen for, and how much of it the earlier ones had left.
  std::span<const Index> terms() const { return terms_; }
  std::span<const double> pivots() const { return pivots_; }

  Matrix<const double> lagrange() const { return basis().view().block(0, 0, count(), size_); }
  // The same polynomials, as coefficients of the monomials.
  Matrix<const double> in_monomials() const {
    return basis().view().block(0, size_, count(), width_);
  }
  Matrix<const double> halves() const { return {halves_.data(), count(), size_, size_}; }  // W
  // For each row, what has to be added to the diagonal to outweigh rounding errors.
  std::span<const double> nuggets() const { return nuggets_; }

  // Replace each row v by Z v, and by Z^T v. The second writes what v had at the anchors.
  void expand(Matrix<double> vectors) const;
  void reduce(Matrix<double> vectors, Matrix<double> at_anchors) const;

 private:
  Matrix<double> basis() const { return {basis_.data(), count(), size_ + width_, size_ + width_}; }
  void choose(const Monomials& monomials, const double* shift, double peak);
  void couple(const KernelMatrix<double>& kernel, const double* shift, double peak);

  const Index size_, width_;  // The numbers of points and of monomials.
  // A row for each polynomial: its values at the points, and then its coefficients.
  const Buffer<double> basis_, halves_;
  std::vector<Index> rows_, terms_;
  std::vector<double> pivots_, nuggets_;
};

}  // namespace kernelcore::splines
