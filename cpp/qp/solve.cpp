// Decomposition: solve on a working set of violators, update every gradient in one pass over the
// rows that changed, and repeat. A set is solved on one thread, since each step depends on the
// last. The pass over the rows has all threads.
//
// Shrinking is the same step on a larger scale. The variables that are not pressed against a bound
// become a problem of their own, so the rest are updated once for many working sets.
//
// Where all that crawls, the interior-point method takes every free variable at once. Before that,
// factoring the block of the free variables gains nothing: so many of them meet a bound along
// Newton's step that it takes as long as the steps of SMO which it saves.
#include <numeric>

#include "qp/active_set.h"
#include "qp/extremes.h"
#include "qp/interior.h"
#include "qp/rows.h"
#include "qp/set_policy.h"
#include "qp/smo.h"
#include "qp/working_set.h"

namespace kernelcore::qp {
namespace {

// What each set costs for each variable of the problem, however few of them it moves.
constexpr double kWorkOfChoice = kRankingWork + 3 * kVariableWork;
// A problem within this many times the size of the set is taken whole.
constexpr Index kWholeWithin = 4;
// The largest set is solved until its gap is this share of the whole's. Beyond that, the rest undo
// the work. A smaller set is cheaper to solve, and goes further in proportion.
constexpr double kShareOfGap = 0.3;
// No part of the problem is solved to a smaller gap than this share of the tolerance.
constexpr double kLeastShareOfTolerance = 0.9;
// The problem is shrunk once less than this share of its variables violate the conditions.
constexpr double kShrinkBelow = 0.8;

// A well-conditioned set takes fewer steps of SMO than this for each of its variables.
constexpr Index kUsualSteps = 8;
// The solver has stalled if the gap does not halve in kPatiencePerVariable steps for each variable,
// or in kLeastPatience steps if that is more.
constexpr Index kLeastPatience = 5'000'000, kPatiencePerVariable = 2000;
// After this many steps on one set, the gradients of the others are out of date.
constexpr Index kMostStepsOnASet = 200'000;
// The solver crawls if the gap has not halved in this many steps for each variable. It turns to the
// interior-point method once those steps have cost the given share of a run of that.
constexpr Index kCrawlingSteps = 4;
constexpr double kShareOfInteriorWork = 0.25;
// That method takes the rows of the free variables, and others up to this many times as many.
constexpr Index kRowsPerFreeRow = 2;

// Gradients that differ by less than this share of their size cannot be told apart.
constexpr double kResolution = 1e-14;
// Rounding errors in the gradients are of no concern below this gap, whatever the tolerance.
constexpr double kHarmlessNoise = 1e-3;
// A margin is made out if the gap is at most this share of it.
constexpr double kClearMargin = 0.1;
// The search for a narrow margin is granted at least the first number of steps for each variable. A
// small problem, whose steps are cheap, gets the second number for each, up to the third in all.
constexpr Index kStepsToFindMargin = 20, kCheapStepsEach = 200, kCheapSteps = 200'000;

double margin_of(const Variables& variables) {
  const auto levels = levels_of(variables);
  const bool two_groups = std::ranges::any_of(variables, &Variable::group);
  return two_groups ? std::abs(levels[0] - levels[1]) / 2 : std::abs(levels[0]);
}

class Solver {
 public:
  Solver(const Options& options, Index variables)
      : options_(options),
        patience_(std::max<Index>(kLeastPatience, kPatiencePerVariable * variables)),
        most_steps_(options.most_steps) {}

  Outcome solve(Variables variables, Unit unit, KernelRows& kernel) {
    std::vector<double> start(kernel.size());
    for (const Variable& v : variables) start[v.row] += v.value;
    add_to_gradients(variables, kernel, start);

    double tolerance = options_.tolerance, steepest = 0;
    for (const Variable& v : variables) steepest = std::max(steepest, std::abs(v.gradient));
    if (unit == Unit::margin) {
      // No margin is wider than the gradients at the start.
      tolerance = std::max(tolerance * std::min(1., steepest), kResolution * steepest);
    }
    descend(variables, kernel, tolerance, true);
    if (Extremes(variables).gap() <= tolerance) ending_ = Ending::converged;
    if (unit == Unit::margin && ending_ == Ending::converged) {
      resolve_margin(variables, kernel, kResolution * steepest);
    }

    double gap = Extremes(variables).gap();
    const double noise = gradient_noise(variables);
    if (ending_ == Ending::converged && noise > std::max(tolerance, kHarmlessNoise)) {
      ending_ = Ending::stalled, gap = noise;
    }
    const auto levels = levels_of(variables);
    return {ending_, effort_.steps, gap, std::move(variables), levels};
  }

 private:
  struct Effort {
    Index steps = 0;
    double work = 0;  // It errs low, since it takes the rows for the gradients to be at hand.
  };

