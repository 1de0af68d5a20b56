// A coupling: a term between two cells of a level, as a polynomial of low rank.
//
// With s and t the places in the two cells, the term is k(offset + (s - t) width / 2). Reversing t
// makes that symmetric in s and t, and so a short sum of weight q(s) q(-t). The q are interpolated
// at Chebyshev nodes, and kept as their first coefficients in a Basis. Reversing an axis only
// changes signs, so one coupling serves all offsets of the same sizes, in both directions.
//
// Nothing here knows the kernel. Whether a pair of cells has a coupling, and its degrees and rank,
// are all measured. So touching cells have one under a Gaussian, and cells that face each other
// along an axis have none under a Laplacian.
#pragma once

#include "hierarchy/chebyshev.h"
#include "hierarchy/cross.h"

namespace kernelcore::hierarchy {

using Coupling = LowRank;

// The cost of applying a coupling to one vector, in one direction.
inline double coupling_cost(double rank, double length) {
  return kCouplingWork + (2 * rank + kCoefficientWork) * length;
}

class Coupler {
 public:
  // Its couplings are within `tolerance` of the term, or at the level of their rounding errors.
  Coupler(const Term& term, const Basis& basis, double tolerance, double entry_cost);

  struct Limits {
    double to_make, to_apply;  // What a coupling may cost.
    double largest_entry;      // Among those that it would replace.
  };
  struct Attempt {
    std::optional<Coupling> coupling;
    double cost = 0;  // Of the attempt.
  };

  // No entry of the offset is negative.
  Attempt couple(const Place& widths, const Place& offset, const Limits& limits) const;
  // The cost of an attempt that fails at once.
  double least_cost() const;

 private:
  struct Cells;

  std::optional<Index> order_along(const Cells& cells, Index axis) const;
  CrossApproximation start_cross(const Cells& cells, const Shape& grid) const;
  Coupling to_coefficients(const LowRank& at_nodes, const Shape& grid, double tolerance) const;
  double measured_error(const Cells& cells, const Coupling& coupling) const;

  const Term& term_;
  const Basis& basis_;
  const double tolerance_, entry_cost_;
  const Index probe_nodes_;
  const AxisMap probe_interpolation_;
  // Points at which a finished coupling is tested, and each polynomial of the basis there.
  const Table test_points_, test_polynomials_;
};

}  // namespace kernelcore::hierarchy
