// Decomposition: solve on a working set of the worst violators, update every gradient in one pass
// over the rows that changed, and repeat.
//
// Shrinking is the same step on a larger scale. The variables that are not pressed against a bound
// become a problem of their own, so the rest are updated once for many working sets.
#include <stdexcept>

#include "qp/rows.h"
#include "qp/smo.h"

namespace kernelcore::qp {
namespace {

constexpr Index kWorkingSet = 1024;
// A part is solved until its gap is this share of the whole's. Beyond that, the rest undo the work.
constexpr double kShareOfGap = 0.3;
constexpr double kShrinkBelow = 0.8;  // The share of the variables that are still in play.

// For each group, the lowest gradient that can rise and the highest that can fall.
struct Extremes {
  double low[2] = {kUnbounded, kUnbounded}, high[2] = {-kUnbounded, -kUnbounded};

  explicit Extremes(const Variables& variables) {
    double zero = 0;
    for (const Variable& v : variables) {
      low[v.group] = std::min(low[v.group], v.can_rise() ? v.gradient : kUnbounded);
      high[v.group] = std::max(high[v.group], v.can_fall() ? v.gradient : -kUnbounded);
      zero += 0 * v.gradient;
    }
    if (zero != 0) throw std::range_error("The SVM overflows float64. Scale the data, or lower C.");
  }
  double gap() const { return std::max({0., high[0] - low[0], high[1] - low[1]}); }
  // The gap of the variable's worst pair in which it rises, or in which it falls.
  double violation(const Variable& v, bool rising) const {
    if (rising) return v.can_rise() ? high[v.group] - v.gradient : -kUnbounded;
    return v.can_fall() ? v.gradient - low[v.group] : -kUnbounded;
  }
};

// The worst violators on each side of each group, and the newest free variables of the last set.
std::vector<Index> next_set(const Variables& variables, const Extremes& extremes,
                            const std::vector<Index>& last) {
  std::vector<Index> set;
  std::vector<bool> chosen(variables.size());
  const auto choose = [&](Index i) {
    if (!chosen[i] && std::ssize(set) < kWorkingSet) chosen[i] = true, set.push_back(i);
  };
  std::vector<Index> free;
  for (const Index i : last) {
    if (variables[i].can_rise() && variables[i].can_fall() && std::ssize(free) < kWorkingSet / 2)
      free.push_back(i);
  }
  std::array<std::vector<std::pair<double, Index>>, 4> sides;
  for (Index i = 0; i < std::ssize(variables); ++i) {
    for (const bool rising : {false, true}) {
      const double violation = extremes.violation(variables[i], rising);
      if (violation > 0) sides[2 * variables[i].group + rising].emplace_back(-violation, i);
    }
  }
  for (auto& side : sides) {
    const auto end = side.begin() + std::min(std::ssize(side), kWorkingSet);
    std::nth_element(side.begin(), end, side.end());
    std::sort(side.begin(), end);
  }
  for (std::size_t rank = 0; rank < std::size_t(kWorkingSet); ++rank) {
    if (std::ssize(set) >= kWorkingSet - std::ssize(free)) break;
    for (const auto& side : sides) {
      if (rank < side.size()) choose(side[rank].second);
    }
  }
  for (const Index i : free) choose(i);
  return set;
}

class Solver {
 public:
  Solver(const Options& options, Index variables)
      : options_(options), patience_(std::max<Index>(5'000'000, 2000 * variables)) {}

  Outcome solve(Variables& variables, KernelRows& kernel) {
    std::vector<double> weights(kernel.size());
    for (const Variable& v : variables) weights[v.row] += v.value;
    add_to_gradients(variables, kernel, weights);
    descend(variables, kernel, options_.tolerance, true);
    const double gap = Extremes(variables).gap();
    Outcome outcome{gap <= options_.tolerance ? Ending::converged : ending_, steps_, gap, {}, {}};
    for (const Variable& v : variables) {
      outcome.values.push_back(v.value);
      outcome.gradients.push_back(v.gradient);
    }
    return outcome;
  }