  // Goes on until the gap is within the tolerance of the margin itself. Where the classes overlap
  // too much there is no margin to find, so the effort is limited.
  void resolve_margin(Variables& variables, KernelRows& kernel, double least_gap) {
    const Index n = variables.size();
    const Index allowance = std::max(
        {2 * effort_.steps, kStepsToFindMargin * n, std::min(kCheapStepsEach * n, kCheapSteps)});
    most_steps_ = std::min(most_steps_, effort_.steps + allowance);
    double gap, margin;
    for (;;) {
      gap = Extremes(variables).gap(), margin = margin_of(variables);
      const double goal = std::max(options_.tolerance * margin, least_gap);
      if (gap <= goal || ending_ != Ending::converged) break;
      descend(variables, kernel, goal, true);
    }
    if (ending_ == Ending::out_of_steps && effort_.steps >= options_.most_steps) return;
    const bool clear =
        std::max(gap, least_gap) <= std::max(options_.tolerance, kClearMargin) * margin;
    ending_ = clear ? Ending::converged : Ending::no_margin;
  }

  // About the rounding error of a gradient. Where that is large, a small gap proves nothing.
  double gradient_noise(const Variables& variables) const {
    double square = 0;
    for (const Variable& v : variables) square += v.value * v.value;
    return std::numeric_limits<double>::epsilon() * largest_entry_ * std::sqrt(square);
  }

  // Adds K times `changes` to the gradients. The change of a row is the sum of the changes of its
  // variables.
  static void add_to_gradients(Variables& variables, KernelRows& kernel,
                               const std::vector<double>& changes) {
    const std::vector<double> sums = kernel.times(changes);
    const Index n = variables.size();
    for_ranges(n, kVariablesOfTask, kVariableWork * n, [&](Index first, Index count) {
      for (Variable& v : std::span(variables).subspan(first, count)) v.gradient += sums[v.row];
    });
  }

  // Until the gap of these variables is at most `tolerance`, or the solver has to end.
  void descend(Variables& variables, KernelRows& kernel, double tolerance, bool outermost) {
    const Index n = variables.size();
    std::vector<Index> set;
    double milestone = kUnbounded;
    Effort since = effort_;  // At the last milestone, or the last run of the interior-point method.
    for (Index deadline = 0; ending_ == Ending::converged;) {
      const Extremes extremes = Extremes::of_many(variables);
      const double gap = extremes.gap();
      if (outermost && options_.report) options_.report(gap);
      if (gap <= tolerance) return;
      if (gap < milestone) {
        if (milestone < kUnbounded) sets_.record_halved_gap();
        milestone = gap / 2, deadline = effort_.steps + patience_, since = effort_;
      }
      if (effort_.steps > deadline) {
        ending_ = Ending::stalled;
        return;
      }

      const auto goal = [&](double share) {
        return std::max(kLeastShareOfTolerance * tolerance, share * gap);
      };
      if (const auto wide = wide_set(variables, kernel, since); !wide.empty()) {
        change_part(variables, kernel, wide,
                    [&](Variables& part) { solve_from_interior(part, kernel, goal(0)); });
        since = effort_;
      } else if (n <= std::min(kLargestSet, kWholeWithin * sets_.size())) {
        if (!block_is_whole_) load_block(variables, kernel);
        block_is_whole_ = true;
        optimise(variables, tolerance);
      } else if (const auto active = in_play(variables, extremes, kernel); !active.empty()) {
        change_part(variables, kernel, active,
                    [&](Variables& part) { descend_within(part, kernel, goal(kShareOfGap)); });
      } else {
        set = next_set(variables, extremes, set, sets_.size(), sets_.draw());
        const Index moved = change_part(variables, kernel, set, [&](Variables& part) {
          load_block(part, kernel);
          optimise(part, goal(kShareOfGap * sets_.size() / kLargestSet));
        });
        effort_.work += kCopyWork * moved * kernel.size();
        sets_.record(std::ssize(set), moved, block_work_ < kWorkOfChoice * n);
      }
    }
  }

  // The variables that violate the conditions, if it pays to set the others aside. Else none.
  std::vector<Index> in_play(const Variables& variables, const Extremes& extremes,
                             const KernelRows& kernel) const {
    if (!options_.shrinking || sets_.size() < kLargestSet ||
        kernel.cache_capacity() >= kLargestSet) {
      return {};
    }
    std::vector<Index> active;
    for (Index i = 0; i < std::ssize(variables); ++i) {
      const Variable& v = variables[i];
      if (extremes.violation(v, true) > 0 || extremes.violation(v, false) > 0) active.push_back(i);
    }
    const Index count = active.size();
    if (count <= kLargestSet || count >= kShrinkBelow * variables.size()) return {};
    return active;
  }

