// Newton's method on a working set, for the blocks on which steps of two variables crawl.
//
// Unscaled features or a large C leave directions of almost no curvature, which no pair of
// variables follows. Here the variables of a basis move together, to their joint optimum or until
// one meets a bound and leaves the basis. At the optimum, the worst violator joins it. Under a
// kernel of low rank the basis stays as small as that rank, and this is the simplex method.
//
// The basis is factored with two additions. A constant on the entries within each group changes
// nothing while the groups keep their sums. A floor under the pivots turns a flat direction into a
// long step. The length that is taken comes from the true curvature, so every move goes downhill.
#pragma once

#include "linalg/updated_factor.h"
#include "qp/extremes.h"

namespace kernelcore::qp {

class ActiveSet {
 public:
  ActiveSet(std::span<Variable> set, Matrix<const double> block)
      : set_(set), block_(block), in_basis_(set.size()) {
    for (Index i = 0; i < block.rows; ++i) scale_ = std::max(scale_, block(i, i));
  }

  // Until the gap is at most `tolerance`, or it has done the work of `most` steps of SMO. Returns
  // the work that it did, in that unit.
  Index run(double tolerance, Index most) {
    Index work = 0;
    for (Move last = Move::complete; work + move_work() <= most; work += move_work()) {
      Team(0).poll();
      const Extremes extremes(set_);
      if (extremes.gap() <= tolerance) break;
      set_levels(extremes);
      const Index entering = last == Move::blocked ? kNone : worst_violator(tolerance / 4);
      if (entering == kNone ? last == Move::none : !enter(entering)) break;
      last = move();
    }
    return work;
  }

 private:
  enum class Move { none, blocked, complete };
  using Vector = std::vector<double>;

  static constexpr Index kNone = -1;
  // The floor under the pivots, as a share of the largest diagonal entry.
  static constexpr double kLeastPivot = 1e-13;

  Index size() const { return basis_.size(); }
  const Variable& member(Index k) const { return set_[basis_[k]]; }

  // Passes over the set, a row of the block for each member, and solves with the factor.
  Index move_work() const { return 8 + size() / 4 + size() * size() / block_.rows; }

  // At the basis's optimum, its members in one group have one gradient.
  void set_levels(const Extremes& extremes) {
    levels_ = {extremes.middle(0), extremes.middle(1)};
    for (Index k = 0; k < size(); ++k) levels_[member(k).group] = member(k).gradient;
  }

  Index worst_violator(double least) const {
    Index worst = kNone;
    for (Index i = 0; i < block_.rows; ++i) {
      const Variable& v = set_[i];
      const double excess = v.gradient - levels_[v.group];
      if (std::abs(excess) > least && !in_basis_[i] && (excess < 0 ? v.can_rise() : v.can_fall())) {
        least = std::abs(excess), worst = i;
      }
    }
    return worst;
  }

  bool enter(Index i) {
    basis_.push_back(i), in_basis_[i] = true;
    Vector row(size());
    for (Index k = 0; k < size(); ++k) {
      row[k] = block_(i, basis_[k]) + (member(k).group == set_[i].group ? scale_ : 0);
    }
    return factor_.append(std::move(row), kLeastPivot * scale_);
  }

  void leave(Index k) {
    in_basis_[basis_[k]] = false;
    basis_.erase(basis_.begin() + k);
    factor_.remove(k);
  }

  // Newton's step for these slopes of the members, among those that keep each group's sum.
  Vector direction(Vector slopes) const {
    factor_.forward(slopes);
    const auto remove_part_along = [&](const Vector& normal, Vector& from) {
      const double square = dot(normal.data(), normal.data(), size());
      if (square == 0) return;
      add_multiple(-dot(normal.data(), from.data(), size()) / square, normal.data(), size(),
                   from.data());
    };
    std::array<Vector, kGroups> members, normals;
    for (Index group = 0; group < kGroups; ++group) {
      for (Index k = 0; k < size(); ++k) members[group].push_back(member(k).group == group);
      normals[group] = members[group];
      if (std::ranges::count(members[group], 1) == 0) continue;
      factor_.forward(normals[group]);
      if (group > 0) remove_part_along(normals[0], normals[group]);
      remove_part_along(normals[group], slopes);
    }
    factor_.backward(slopes);
    for (const Vector& group : members) remove_part_along(group, slopes);  // What rounding left.
    for (double& entry : slopes) entry = -entry;
    return slopes;
  }

  Move move() {
    Vector slopes(size()), image(block_.rows);
    for (Index k = 0; k < size(); ++k) slopes[k] = member(k).gradient - levels_[member(k).group];
    const Vector step = direction(slopes);
    const double slope = dot(slopes.data(), step.data(), size());
    if (!(slope < 0 && std::isfinite(slope))) return Move::none;

    double curvature = 0;
    for (Index k = 0; k < size(); ++k) {
      add_multiple(step[k], block_.row(basis_[k]), block_.rows, image.data());
    }
    for (Index k = 0; k < size(); ++k) curvature += step[k] * image[basis_[k]];
    double length = curvature > 0 ? -slope / curvature : kUnbounded;
    Index blocker = kNone;
    for (Index k = 0; k < size(); ++k) {
      const double room = (step[k] > 0 ? member(k).upper : member(k).lower) - member(k).value;
      if (step[k] != 0 && room / step[k] <= length) length = room / step[k], blocker = k;
    }

    for (Index k = 0; k < size(); ++k) set_[basis_[k]].move_by(length * step[k]);
    for (Index i = 0; i < block_.rows; ++i) set_[i].gradient += length * image[i];
    if (blocker == kNone) return Move::complete;
    leave(blocker);
    return Move::blocked;
  }

  const std::span<Variable> set_;
  const Matrix<const double> block_;
  double scale_ = 0;  // The largest diagonal entry.
  std::vector<Index> basis_;
  std::vector<char> in_basis_;
  UpdatedFactor factor_;
  std::array<double, kGroups> levels_{};
};

}  // namespace kernelcore::qp
