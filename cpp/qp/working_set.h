// The choice of the variables to solve for next.
#pragma once

#include <cstdint>

#include "qp/extremes.h"
#include "runtime/team.h"

namespace kernelcore::qp {

struct Violator {
  double priority;
  Index index;

  // Of two with equal priorities, the earlier counts as the worse.
  bool operator<(const Violator& other) const {
    return priority < other.priority || (priority == other.priority && index > other.index);
  }
};

// A number in (0, 1] that shows no pattern in its arguments, so that every fit draws the same lots.
// The constants are SplitMix64's.
inline double lot(Index draw, Index variable) {
  std::uint64_t bits = ((std::uint64_t(draw) << 32) + variable) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return (Index(bits >> 11) + 1) * 0x1p-53;
}

// The odds of a violator go with the fourth power of its share of the gap. A lower power wastes the
// set on settled variables, and a higher one crowds it. The worst pair is always taken.
inline double priority_of(double violation, double gap, double lot) {
  if (violation >= gap) return kUnbounded;
  const double share = violation / gap, square = share * share;
  return square * square / lot;
}

// Violators that are read from the worst on, and are put in order a batch at a time.
class Ranking {
 public:
  Ranking() = default;
  Ranking(std::vector<Violator> violators, Index batch)
      : violators_(std::move(violators)), batch_(batch) {
    order_batch();
  }

  bool empty() const { return violators_.empty(); }
  const Violator& worst() const { return violators_.back(); }
  void pop() {
    violators_.pop_back();
    if (--ordered_ == 0) order_batch();
  }

 private:
  void order_batch() {
    ordered_ = std::min(std::ssize(violators_), batch_);
    std::nth_element(violators_.begin(), violators_.end() - ordered_, violators_.end());
    std::sort(violators_.end() - ordered_, violators_.end());
  }

  std::vector<Violator> violators_;
  Index batch_ = 0, ordered_ = 0;
};

// The variables that violate the conditions, by priority, on each side of each group. Threads rank
// a piece of the variables each, and the pieces are merged only as far as they are read. No two
// variables tie, so the order does not depend on the pieces.
class Violators {
 public:
  static constexpr Index kSides = 2 * kGroups;

  // Without a `draw`, a priority is the violation itself. Seldom more than `expected` of a side are
  // read.
  Violators(const Variables& variables, const Extremes& extremes, std::optional<Index> draw,
            Index expected) {
    const Index n = variables.size();
    const double gap = extremes.gap();
    Team team(kRankingWork * n);
    pieces_.resize(std::min<Index>(team.size(), kMostPieces));
    const Index length = ceil_div(n, pieces_.size()), batch = ceil_div(expected, pieces_.size());
    team.run(pieces_.size(), [&](Index piece, int) {
      std::array<std::vector<Violator>, kSides> found;
      for (Index i = piece * length; i < std::min(n, (piece + 1) * length); ++i) {
        for (const bool rising : {false, true}) {
          const double violation = extremes.violation(variables[i], rising);
          if (violation <= 0) continue;
          const double priority = draw ? priority_of(violation, gap, lot(*draw, i)) : violation;
          found[2 * variables[i].group + rising].push_back({priority, i});
        }
      }
      for (Index side = 0; side < kSides; ++side) {
        pieces_[piece][side] = Ranking(std::move(found[side]), batch);
      }
    });
  }

  // Removes the worst of a side, if it has any left.
  std::optional<Index> take(Index side) {
    Ranking* from = nullptr;
    for (Piece& piece : pieces_) {
      Ranking& ranking = piece[side];
      if (!ranking.empty() && (!from || from->worst() < ranking.worst())) from = &ranking;
    }
    if (!from) return std::nullopt;
    const Index index = from->worst().index;
    from->pop();
    return index;
  }

 private:
  // With more, merging would take longer than ranking.
  static constexpr Index kMostPieces = 16;

  using Piece = std::array<Ranking, kSides>;

  std::vector<Piece> pieces_;
};

// At most `size` variables: violators on each side of each group, and the newest free variables of
// the last set. The violators are the worst, or those that win the `draw`.
inline std::vector<Index> next_set(const Variables& variables, const Extremes& extremes,
                                   const std::vector<Index>& last, Index size,
                                   std::optional<Index> draw) {
  std::vector<Index> set;
  std::vector<bool> chosen(variables.size());
  const auto choose = [&](Index i) {
    if (!chosen[i] && std::ssize(set) < size) chosen[i] = true, set.push_back(i);
  };
  std::vector<Index> free;
  for (const Index i : last) {
    if (variables[i].is_free() && std::ssize(free) < size / 2) free.push_back(i);
  }
  // Two sides share the set, and the pieces of the variables do not hold equal shares of them.
  Violators violators(variables, extremes, draw, 3 * size / 4);
  for (Index rank = 0; rank < size && std::ssize(set) < size - std::ssize(free); ++rank) {
    for (Index side = 0; side < Violators::kSides; ++side) {
      if (const std::optional<Index> worst = violators.take(side)) choose(*worst);
    }
  }
  for (const Index i : free) choose(i);
  return set;
}

// How many of the rows have a free variable.
inline Index free_rows(const Variables& variables, Index all_rows) {
  std::vector<bool> is_free(all_rows);
  for (const Variable& v : variables) {
    if (v.is_free()) is_free[v.row] = true;
  }
  return std::count(is_free.begin(), is_free.end(), true);
}

// The variables that can move, of the `count` rows that are likeliest to: those with a free
// variable, and then those whose gradients press least against their bounds.
inline std::vector<Index> least_settled(const Variables& variables, Index all_rows, Index count) {
  const auto levels = levels_of(variables);
  std::vector<Violator> rows;
  for (Index row = 0; row < all_rows; ++row) rows.push_back({-kUnbounded, row});
  for (const Variable& v : variables) {
    const double excess = v.gradient - levels[v.group];
    double& violation = rows[v.row].priority;
    if (v.is_free()) violation = kUnbounded;
    if (v.can_rise()) violation = std::max(violation, -excess);
    if (v.can_fall()) violation = std::max(violation, excess);
  }
  std::nth_element(rows.begin(), rows.end() - count, rows.end());
  std::vector<bool> is_chosen(all_rows);
  for (const Violator& row : std::span(rows).last(count)) is_chosen[row.index] = true;
  std::vector<Index> set;
  for (Index i = 0; i < std::ssize(variables); ++i) {
    const Variable& v = variables[i];
    if (is_chosen[v.row] && v.lower < v.upper) set.push_back(i);
  }
  return set;
}

}  // namespace kernelcore::qp
