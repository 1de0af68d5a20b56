// What the misfit of a spline is measured against.
#pragma once

#include "runtime/matrix.h"

namespace kernelcore::splines {

// The standard deviation of each row. It is raised to a share of the row's size, so that the
// rounding of the values themselves never counts as a misfit.
void measure_spreads(Matrix<const double> rows, double* spreads);

}  // namespace kernelcore::splines
