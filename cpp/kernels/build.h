// The nodes from which a kernel matrix is built. They refer to the arrays they are given.
#pragma once

#include <string>
#include <vector>

#include "kernels/node.h"

namespace kernelcore {

template <class T>
struct Formula {
  std::string profile;
  std::vector<T> weights;  // One for each feature.
  std::vector<double> parameters, settings;
};

template <class T>
NodePtr<T> make_formula(const Formula<T>& formula, Matrix<const T> x, Matrix<const T> y);

}  // namespace kernelcore
