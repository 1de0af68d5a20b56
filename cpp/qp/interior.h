// The interior-point method, for ill-conditioned problems with more free variables than a working
// set holds. Sets then undo each other's work, where this takes some twenty factorisations of the
// whole block, whatever its condition.
#pragma once

#include "qp/qp.h"

namespace kernelcore::qp {

// What a run on so many rows usually costs, and the memory that it takes with its block.
constexpr double interior_work(double rows) { return 20 * rows * rows * rows / 6; }
constexpr double interior_bytes(double rows) { return 2 * sizeof(double) * rows * rows; }

// Minimises until the gap is at most `tolerance`. Each variable's row is one of `block`, each row
// has a variable, and each variable has room to move. The objective never rises. Returns whether
// it fell, which it may not under an indefinite kernel.
bool minimise_from_interior(Variables& variables, Matrix<const double> block, double tolerance);

}  // namespace kernelcore::qp
