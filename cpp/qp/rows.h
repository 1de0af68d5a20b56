// The kernel as the solver sees it: square blocks, and sums of rows.
//
// Most kernels are quicker to compute again than to read from memory. The caller knows which, and
// grants a cache only to the others.
#pragma once

#include <numeric>
#include <span>

#include "kernels/consumers.h"
#include "qp/qp.h"

namespace kernelcore::qp {

class KernelRows {
 public:
  // No call asks for more than `batch` cached rows.
  KernelRows(KernelMatrix<double> matrix, double cache_bytes, Index batch)
      : matrix_(std::move(matrix)), size_(matrix_.rows), batch_(batch) {
    const Index capacity = Index(std::min<double>(size_, cache_bytes / sizeof(double) / size_));
    if (size_ <= batch || capacity < batch) return;
    cache_ = Buffer<double>(capacity * size_);
    slot_of_.assign(size_, -1);
    slots_.resize(capacity);
  }

  bool cached() const { return !slots_.empty(); }

  // An uncached view of some of the rows.
  KernelRows subset(const std::vector<Index>& rows) const {
    return {matrix_.subset(rows), 0, batch_};
  }

  // out = K[rows, rows]
  void block(const std::vector<Index>& rows, Matrix<double> out) {
    if (!cached()) return store_symmetric(matrix_.subset(rows), out, true);
    const std::vector<const double*> found = fetch(rows);
    for_ranges(out.rows, kStrip, 4 * kCopyWork * out.rows * out.cols,
               [&](Index first, Index count) {
                 for (Index i = first; i < first + count; ++i) {
                   for (Index j = 0; j < out.cols; ++j) out(i, j) = found[i][rows[j]];
                 }
               });
  }

  // K weights, for weights that are mostly zero.
  std::vector<double> times(const std::vector<double>& weights) {
    std::vector<Index> rows;
    std::vector<double> factors, sums(size_);
    for (Index i = 0; i < size_; ++i) {
      if (weights[i] != 0) rows.push_back(i), factors.push_back(weights[i]);
    }
    if (rows.empty()) return sums;
    if (!cached())
      combine(matrix_, {0, std::ssize(rows), rows.data()}, factors.data(), sums.data());
    for (Index top = 0; cached() && top < std::ssize(rows); top += batch_) {
      const auto found =
          fetch(std::span(rows).subspan(top, std::min(batch_, std::ssize(rows) - top)));
      for_ranges(size_, 4 * kBlock, kCopyWork * size_ * found.size(),
                 [&](Index first, Index count) {
                   for (Index i = 0; i < std::ssize(found); ++i) {
                     for (Index j = first; j < first + count; ++j)
                       sums[j] += factors[top + i] * found[i][j];
                   }
                 });
    }
    return sums;
  }

  Index size() const { return size_; }

 private:
  struct Slot {
    Index row = -1, last_use = 0;
  };

  // The missing rows are computed together, and replace those that were used longest ago.
  std::vector<const double*> fetch(std::span<const Index> rows) {
    ++clock_;
    for (const Index row : rows) {
      if (slot_of_[row] >= 0) slots_[slot_of_[row]].last_use = clock_;
    }
    std::vector<Index> oldest(slots_.size()), missing;
    std::iota(oldest.begin(), oldest.end(), 0);
    std::ranges::partial_sort(oldest, oldest.begin() + rows.size(), {},
                              [&](Index slot) { return std::pair(slots_[slot].last_use, slot); });
    std::vector<const double*> found;
    std::vector<double*> places;
    for (const Index row : rows) {
      if (slot_of_[row] < 0) {
        const Index slot = oldest[missing.size()];
        if (slots_[slot].row >= 0) slot_of_[slots_[slot].row] = -1;
        slots_[slot_of_[row] = slot] = {row, clock_};
        missing.push_back(row);
        places.push_back(&cache_[slot * size_]);
      }
      found.push_back(&cache_[slot_of_[row] * size_]);
    }
    scatter(matrix_, {0, std::ssize(missing), missing.data()}, places.data());
    return found;
  }

  const KernelMatrix<double> matrix_;
  const Index size_, batch_;
  Buffer<double> cache_;
  std::vector<Slot> slots_;
  std::vector<Index> slot_of_;
  Index clock_ = 0;
};

}  // namespace kernelcore::qp
