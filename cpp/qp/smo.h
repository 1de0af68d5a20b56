// Sequential minimal optimisation on a working set whose block of the kernel is at hand.
//
// Each step moves the pair with the best second-order gain (Fan, Chen and Lin, 2005), and costs two
// vector passes over the set.
#pragma once

#include <span>

#include "qp/qp.h"

namespace kernelcore::qp {

// Until the gap is at most `tolerance`, or for `most` steps. Returns the steps that moved anything.
// The block's rows may be read to a whole number of vectors.
Index step_by_pairs(std::span<Variable> set, Matrix<const double> block, double tolerance,
                    Index most);

}  // namespace kernelcore::qp
