// The choice of the variables to solve for next.
#pragma once

#include "qp/extremes.h"
#include "runtime/team.h"

namespace kernelcore::qp {

// The variables that violate the conditions, worst first, on each side of each group. Threads rank
// a piece of the variables each, and the pieces are merged only as far as they are read. No two
// variables tie, so the order does not depend on the pieces.
class Violators {
 public:
  static constexpr Index kSides = 2 * kGroups;

  // Only the first `most` of a side are in order.
  Violators(const Variables& variables, const Extremes& extremes, Index most) {
    const Index n = variables.size();
    Team team(kRankingWork * n);
    pieces_.resize(std::min<Index>(team.size(), kMostPieces));
    const Index length = ceil_div(n, pieces_.size());
    team.run(pieces_.size(), [&](Index piece, int) {
      Piece found;
      for (Index i = piece * length; i < std::min(n, (piece + 1) * length); ++i) {
        for (const bool rising : {false, true}) {
          const double violation = extremes.violation(variables[i], rising);
          if (violation > 0) found[2 * variables[i].group + rising].push_back({violation, i});
        }
      }
      for (std::vector<Violator>& side : found) {
        const auto kept = side.end() - std::min(std::ssize(side), most);
        std::nth_element(side.begin(), kept, side.end());
        side.erase(side.begin(), kept);
        std::sort(side.begin(), side.end());
      }
      pieces_[piece] = std::move(found);
    });
  }

  // Removes the worst of a side, if it has any left.
  std::optional<Index> take(Index side) {
    std::vector<Violator>* worst = nullptr;
    for (Piece& piece : pieces_) {
      if (!piece[side].empty() && (!worst || worst->back() < piece[side].back()))
        worst = &piece[side];
    }
    if (!worst) return std::nullopt;
    const Index index = worst->back().index;
    worst->pop_back();
    return index;
  }

 private:
  // With more, merging would take longer than ranking.
  static constexpr Index kMostPieces = 12;

  struct Violator {
    double violation;
    Index index;

    // Of two equal violations, the earlier variable counts as the worse.
    bool operator<(const Violator& other) const {
      return violation < other.violation || (violation == other.violation && index > other.index);
    }
  };
  using Piece = std::array<std::vector<Violator>, kSides>;

  std::vector<Piece> pieces_;
};

// At most `size` variables: the worst violators on each side of each group, and the newest free
// variables of the last set.
inline std::vector<Index> next_set(const Variables& variables, const Extremes& extremes,
                                   const std::vector<Index>& last, Index size) {
  std::vector<Index> set;
  std::vector<bool> chosen(variables.size());
  const auto choose = [&](Index i) {
    if (!chosen[i] && std::ssize(set) < size) chosen[i] = true, set.push_back(i);
  };
  std::vector<Index> free;
  for (const Index i : last) {
    if (variables[i].is_free() && std::ssize(free) < size / 2) free.push_back(i);
  }
  Violators violators(variables, extremes, size);
  for (Index rank = 0; rank < size && std::ssize(set) < size - std::ssize(free); ++rank) {
    for (Index side = 0; side < Violators::kSides; ++side) {
      if (const std::optional<Index> worst = violators.take(side)) choose(*worst);
    }
  }
  for (const Index i : free) choose(i);
  return set;
}

}  // namespace kernelcore::qp
