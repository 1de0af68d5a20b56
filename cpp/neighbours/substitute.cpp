// Points that are regressions on earlier ones: their values, and their variances.
//
// A point is a weighted sum of the independent parts of all its ancestors. The weights come from
// replacing the latest point in the sum by its regression, again and again. Points that lie
// together have nearly the same ancestors, so a group of them goes through that as one.
#include <queue>
#include <utility>

#include "neighbours/neighbours.h"
#include "runtime/team.h"
#include "simd/vec.h"

namespace kernelcore {
namespace {

using V = Vec<double>;

constexpr Index kRowsOfGroup = 32, kColumnsOfTask = 16, kRowsBetweenPolls = 4096;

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

// One thread's working space: the weights of the ancestors that are still to be replaced.
class Ancestry {
  using Weights = std::array<V, kRowsOfGroup / V::size>;

 public:
  Ancestry(const Regressions& regressions, std::span<const Row> places, const double* own)
      : regressions_(regressions), places_(places), own_(own), slots_(places.size(), kNoRow) {}

  void variances(Index first, Index count, double* out) {
    for (Index k = 0; k < count; ++k) {
      double unit[V::size] = {};
      unit[k % V::size] = 1;
      weights_of(regressions_.pattern.rows[first + k])[k / V::size] = V::load(unit);
    }
    Weights totals;
    totals.fill(0);
    for (double replaced = 0; !waiting_.empty();) {
      const Row point = waiting_.top(), place = places_[point];
      waiting_.pop();
      const Weights weights = pool_[slots_[point]];
      free_.push_back(std::exchange(slots_[point], kNoRow));
      V largest = 0;
      for (std::size_t k = 0; k < weights.size(); ++k) {
        totals[k] = fma(weights[k] * own_[place], weights[k], totals[k]);
        largest = max(largest, abs(weights[k]));
      }
      const double effort = replaced / kAlwaysReplaced;
      if (effort > 1 && -smallest(-largest) < kFaintWeight * effort * effort) continue;
      replace(point, weights), ++replaced;
    }
    for (Index k = 0; k < count; k += V::size) {
      totals[k / V::size].store(out + k, std::min(V::size, count - k));
    }
  }

 private:
  void replace(Row point, const Weights weights) {
    const Row* neighbours = regressions_.pattern.neighbours.row(places_[point]);
    const double* coefficients = regressions_.coefficients.row(places_[point]);
    for (Index j = 0, end = regressions_.coefficients.cols; j < end; ++j) {
      if (neighbours[j] < 0 || neighbours[j] >= point) continue;
      const V coefficient = coefficients[j];
      Weights& to = weights_of(neighbours[j]);
      KERNELCORE_UNROLL
      for (std::size_t k = 0; k < to.size(); ++k) to[k] = fma(weights[k], coefficient, to[k]);
    }
  }

  KERNELCORE_INLINE Weights& weights_of(Row point) {
    if (slots_[point] == kNoRow) admit(point);
    return pool_[slots_[point]];
  }

  void admit(Row point) {
    if (free_.empty()) free_.push_back(Row(pool_.size())), pool_.emplace_back();
    slots_[point] = free_.back();
    free_.pop_back();
    pool_[slots_[point]].fill(0);
    waiting_.push(point);
  }

  const Regressions& regressions_;
  const std::span<const Row> places_;
  const double* const own_;
  std::vector<Row> slots_, free_;  // Each waiting point's place in the pool, and the unused places.
  std::vector<Weights> pool_;
  std::priority_queue<Row> waiting_;
};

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
  team.run(ceil_div(count, kRowsOfGroup), [&](Index group, int thread) {
    if (!spaces[thread]) spaces[thread].emplace(regressions, places, own);
    const Index first = group * kRowsOfGroup;
    spaces[thread]->variances(first, std::min(kRowsOfGroup, count - first), total + first);
  });
}

}  // namespace kernelcore
