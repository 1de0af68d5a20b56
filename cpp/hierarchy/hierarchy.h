// A term's matrix in a form whose products take time and memory that are linear in the points.
//
// Each entry is within a tolerance of its true value. Within one set of points the matrix is
// symmetric, to rounding error. Threads may share it.
// It works in double, whatever the type of the samples.
#pragma once

#include <memory>
#include <optional>

#include "hierarchy/term.h"

namespace kernelcore::hierarchy {

// Many vectors are multiplied in bundles of this size, as hierarchy/bundles.h explains.
inline constexpr Index kBundle = kLine<double>;

struct Goal {
  double tolerance;   // On the error of each entry.
  double entry_cost;  // Of computing one, in the unit of runtime/work.h.
  Index vectors;      // That a product is expected to have.
  // What the making of couplings may cost, beyond a share of what they are found to save. This
  // bounds the loss against all pairs where no coupling is found.
  double patience;
  double room;        // In bytes. A plan that needs more throws std::bad_alloc.
  bool keeps_memory;  // Whether a product leaves its working memory for the next.
};

class Hierarchy {
 public:
  virtual ~Hierarchy() = default;

  virtual Index rows() const = 0;
  virtual Index cols() const = 0;
  virtual Index axes() const = 0;

  // Of a product with so many vectors.
  virtual double cost(Index vectors) const = 0;
  virtual double bytes(Index vectors) const = 0;

  // out += scale vectors K^T. The vectors may be of any size.
  virtual void multiply(double scale, Operand<double> vectors, Matrix<double> out) const = 0;

  // Each row of `out` gains the derivatives of K times the vector, along one axis of the rows'
  // points. The matrix is between two sets, and no axis is cyclic.
  virtual void differentiate(const double* vector, Matrix<double> out) const = 0;
};

// Between two sets of coordinates, or within one.
std::unique_ptr<Hierarchy> make_hierarchy(const Term& term, Matrix<const double> x,
                                          std::optional<Matrix<const double>> y, const Goal& goal);

}  // namespace kernelcore::hierarchy
