// The polynomials at a few points of a box, with a column for each point. Their tensor is a matrix
// product: of those along the last axis, and of the products of those along the leading axes.
#pragma once

#include "hierarchy/chebyshev.h"
#include "simd/vec.h"

namespace kernelcore::hierarchy {

class Polynomials {
  using V = Vec<double>;

 public:
  static constexpr Index kPointsAtOnce = 64;

  explicit Polynomials(const Shape& shape)
      : shape_(shape),
        last_axis_(shape.axes - 1),
        along_(std::ranges::max(shape.sizes), kPointsAtOnce),
        leading_(shape.product(0, last_axis_), kPointsAtOnce) {}

  // The leading ones are multiplied by the points' factors, if there are any.
  void evaluate(Matrix<const double> points, const Place& corner, const Place& widths,
                const double* factors) {
    count_ = round_up(points.rows, V::size);
    double* first = leading_.row(0);
    for (Index i = 0; i < count_; ++i) first[i] = i >= points.rows ? 0 : factors ? factors[i] : 1;
    for (Index axis = 0; axis < last_axis_; ++axis) {
      evaluate_along(points, axis, corner[axis], widths[axis]);
      // From the end, so that each row is read before its place is taken.
      const Index order = shape_.sizes[axis];
      for (Index row = shape_.product(0, axis + 1) - 1; row >= 0; --row) {
        const double *before = leading_.row(row / order), *next = along_.row(row % order);
        double* product = leading_.row(row);
        for (Index i = 0; i < count_; i += V::size) {
          (V::load(before + i) * V::load(next + i)).store(product + i);
        }
      }
    }
    evaluate_along(points, last_axis_, corner[last_axis_], widths[last_axis_]);
  }

  Matrix<const double> last() const {
    return along_.view().block(0, 0, shape_.sizes[last_axis_], count_);
  }
  Matrix<const double> leading() const {
    return leading_.view().block(0, 0, shape_.size(), count_);
  }

  // Writes a row for each of these places in the tensor. Returns their first `points` columns.
  Matrix<const double> tabulate(std::span<const Index> places, Index points,
                                Matrix<double> table) const {
    const auto order = std::uint32_t(shape_.sizes[last_axis_]);
    for (Index row = 0; row < std::ssize(places); ++row) {
      const auto place = std::uint32_t(places[row]);
      const double *first = leading_.row(place / order), *second = along_.row(place % order);
      for (Index i = 0; i < count_; i += V::size) {
        (V::load(first + i) * V::load(second + i)).store(table.row(row) + i);
      }
    }
    return table.view().block(0, 0, table.rows, points);
  }

 private:
  void evaluate_along(Matrix<const double> points, Index axis, double corner, double width) {
    const double scale = width > 0 ? 2 / width : 0;
    double places[kPointsAtOnce] = {};
    for (Index i = 0; i < points.rows; ++i) places[i] = (points(i, axis) - corner) * scale - 1;
    std::fill_n(along_.row(0), count_, 1);
    for (Index degree = 1; degree < shape_.sizes[axis]; ++degree) {
      double* row = along_.row(degree);
      for (Index i = 0; i < count_; i += V::size) {
        const V place = V::load(places + i);
        const V value = degree == 1 ? place
                                    : fma(place + place, V::load(row - kPointsAtOnce + i),
                                          -V::load(row - 2 * kPointsAtOnce + i));
        value.store(row + i);
      }
    }
  }

  const Shape shape_;
  const Index last_axis_;
  const Table along_, leading_;
  Index count_ = 0;
};

}  // namespace kernelcore::hierarchy