 private:
  static void add_to_gradients(Variables& variables, KernelRows& kernel,
                               const std::vector<double>& weights) {
    const std::vector<double> sums = kernel.times(weights);
    for (Variable& v : variables) v.gradient += sums[v.row];
  }

  // Until the gap of these variables is at most `tolerance`, or the solver has to end.
  void descend(Variables& variables, KernelRows& kernel, double tolerance, bool outermost) {
    const Index n = variables.size();
    std::vector<Index> set;
    double milestone = kUnbounded;
    for (Index deadline = 0; ending_ == Ending::converged;) {
      const Extremes extremes(variables);
      const double gap = extremes.gap(), goal = std::max(0.9 * tolerance, kShareOfGap * gap);
      if (outermost) options_.report(gap);
      if (gap <= tolerance) return;
      if (gap < milestone) milestone = gap / 2, deadline = steps_ + patience_;
      if (steps_ > deadline) {
        ending_ = Ending::stalled;
        return;
      }

      const bool whole = n <= kWorkingSet;
      std::vector<Index> active;
      for (Index i = 0; i < n; ++i) {
        const Variable& v = variables[i];
        if (whole || extremes.violation(v, true) > 0 || extremes.violation(v, false) > 0)
          active.push_back(i);
      }
      const Index count = active.size();
      const bool shrink =
          options_.shrinking && !kernel.cached() && count > kWorkingSet && count < kShrinkBelow * n;
      if (!whole && !shrink) active = set = next_set(variables, extremes, set);

      Variables part;
      for (const Index i : active) part.push_back(variables[i]);
      if (shrink) {
        descend_within(part, kernel, goal);
      } else {
        optimise(part, kernel, whole ? tolerance : goal);
      }
      std::vector<double> changes(kernel.size());
      for (Index k = 0; k < std::ssize(active); ++k) {
        Variable& v = variables[active[k]];
        changes[v.row] += part[k].value - v.value;
        v.value = part[k].value;
      }
      add_to_gradients(variables, kernel, changes);
    }
  }

  void descend_within(Variables& part, const KernelRows& kernel, double tolerance) {
    std::vector<Index> rows, place(kernel.size(), -1);
    for (Variable& v : part) {
      if (place[v.row] < 0) place[v.row] = rows.size(), rows.push_back(v.row);
      v.row = place[v.row];
    }
    KernelRows subset = kernel.subset(rows);
    descend(part, subset, tolerance, false);
  }

  void optimise(Variables& set, KernelRows& kernel, double tolerance) {
    const Index size = set.size(), stride = round_up(size, kLine<double>);
    std::vector<Index> rows;
    for (const Variable& v : set) rows.push_back(v.row);
    memory_.resize(std::max<Index>(memory_.size(), size * stride));
    const Matrix<double> block{memory_.data(), size, size, stride};
    kernel.block(rows, block);
    const Index most = std::min<Index>(200'000, options_.most_steps - steps_);
    const Index steps = Smo(set, block.view()).run(tolerance, most);
    steps_ += steps;
    if (steps == 0) ending_ = Ending::stalled;
    if (steps_ >= options_.most_steps) ending_ = Ending::out_of_steps;
  }

  const Options& options_;
  // Steps in which the gap must halve. A well-scaled problem needs a small fraction of them.
  const Index patience_;
  Index steps_ = 0;
  Ending ending_ = Ending::converged;
  std::vector<double> memory_;
};

}  // namespace

Outcome solve(const KernelMatrix<double>& matrix, const Programme& programme,
              const Options& options) {
  Variables variables;
  for (std::size_t i = 0; i < programme.rows.size(); ++i) {
    variables.push_back({.row = programme.rows[i],
                         .group = programme.groups[i],
                         .lower = programme.lower[i],
                         .upper = programme.upper[i],
                         .value = programme.start[i],
                         .gradient = programme.linear[i]});
  }
  KernelRows kernel(matrix, options.cache_bytes, kWorkingSet);
  return Solver(options, variables.size()).solve(variables, kernel);
}

}  // namespace kernelcore::qp
