// The nodes from which a kernel matrix is built. They refer to the arrays they are given.
#pragma once

#include <string>
#include <vector>

#include "kernels/node.h"

namespace kernelcore {

template <class T>
struct Formula {
  std::string profile;
  std::vector<T> weights;  // One for all features, or one for each.
  std::vector<double> parameters, settings;
  // If not negative, the node gives a derivative, in double only: 0 in the metric, 1 in its
  // logarithm, and 2 + i in the logarithm of parameter i.
  int variable = -1;
};

// Compressed sparse rows. Within a row the features rise.
template <class T>
struct SparseRows {
  const Index *starts, *features = nullptr;
  const T* values = nullptr;
  Index rows = 0;
};

// Points are Matrix<const T> or SparseRows<T>.
template <class T, class Points>
NodePtr<T> make_formula(const Formula<T>& formula, Points x, Points y);

}  // namespace kernelcore
