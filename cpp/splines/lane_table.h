// A small matrix for each lane of a vector, and the steps in which the lanes have rows of their
// own.
#pragma once

#include <array>
#include <vector>

#include "kernels/blocks.h"

namespace kernelcore::splines {

using Lanes = Vec<double>;
using RowOfLane = std::array<Index, kLanes>;

// The vector whose lane l is value(l).
template <class Value>
KERNELCORE_INLINE Lanes by_lane(const Value& value) {
  double numbers[kLanes];
  for (Index lane = 0; lane < kLanes; ++lane) numbers[lane] = value(lane);
  return Lanes::load(numbers);
}

inline std::array<double, kLanes> numbers_of(Lanes vector) {
  std::array<double, kLanes> numbers;
  vector.store(numbers.data());
  return numbers;
}

// It starts as zeros. A packed lower triangle is one row of such a table.
class LaneTable {
 public:
  // Its memory ends at a multiple of `padding` numbers.
  LaneTable(Index rows, Index cols, Index padding = 1)
      : cols_(cols), size_(round_up(rows * cols * kLanes, padding)), memory_(size_) {
    std::fill_n(data(), size_, 0.);
  }

  double* data() const { return memory_.data(); }
  Index size() const { return size_; }
  double* place(Index i, Index j) const { return data() + (i * cols_ + j) * kLanes; }

  Lanes operator()(Index i, Index j) const { return Lanes::load(place(i, j)); }
  void set(Index i, Index j, Lanes value) const { value.store(place(i, j)); }

  // Each lane's entry from a row of its own.
  Lanes at(const RowOfLane& rows, Index j) const {
    return by_lane([&](Index lane) { return place(rows[lane], j)[lane]; });
  }

 private:
  const Index cols_, size_;
  const Buffer<double> memory_;
};

// In each lane, the first i from `first` up to `end` at which size(i) peaks.
template <class Size>
RowOfLane peak_rows(Index first, Index end, const Size& size) {
  Lanes peak = size(first), place = first;
  for (Index i = first + 1; i < end; ++i) {
    const Lanes own = size(i);
    place = if_less(peak, own, i, place), peak = max(peak, own);
  }
  RowOfLane rows;
  std::ranges::transform(numbers_of(place), rows.begin(), [](double i) { return Index(i); });
  return rows;
}

}  // namespace kernelcore::splines
