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

// The symmetric kernel matrix of the given rows, which may repeat.
using Submatrix =
    std::function<std::shared_ptr<const KernelMatrix<double>>(const std::vector<Index>&)>;

struct Options {
  double tolerance, cache_bytes;
  Index most_steps;
  bool shrinking;
  std::function<void(double gap)> report;
};

enum class Ending { converged, out_of_steps, stalled };

struct Outcome {
  Ending ending;
  Index steps;
  double gap;
};

// Starts from feasible values, with the linear term in `gradient`. It has converged when no pair in
// a group has gradients further apart than the tolerance while one can rise and the other fall.
Outcome solve(Variables& variables, Index rows, const Submatrix& submatrix, const Options& options);

}  // namespace kernelcore::qp
