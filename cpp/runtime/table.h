// A matrix of doubles that owns its memory, which starts uninitialised.
#pragma once

#include "runtime/team.h"

namespace kernelcore {

class Table {
 public:
  Table() = default;
  Table(Index rows, Index cols) : values_(rows * cols), matrix_{values_.data(), rows, cols, cols} {}

  Matrix<double> matrix() const { return matrix_; }
  Matrix<const double> view() const { return matrix_.view(); }
  double* row(Index i) const { return matrix_.row(i); }

  // Sets it to zero, in parallel. A task takes about a huge page, which it alone then faults in.
  void clear() const {
    constexpr Index kUnit = 256, kStep = 1 << 18;
    const Index size = matrix_.rows * matrix_.cols;
    for_ranges(size, even_step(size, kUnit, kStep), kCopyWork * size,
               [&](Index first, Index count) { std::fill_n(&values_[first], count, 0.); });
  }

 private:
  Buffer<double> values_;
  Matrix<double> matrix_;
};

}  // namespace kernelcore
