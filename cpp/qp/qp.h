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

#include "kernels/node.h"

namespace kernelcore::qp {

struct Variable {
  Index row, group;
  double lower, upper, value, gradient;

  bool can_rise() const { return value < upper; }
  bool can_fall() const { return value > lower; }
};
using Variables = std::vector<Variable>;

// One entry of each array for each variable. `start` is feasible, and groups are 0 or 1.
struct Programme {
  std::span<const Index> rows, groups;
  std::span<const double> lower, upper, start, linear;
};

struct Options {
  double tolerance;
  double cache_bytes;  // For rows of the matrix. Zero if they are quicker to compute again.
  Index most_steps;
  bool shrinking;
  std::function<void(double gap)> report;
};

enum class Ending { converged, out_of_steps, stalled };

struct Outcome {
  Ending ending;
  Index steps;
  double gap;
  std::vector<double> values, gradients;
};

// It has converged when no pair in a group has gradients further apart than the tolerance while one
// can rise and the other fall. The matrix is symmetric.
Outcome solve(const KernelMatrix<double>& matrix, const Programme& programme,
              const Options& options);

}  // namespace kernelcore::qp
