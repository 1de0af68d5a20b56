// Rows of a kernel matrix in memory. New ones replace those that were used longest ago.
#pragma once

#include <numeric>
#include <span>

#include "kernels/consumers.h"

namespace kernelcore::qp {

class RowCache {
 public:
  RowCache(const KernelMatrix<double>& matrix, double bytes)
      : matrix_(matrix),
        capacity_(Index(std::min<double>(matrix.rows, bytes / sizeof(double) / matrix.rows))) {}

  Index capacity() const { return capacity_; }
  bool holds(Index row) const { return !slots_.empty() && slot_of_[row] >= 0; }

  // Gives its memory back.
  void clear() { memory_ = {}, slots_.clear(); }

  // At most capacity() rows, which may repeat. The missing ones are computed together.
  std::vector<const double*> fetch(std::span<const Index> rows) {
    const Index n = matrix_.rows;
    if (slots_.empty()) {
      memory_ = Buffer<double>(capacity_ * n);
      slot_of_.assign(n, -1);
      slots_.resize(capacity_);
    }
    ++clock_;
    for (const Index row : rows) {
      if (holds(row)) slots_[slot_of_[row]].last_use = clock_;
    }
    std::vector<Index> oldest(capacity_), missing;
    std::iota(oldest.begin(), oldest.end(), 0);
    std::ranges::partial_sort(oldest, oldest.begin() + rows.size(), {},
                              [&](Index slot) { return std::pair(slots_[slot].last_use, slot); });
    std::vector<const double*> found;
    std::vector<double*> places;
    for (const Index row : rows) {
      if (!holds(row)) {
        const Index slot = oldest[missing.size()];
        if (slots_[slot].row >= 0) slot_of_[slots_[slot].row] = -1;
        slots_[slot_of_[row] = slot] = {row, clock_};
        missing.push_back(row);
        places.push_back(&memory_[slot * n]);
      }
      found.push_back(&memory_[slot_of_[row] * n]);
    }
    scatter(matrix_, {0, std::ssize(missing), missing.data()}, places.data());
    return found;
  }

 private:
  struct Slot {
    Index row = -1, last_use = 0;
  };

  const KernelMatrix<double> matrix_;
  const Index capacity_;
  Buffer<double> memory_;
  std::vector<Slot> slots_;
  std::vector<Index> slot_of_;
  Index clock_ = 0;
};

}  // namespace kernelcore::qp
