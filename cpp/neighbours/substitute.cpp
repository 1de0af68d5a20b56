// Points that are regressions on earlier ones: their values, and their variances.
#include <optional>

#include "neighbours/ancestry.h"
#include "neighbours/neighbours.h"
#include "runtime/team.h"
#include "simd/vec.h"

namespace kernelcore {
namespace {

using V = Vec<double>;

constexpr Index kColumnsOfTask = 16, kRowsBetweenPolls = 4096;

// This many ancestors of a group are always replaced. After that, one whose weights are all faint
// adds only its own part. What counts as faint grows with the square of the number replaced, so the
// cost of a group is bounded. That changes a standard deviation by some 1e-4 of itself.
constexpr double kAlwaysReplaced = 512, kFaintWeight = 3e-5;

// Each point's row in the pattern.
std::vector<Row> places_of(const Pattern& pattern) {
  std::vector<Row> places(pattern.rows.size());
  for (Index i = 0; i < std::ssize(places); ++i) places.at(pattern.rows[i]) = Row(i);
  return places;
}

// Of the points that `ancestry` holds.
Ancestry::Weights chain_variances(const Regressions& regressions, std::span<const Row> places,
                                  const double* own, Ancestry& ancestry) {
  Ancestry::Weights totals;
  totals.fill(0);
  for (double replaced = 0; !ancestry.is_empty();) {
    const auto [point, weights] = ancestry.take_latest();
    const Row place = places[point];
    V heaviest = 0;
    for (std::size_t k = 0; k < weights.size(); ++k) {
      totals[k] = fma(weights[k] * own[place], weights[k], totals[k]);
      heaviest = max(heaviest, abs(weights[k]));
    }
    const double effort = replaced / kAlwaysReplaced;
    if (effort > 1 && largest(heaviest) < kFaintWeight * effort * effort) continue;
    const Row* neighbours = regressions.pattern.neighbours.row(place);
    for (Index j = 0; j < regressions.coefficients.cols; ++j) {
      if (neighbours[j] < 0 || neighbours[j] >= point) continue;
      ancestry.add(neighbours[j], weights, regressions.coefficients(place, j));
    }
    ++replaced;
  }
  return totals;
}

}  // namespace

void substitute(const Regressions& regressions, Matrix<double> values) {
  const std::vector<Row> places = places_of(regressions.pattern);
  const Index width = regressions.coefficients.cols;
  Team team(kCopyWork * std::ssize(places) * width * ceil_div(values.cols, V::size));
  team.run_long(ceil_div(values.cols, kColumnsOfTask), [&](Index task, int) {
    const Matrix<double> part = values.block(0, task * kColumnsOfTask, values.rows, kColumnsOfTask);
    for (Index point = 0; point < std::ssize(places); ++point) {
      const Row* neighbours = regressions.pattern.neighbours.row(places[point]);
      const double* coefficients = regressions.coefficients.row(places[point]);
      for (Index k = 0; k < part.cols; k += V::size) {
        const Index count = std::min(V::size, part.cols - k);
        const auto load = [&](Index i) {
          return count == V::size ? V::load(&part(i, k)) : V::load(&part(i, k), count);
        };
        V total = load(point);
        for (Index j = 0; j < width; ++j) {
          if (neighbours[j] < 0 || neighbours[j] >= part.rows) continue;
          total = fma(load(neighbours[j]), coefficients[j], total);
        }
        total.store(&part(point, k), count);
      }
      if (point % kRowsBetweenPolls == 0) team.poll();
    }
  });
}

void accumulate_variances(const Regressions& regressions, const double* own, double* total) {
  const std::vector<Row> places = places_of(regressions.pattern);
  const Index count = std::ssize(places);
  Team team(std::min<double>(count, kAlwaysReplaced) * count * regressions.coefficients.cols);
  std::vector<std::optional<Ancestry>> spaces(team.size());
  team.run(ceil_div(count, Ancestry::kSums), [&](Index group, int thread) {
    if (!spaces[thread]) spaces[thread].emplace(count);
    Ancestry& ancestry = *spaces[thread];
    const Index first = group * Ancestry::kSums, sums = std::min(Ancestry::kSums, count - first);
    for (Index k = 0; k < sums; ++k) ancestry.add(regressions.pattern.rows[first + k], k, 1);
    Ancestry::store(chain_variances(regressions, places, own, ancestry), sums, total + first);
  });
}

}  // namespace kernelcore
