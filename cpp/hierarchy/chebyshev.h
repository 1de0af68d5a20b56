// Chebyshev polynomials on a cell, whose coordinates run from -1 to 1 along each axis.
#pragma once

#include "hierarchy/boxes.h"

namespace kernelcore::hierarchy {

// The size along each axis of a tensor, whose last axis is contiguous.
struct Shape {
  Index axes = 0;
  std::array<Index, kMostAxes> sizes = {};

  // The product of the sizes from one axis up to another.
  Index product(Index first, Index end) const {
    Index result = 1;
    for (Index axis = first; axis < end; ++axis) result *= sizes[axis];
    return result;
  }
  Index size() const { return product(0, axes); }
};

// A square matrix that acts along one axis of a tensor.
class AxisMap {
 public:
  AxisMap(Index size, const std::function<double(Index, Index)>& entry);

  // out += the matrix, or its transpose, along that axis of `in`. On a shorter axis it is the
  // matrix's leading block.
  void add(const Shape& shape, Index axis, const double* in, double* out,
           bool transposed = false) const;

  Matrix<const double> matrix(bool transposed) const {
    return {transposed ? transposed_.data() : entries_.data(), size_, size_, size_};
  }

 private:
  Index size_;
  std::vector<double> entries_, transposed_;
};

// One of `count` >= 2 extrema of a Chebyshev polynomial, rising from -1 to 1.
double chebyshev_node(Index i, Index count);
// From the values at so many nodes to the coefficients of the polynomial through them.
AxisMap interpolation(Index count);
// Row j has the coefficients of the polynomial T_j on the lower or the upper half of its interval.
AxisMap restriction(Index count, bool upper);
// From the coefficients of a polynomial to those of its derivative.
AxisMap differentiation(Index count);

using Degrees = std::array<std::uint8_t, kMostAxes>;

// The products of one polynomial for each axis, in order of a norm of their degrees. A smooth
// function needs the first few, which are about a third of those in its tensor in three dimensions.
// Any such first few hold all lower degrees too, so moving them to a half cell is exact.
class Basis {
 public:
  // The polynomials along an axis have degrees below `order`.
  Basis(Index axes, Index order);

  Index axes() const { return axes_; }
  Index order() const { return order_; }
  std::span<const Degrees> degrees() const { return degrees_; }

  // Where the first `count` lie in a tensor of this shape, or -1 for those beyond it.
  std::vector<Index> places(const Shape& shape, Index count) const;
  // What each is multiplied by when the axes with these bits are reversed.
  const double* signs(int reversed) const { return &signs_[reversed * degrees_.size()]; }

 private:
  Index axes_, order_;
  std::vector<Degrees> degrees_;
  std::vector<double> signs_;
};

}  // namespace kernelcore::hierarchy
