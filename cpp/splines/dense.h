// The direct solve of the system of splines/anchors.h, and its evaluation, each in one call.
//
// Close points and smooth kernels make the matrix singular up to rounding. So it is factored with
// its nuggets, and refinement then takes out as much of their effect as the digits allow.
#pragma once

#include "kernels/formula.h"
#include "splines/anchors.h"

namespace kernelcore::splines {

struct DenseOutcome {
  double misfit;     // The largest among the targets: its root mean square over the spread.
  bool is_singular;  // Whether some pivot is little more than its nugget.
};

// `coefficients` gets a row of a for each row of the targets, and `trend` one of c.
DenseOutcome solve_dense(const KernelMatrix<double>& kernel, const Anchors& anchors,
                         const double* shift, Matrix<const double> targets,
                         Matrix<double> coefficients, Matrix<double> trend);

// Each row of `out` gets the values of one spline at the points, from all pairs.
void evaluate_dense(const ProfileTerm& profile, Matrix<const double> centres,
                    Matrix<const double> coefficients, const Monomials& monomials,
                    Matrix<const double> trend, Matrix<const double> points, Matrix<double> out);

}  // namespace kernelcore::splines
