// The quadratic programme behind every SVM:
//
//   minimise  b^T K b / 2 + linear^T b,  for  lower <= b <= upper,  keeping each group's sum of b.
//
// Here b is LIBSVM's y alpha, so labels appear only in the bounds. Each variable belongs to a row
// of the kernel matrix, and a row may have several. The nu formulations have two groups, the rest
// one.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "kernels/matrix.h"

namespace kernelcore::qp {

struct Variable {
  Index row, group;
  double lower, upper, value, gradient;

  bool can_rise() const { return value < upper; }
  bool can_fall() const { return value > lower; }
  bool is_free() const { return can_rise() && can_fall(); }

  // Stops at a bound. A rounding error must not leave it just short of one, where it counts as
  // free.
  void move_by(double change) {
    const double reach = change * (1 + 1e-13);
    value = reach >= upper - value && change > 0   ? upper
            : reach <= lower - value && change < 0 ? lower
                                                   : value + change;
  }
};
using Variables = std::vector<Variable>;

inline constexpr Index kGroups = 2;

// What the tolerance is a share of, where that is less than 1.
enum class Unit {
  one,
  // In a nu formulation the gradients have no natural size, and the margin is part of the solution.
  // It is the level of the only group, or half the difference between the levels of the two.
  margin,
};

struct Programme {
  Variables variables;  // At a feasible start, with their linear terms in place of gradients.
  Unit unit = Unit::one;
};

struct Options {
  double tolerance;
  double cache_bytes;  // For rows of the matrix. Zero if they are quicker to compute again.
  // What the interior-point method may take. Finding out costs more than a small problem does.
  std::function<double()> spare_bytes;
  Index most_steps;
  bool shrinking;
  std::function<void(double gap)> report;  // It may be empty.
};

// From the best to the worst.
enum class Ending { converged, no_margin, out_of_steps, stalled };

struct Outcome {
  Ending ending;
  Index steps;
  double gap;
  Variables variables;
  std::array<double, kGroups> levels;  // The gradient of each group's free variables.
};

// It has converged when no pair in a group has gradients further apart than the tolerance while one
// can rise and the other fall. The matrix is symmetric.
Outcome solve(const KernelMatrix<double>& matrix, Programme programme, const Options& options);

}  // namespace kernelcore::qp
