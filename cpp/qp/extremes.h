// How far some variables are from the optimum.
#pragma once

#include <stdexcept>

#include "qp/qp.h"
#include "runtime/team.h"

namespace kernelcore::qp {

// The variables of one task in a pass over them all.
inline constexpr Index kVariablesOfTask = 512;

// For each group, the lowest gradient that can rise and the highest that can fall.
struct Extremes {
  double low[kGroups] = {kUnbounded, kUnbounded}, high[kGroups] = {-kUnbounded, -kUnbounded};

  explicit Extremes(std::span<const Variable> variables) {
    double zero = 0;
    for (const Variable& v : variables) {
      low[v.group] = std::min(low[v.group], v.can_rise() ? v.gradient : kUnbounded);
      high[v.group] = std::max(high[v.group], v.can_fall() ? v.gradient : -kUnbounded);
      zero += 0 * v.gradient;  // This becomes NaN if any gradient is not finite.
    }
    if (zero != 0) throw std::range_error("The SVM overflows float64. Scale the data, or lower C.");
  }

  // The same on all threads.
  static Extremes of_many(std::span<const Variable> variables) {
    const Index n = variables.size();
    Extremes all(variables.first(0));
    std::vector<Extremes> parts(ceil_div(n, kVariablesOfTask), all);
    for_ranges(n, kVariablesOfTask, kVariableWork * n, [&](Index first, Index count) {
      parts[first / kVariablesOfTask] = Extremes(variables.subspan(first, count));
    });
    for (const Extremes& part : parts) {
      for (Index group = 0; group < kGroups; ++group) {
        all.low[group] = std::min(all.low[group], part.low[group]);
        all.high[group] = std::max(all.high[group], part.high[group]);
      }
    }
    return all;
  }

  double gap() const { return std::max({0., high[0] - low[0], high[1] - low[1]}); }

  // The gap of the variable's worst pair in which it rises, or in which it falls.
  double violation(const Variable& v, bool rising) const {
    if (rising) return v.can_rise() ? high[v.group] - v.gradient : -kUnbounded;
    return v.can_fall() ? v.gradient - low[v.group] : -kUnbounded;
  }

  // The midpoint of the group's two extremes. If it has only one, that one; if none, zero.
  double middle(Index group) const {
    if (low[group] == kUnbounded) return high[group] == -kUnbounded ? 0 : high[group];
    return high[group] == -kUnbounded ? low[group] : (low[group] + high[group]) / 2;
  }
};

// For each group, the mean gradient of its free variables, or without any the middle.
inline std::array<double, kGroups> levels_of(const Variables& variables) {
  std::array<double, kGroups> levels{}, counts{};
  for (const Variable& v : variables) {
    if (v.is_free()) levels[v.group] += v.gradient, ++counts[v.group];
  }
  const Extremes extremes(variables);
  for (Index group = 0; group < kGroups; ++group) {
    levels[group] = counts[group] > 0 ? levels[group] / counts[group] : extremes.middle(group);
  }
  return levels;
}

}  // namespace kernelcore::qp
