// The anchors of splines/anchors.h, for one neighbourhood in each lane.
#pragma once

#include "splines/anchors.h"
#include "splines/neighbourhoods.h"

namespace kernelcore::splines {

class LaneAnchors {
 public:
  // It refers to the neighbourhoods.
  explicit LaneAnchors(const Neighbourhoods& system)
      : system_(system),
        size_(system.size()),
        count_(system.term_count()),
        basis_(size_ + count_, count_),
        claims_(size_, 1),
        pivots_(count_, 1),
        shares_(count_, 1),
        rows_(count_) {}

  // For the neighbourhoods as they are now. Nothing is of use in a lane whose rank is not full.
  void choose() {
    start();
    rank_ = 0;
    Lanes floor = 0;
    for (Index term = 0; term < count_; ++term) {
      floor = max(floor, kRoundingsOfPivot * system_.rounding(term));
      Lanes largest = 0;
      rows_[term] = peak_rows(0, size_, [&](Index i) {
        const Lanes size = abs(basis_(i, term));
        largest = max(largest, size);
        return if_less(floor, size, size * claims_(i, 0), 0);
      });
      pivots_.set(term, 0, largest);
      const Lanes has_anchor = if_less(floor, largest, 1, 0);
      rank_ = rank_ + has_anchor;
      eliminate(term, has_anchor);
    }
  }

  const RowOfLane& rows(Index term) const { return rows_[term]; }
  Lanes rank() const { return rank_; }
  Lanes pivot(Index term) const { return pivots_(term, 0); }
  // L, with a row for each point. Below it are the coefficients of its polynomials.
  const LaneTable& basis() const { return basis_; }

 private:
  void start() const {
    std::copy_n(system_.terms().data(), size_ * count_ * kLanes, basis_.data());
    for (Index i = 0; i < count_; ++i) {
      for (Index j = 0; j < count_; ++j) basis_.set(size_ + i, j, i == j ? 1 : 0);
    }
    Lanes least = kUnbounded;
    for (Index i = 0; i < size_; ++i) least = min(least, system_.shift(i));
    for (Index i = 0; i < size_; ++i) {
      const Lanes share = (system_.peak() + least) / (system_.peak() + system_.shift(i));
      claims_.set(i, 0, if_less(least, system_.shift(i), max(sqrt(share), kLeastClaim), 1));
    }
  }

  void eliminate(Index term, Lanes has_anchor) const {
    for (Index j = 0; j < count_; ++j) shares_.set(j, 0, -basis_.at(rows_[term], j));
    const Lanes pivot = if_less(0, has_anchor, -shares_(term, 0), kUnbounded);
    for (Index i = 0; i < size_ + count_; ++i) {
      const Lanes scaled = basis_(i, term) / pivot;
      for (Index j = 0; j < count_; ++j) basis_.set(i, j, fma(scaled, shares_(j, 0), basis_(i, j)));
      basis_.set(i, term, scaled);
    }
  }

  const Neighbourhoods& system_;
  const Index size_, count_;
  const LaneTable basis_, claims_, pivots_, shares_;
  std::vector<RowOfLane> rows_;
  Lanes rank_ = 0;
};

}  // namespace kernelcore::splines
