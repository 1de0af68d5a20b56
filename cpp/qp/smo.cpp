#include "qp/smo.h"

#include "runtime/team.h"
#include "simd/math.h"

namespace kernelcore::qp {

namespace {

class Smo {
  using V = Vec<double>;

 public:
  Smo(std::span<Variable> set, Matrix<const double> block)
      : set_(set),
        block_(block),
        size_(round_up(block.rows, V::size)),
        groups_(std::ranges::max(set, {}, &Variable::group).group + 1),
        gradient_(size_),
        half_diagonal_(size_) {
    for (Index group = 0; group < groups_; ++group) {
      rise_[group].assign(size_, kUnbounded);
      fall_[group].assign(size_, -kUnbounded);
    }
    for (Index i = 0; i < block.rows; ++i) {
      gradient_[i] = set[i].gradient;
      half_diagonal_[i] = block(i, i) / 2;
      update_bars(i);
    }
  }

  Index run(double tolerance, Index most) {
    const Index steps = iterate(tolerance, most);
    for (Index i = 0; i < block_.rows; ++i) set_[i].gradient = gradient_[i];
    return steps;
  }

 private:
  static constexpr double kFlat = 1e-100;  // Stands in for a curvature that is not positive.
  // It checks for an interruption once in this many steps.
  static constexpr Index kStepsBetweenPolls = 1024;

  struct Best {
    double value;
    Index index;
  };

  Index iterate(double tolerance, Index most) {
    Index i = 0, j = 0;
    double length = 0;
    for (Index step = 0;; ++step) {
      if (step % kStepsBetweenPolls == 0) Team(0).poll();
      double gap = 0, gain = 0;
      const Index moved[2] = {i, j};
      for (Index group = 0; group < groups_; ++group, length = 0) {
        const Best riser = advance(group, block_.row(moved[0]), block_.row(moved[1]), length);
        if (riser.value == -kUnbounded) continue;
        const Best faller = partner(group, riser.index, gap);
        if (faller.value > gain) gain = faller.value, i = riser.index, j = faller.index;
      }
      if (step == most || !(gap > tolerance && gain > 0)) return step;
      Variable &a = set_[i], &b = set_[j];
      const double curvature =
          std::max(half_diagonal_[i] + half_diagonal_[j] - block_(i, j), kFlat);
      const double room_a = a.upper - a.value, room_b = b.value - b.lower;
      length = std::min({(gradient_[j] - gradient_[i]) / (2 * curvature), room_a, room_b});
      if (a.value + length == a.value && b.value - length == b.value) return step;
      a.move_by(length), b.move_by(-length);
      update_bars(i), update_bars(j);
    }
  }

  // Finds the largest score in the set, and the first variable that has it. score(i) returns the
  // scores of a vector of variables, from i on.
  template <class Score>
  KERNELCORE_INLINE Best largest(const Score& score) const {
    V best = -kUnbounded, place = 0, here = 0;
    for (Index i = 0; i < size_; i += V::size, here = here + V::size) {
      const V value = score(i);
      place = if_less(best, value, here, place);
      best = max(best, value);
    }
    static constexpr double lanes[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    const double value = -smallest(-best);
    return {value, Index(smallest(if_less(best, value, size_ - 1, place + V::load(lanes))))};
  }

  // Applies the last step to the gradient, and finds the lowest one among those that can rise.
  Best advance(Index group, const double* up, const double* down, double length) {
    return largest([=, g = gradient_.data(), bar = rise_[group].data()](Index i) {
      const V value = fma(V::load(up + i) - V::load(down + i), length, V::load(g + i));
      value.store(g + i);
      return -(value + V::load(bar + i));
    });
  }

  // The variable whose fall gains most against the rise of `riser`. Raises `gap` to this group's.
  Best partner(Index group, Index riser, double& gap) const {
    const double *row = block_.row(riser), *bar = fall_[group].data();
    const V least = gradient_[riser], half = half_diagonal_[riser];
    V widest = 0;
    const Best best = largest([&](Index i) {
      const V slope = max(V::load(&gradient_[i]) + V::load(bar + i) - least, 0);
      widest = max(widest, slope);
      const V curvature = half + V::load(&half_diagonal_[i]) - V::load(row + i);
      return quotient(slope * slope, max(curvature, kFlat));
    });
    gap = std::max(gap, -smallest(-widest));
    return best;
  }

  void update_bars(Index i) {
    const Variable& variable = set_[i];
    rise_[variable.group][i] = variable.can_rise() ? 0 : kUnbounded;
    fall_[variable.group][i] = variable.can_fall() ? 0 : -kUnbounded;
  }

  const std::span<Variable> set_;
  const Matrix<const double> block_;
  const Index size_, groups_;
  std::vector<double> gradient_, half_diagonal_;
  // Added to a gradient, these bar a variable that cannot move that way or is of another group.
  std::array<std::vector<double>, kGroups> rise_, fall_;
};

}  // namespace

Index step_by_pairs(std::span<Variable> set, Matrix<const double> block, double tolerance,
                    Index most) {
  return Smo(set, block).run(tolerance, most);
}

}  // namespace kernelcore::qp
