// How large the next working set is, and whether it is drawn by lot.
//
// A set starts small, which is all that a problem with few support vectors needs, and grows for as
// long as most of it moves. It holds the worst violators, which are the likeliest support vectors.
//
// But under a kernel of low rank those lie together, where the function is furthest off. Moving a
// few of them satisfies the rest, and tips the function over somewhere else. Thousands of such
// crowded sets can pass before the gap halves. So after a few of them the sets are drawn by lot,
// which spreads them out, and they also grow while choosing one costs more than its block.
// Separable classes and wide samples would lose by that, and seldom get there.
#pragma once

#include <optional>

#include "runtime/matrix.h"

namespace kernelcore::qp {

// The working set starts with the first number of variables, and may double up to the second.
inline constexpr Index kFirstSet = 64, kLargestSet = 1024;

class SetPolicy {
 public:
  Index size() const { return size_; }

  // The number of the next draw, or none if the set is to hold the worst violators.
  std::optional<Index> draw() const {
    return is_by_lot_ ? std::optional(sets_so_far_) : std::nullopt;
  }

  // After each set. It `is_cheap` if its block cost less than the passes that chose and applied it.
  void record(Index chosen, Index moved, bool is_cheap) {
    const bool is_crowded = 2 * moved < chosen;
    ++sets_so_far_;
    crowded_sets_ += is_crowded;
    is_by_lot_ = is_crowded && crowded_sets_ >= kCrowdedSetsBeforeLots;
    if (2 * moved > size_ || (is_by_lot_ && is_cheap)) size_ = std::min(2 * size_, kLargestSet);
  }

  void record_halved_gap() { crowded_sets_ = 0; }

 private:
  static constexpr Index kCrowdedSetsBeforeLots = 8;

  Index size_ = kFirstSet, sets_so_far_ = 0;
  Index crowded_sets_ = 0;  // Since the gap last halved.
  bool is_by_lot_ = false;
};

}  // namespace kernelcore::qp
