// The kernels that a hierarchy takes: products of profiles of distances, in coordinates of their
// own.
//
// Such a term depends on the size of two points' difference along each axis and on nothing else.
// Most are 1 where the points coincide, and do not rise as any of those sizes grows. The others are
// those of splines, which grow without bound. That is all that the hierarchy knows of a term.
// Everything else it finds out by evaluating it on the tile engine.
#pragma once

#include "kernels/consumers.h"
#include "kernels/formula.h"
#include "runtime/table.h"

namespace kernelcore::hierarchy {

inline constexpr Index kMostAxes = 3;  // Of a grid.

struct Term {
  // Each has a scale for every feature, which is zero for those that it ignores.
  std::vector<ProfileTerm> factors;
  // For each axis, the reciprocal of the distance along it over which the term falls.
  std::vector<double> scales;
  // The first axes count the turns of a period, from 0 to 1. Each gives two features, its place on
  // a circle, and any other axis is a feature as it is.
  Index cyclic = 0;
  bool grows = false;  // Then no axis is cyclic.

  Index axes() const { return std::ssize(scales); }
  Index features() const { return axes() + cyclic; }

  void embed(const double* coordinates, double* to) const;

  // The features of these coordinates.
  Table embedded(Table coordinates) const;

  // Between two sets of features, to which it refers. The derivatives in `x` go to `slopes`.
  KernelMatrix<double> between(Matrix<const double> x, Matrix<const double> y,
                               Matrix<double> slopes = {}) const;

  // Its value at each of these differences of coordinates.
  std::vector<double> at(Table differences) const;

  // For a term that grows: about the largest of its entries up to each of these differences, which
  // sets their rounding errors. It is not zero where the term changes its sign.
  std::vector<double> size_within(Matrix<const double> differences) const;
};

}  // namespace kernelcore::hierarchy
