// The kernels that a hierarchy takes: products of profiles of distances, in coordinates of their
// own.
//
// Such a term is 1 where two points coincide. It depends on the size of their difference along each
// axis and on nothing else, and it does not rise as any of those grows. That is all that the
// hierarchy knows of it. Everything else it finds out by evaluating it on the tile engine.
#pragma once

#include "kernels/consumers.h"
#include "kernels/formula.h"

namespace kernelcore::hierarchy {

inline constexpr Index kMostAxes = 3;  // Of a grid.

// Coordinates or features, with a row for each point.
class Table {
 public:
  Table() = default;
  Table(Index rows, Index cols) : values_(rows * cols), matrix_{values_.data(), rows, cols, cols} {}

  Matrix<double> matrix() const { return matrix_; }
  Matrix<const double> view() const { return matrix_.view(); }
  double* row(Index i) const { return matrix_.row(i); }

  // Sets it to zero, in parallel. A task takes about a huge page, which it alone then faults in.
  void clear() const {
    constexpr Index kStep = 1 << 18;
    const Index size = matrix_.rows * matrix_.cols;
    for_ranges(size, even_step(size, kBlock, kStep), kCopyWork * size,
               [&](Index first, Index count) { std::fill_n(&values_[first], count, 0.); });
  }

 private:
  Buffer<double> values_;
  Matrix<double> matrix_;
};

struct Term {
  // Each has a scale for every feature, which is zero for those that it ignores.
  std::vector<ProfileTerm> factors;
  // For each axis, the reciprocal of the distance along it over which the term falls.
  std::vector<double> scales;
  // The first axes count the turns of a period, from 0 to 1. Each gives two features, its place on
  // a circle, and any other axis is a feature as it is.
  Index cyclic = 0;

  Index axes() const { return std::ssize(scales); }
  Index features() const { return axes() + cyclic; }

  void embed(const double* coordinates, double* to) const;

  // The features of these coordinates.
  Table embedded(Table coordinates) const;

  // Between two sets of features, to which it refers.
  KernelMatrix<double> between(Matrix<const double> x, Matrix<const double> y) const;

  // Its value at each of these differences of coordinates.
  std::vector<double> at(Table differences) const;
};

}  // namespace kernelcore::hierarchy