  // The variables for the interior-point method, if the time has come for it. Else none.
  std::vector<Index> wide_set(const Variables& variables, const KernelRows& kernel,
                              const Effort& since) {
    const Index steps = effort_.steps - since.steps;
    if (!interior_helps_ || steps < kCrawlingSteps * std::ssize(variables)) return {};
    const Index free = free_rows(variables, kernel.size());
    const Index rows = std::min(kernel.size(), std::max(kLargestSet, kRowsPerFreeRow * free));
    const bool is_due = effort_.work - since.work >= kShareOfInteriorWork * interior_work(rows);
    if (!is_due) return {};
    interior_helps_ = interior_bytes(rows) <= options_.spare_bytes();
    return interior_helps_ ? least_settled(variables, kernel.size(), rows) : std::vector<Index>();
  }

  void solve_from_interior(Variables& part, KernelRows& kernel, double tolerance) {
    const std::vector<Index> rows = renumber_rows(part, kernel.size());
    const Index size = rows.size();
    const Buffer<double> memory(size * size);
    const Matrix<double> block{memory.data(), size, size, size};
    kernel.block(rows, block);
    interior_helps_ = minimise_from_interior(part, block.view(), tolerance);
  }

  // Lets `change` work on a copy of the chosen variables, and brings all of them up to date.
  // Returns how many have moved.
  template <class Change>
  static Index change_part(Variables& variables, KernelRows& kernel,
                           const std::vector<Index>& chosen, const Change& change) {
    Variables part;
    for (const Index i : chosen) part.push_back(variables[i]);
    change(part);
    std::vector<double> changes(kernel.size());
    Index moved = 0;
    for (Index k = 0; k < std::ssize(chosen); ++k) {
      Variable& v = variables[chosen[k]];
      changes[v.row] += part[k].value - v.value;
      moved += part[k].value != v.value;
      v.value = part[k].value;
    }
    add_to_gradients(variables, kernel, changes);
    return moved;
  }

  // Numbers the rows of some variables from zero, and returns the old number of each.
  static std::vector<Index> renumber_rows(Variables& part, Index all_rows) {
    std::vector<Index> rows, place(all_rows, -1);
    for (Variable& v : part) {
      if (place[v.row] < 0) place[v.row] = rows.size(), rows.push_back(v.row);
      v.row = place[v.row];
    }
    return rows;
  }

  void descend_within(Variables& part, KernelRows& kernel, double tolerance) {
    KernelRows subset = kernel.subset(renumber_rows(part, kernel.size()));
    descend(part, subset, tolerance, false);
  }

  void load_block(const Variables& set, KernelRows& kernel) {
    const Index size = set.size(), stride = round_up(size, kLine<double>);
    if (size * stride > block_room_) block_memory_ = Buffer<double>(block_room_ = size * stride);
    block_ = {block_memory_.data(), size, size, stride};
    std::vector<Index> rows;
    for (const Variable& v : set) rows.push_back(v.row);
    block_work_ = kernel.block_work(rows);
    effort_.work += block_work_;
    kernel.block(rows, block_);
    for (Index i = 0; i < size; ++i) {
      std::fill(block_.row(i) + size, block_.row(i) + stride, 0);
      largest_entry_ = std::max(largest_entry_, block_(i, i));
    }
  }

  // On the set whose block is loaded. If SMO does not end soon, it takes turns with Newton's
  // method, each twice as long as the last. So the pair is never far behind the better of the two.
  void optimise(Variables& set, double tolerance) {
    const Index before = effort_.steps,
                end = before + std::min(kMostStepsOnASet, most_steps_ - before);
    for (Index turn = kUsualSteps * set.size(); effort_.steps < end; turn *= 2) {
      const Index granted = std::min(turn, end - effort_.steps);
      const Index taken = step_by_pairs(set, block_.view(), tolerance, granted);
      effort_.steps += taken;
      if (taken < granted) break;
      effort_.steps +=
          ActiveSet(set, block_.view()).run(tolerance, std::min(turn, end - effort_.steps));
    }
    effort_.work += kStepWork * set.size() * (effort_.steps - before);
    if (effort_.steps == before) ending_ = Ending::stalled;
    if (effort_.steps >= most_steps_) ending_ = Ending::out_of_steps;
  }

  const Options& options_;
  // Steps in which the gap must halve. A well-scaled problem needs a small fraction of them.
  const Index patience_;
  Index most_steps_;
  SetPolicy sets_;
  Effort effort_;
  bool interior_helps_ = true;
  Ending ending_ = Ending::converged;

  Buffer<double> block_memory_;
  Index block_room_ = 0;
  Matrix<double> block_;
  double block_work_ = 0;
  bool block_is_whole_ = false;
  double largest_entry_ = 0;  // Of any block so far.
};

}  // namespace

Outcome solve(const KernelMatrix<double>& matrix, Programme programme, const Options& options) {
  KernelRows kernel(matrix, options.cache_bytes);
  Solver solver(options, programme.variables.size());
  return solver.solve(std::move(programme.variables), programme.unit, kernel);
}

}  // namespace kernelcore::qp
