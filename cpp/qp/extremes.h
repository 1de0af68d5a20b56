// How far some variables are from the optimum, and which of them are the furthest.
#pragma once

#include <stdexcept>

#include "qp/qp.h"

namespace kernelcore::qp {

// For each group, the lowest gradient that can rise and the highest that can fall.
struct Extremes {
  double low[kGroups] = {kUnbounded, kUnbounded}, high[kGroups] = {-kUnbounded, -kUnbounded};

  explicit Extremes(std::span<const Variable> variables) {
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

  // Between the two, or the one that exists, or else zero.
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
  std::array<std::vector<std::pair<double, Index>>, 2 * kGroups> sides;
  for (Index i = 0; i < std::ssize(variables); ++i) {
    for (const bool rising : {false, true}) {
      const double violation = extremes.violation(variables[i], rising);
      if (violation > 0) sides[2 * variables[i].group + rising].emplace_back(-violation, i);
    }
  }
  for (auto& side : sides) {
    const auto end = side.begin() + std::min(std::ssize(side), size);
    std::nth_element(side.begin(), end, side.end());
    std::sort(side.begin(), end);
  }
  for (Index rank = 0; rank < size && std::ssize(set) < size - std::ssize(free); ++rank) {
    for (const auto& side : sides) {
      if (rank < std::ssize(side)) choose(side[rank].second);
    }
  }
  for (const Index i : free) choose(i);
  return set;
}

}  // namespace kernelcore::qp
