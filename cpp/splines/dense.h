// The direct solve of the system of splines/anchors.h, in one call.
//
// Close points and smooth kernels make the matrix singular up to rounding. So it is factored with
// its nuggets, and refinement then takes out as much of their effect as the digits allow.
#pragma once

#include "splines/anchors.h"

namespace kernelcore::splines {

// What a misfit is measured against: the standard deviation of the values. It is raised to a share
// of their size, so that their own rounding never counts as a misfit.
double spread_of(const double* values, Index count);

struct DenseOutcome {
  double misfit;     // The largest among the targets: its root mean square over the spread.
  bool is_singular;  // Whether some pivot is little more than its nugget.
};

// `coefficients` gets a row of a for each row of the targets, and `trend` one of c.
DenseOutcome solve_dense(const KernelMatrix<double>& kernel, const Anchors& anchors,
                         const double* shift, Matrix<const double> targets,
                         Matrix<double> coefficients, Matrix<double> trend);

}  // namespace kernelcore::splines
