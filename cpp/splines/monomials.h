// The polynomial part of a spline: monomials in coordinates that run from -1 to 1 over its points.
#pragma once

#include <limits>

#include "runtime/matrix.h"

namespace kernelcore::splines {

inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

// A row for each monomial, in order of their degrees, with its exponent along each axis.
using Powers = Matrix<const Index>;

// Writes the middle of the points' bounding box to the first row of `frame`, and its half widths to
// the second. Returns the length of its diagonal.
double measure_frame(Matrix<const double> points, Matrix<double> frame);

struct Monomials {
  Powers powers;
  Matrix<const double> frame;

  Index count() const { return powers.rows; }

  // `out` gets a row for each monomial, and a column for each point.
  void evaluate(Matrix<const double> points, Matrix<double> out) const;
  // Each row of `out` gains the values of the polynomial with that row of coefficients.
  void add_polynomials(Matrix<const double> points, Matrix<const double> coefficients,
                       Matrix<double> out) const;
  // How far the rounding of the points' coordinates may have moved a monomial's values.
  double rounding(Index term) const;

 private:
  void evaluate_few(Matrix<const double> points, Matrix<double> out) const;
};

}  // namespace kernelcore::splines
