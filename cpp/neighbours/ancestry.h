// The weights that a group of sums gives to the points that they depend on.
//
// A point is a weighted sum of the independent parts of all its ancestors. The weights come from
// replacing the latest point in a sum by its regression, again and again. Sums that lie together
// have nearly the same ancestors, so a group of them goes through that as one.
#pragma once

#include <array>
#include <queue>
#include <utility>
#include <vector>

#include "points/partition.h"
#include "simd/vec.h"

namespace kernelcore {

// One thread's working space: the points that are still to be replaced.
class Ancestry {
  using V = Vec<double>;

 public:
  static constexpr Index kSums = 32;
  using Weights = std::array<V, kSums / V::size>;

  explicit Ancestry(Index points) : slots_(points, kNoRow) {}

  bool is_empty() const { return waiting_.empty(); }

  // To one of the sums.
  void add(Row point, Index sum, double weight) {
    double lanes[V::size] = {};
    lanes[sum % V::size] = weight;
    V& to = weights_of(point)[sum / V::size];
    to = to + V::load(lanes);
  }

  // To all of them.
  KERNELCORE_INLINE void add(Row point, const Weights& weights, V factor) {
    Weights& to = weights_of(point);
    KERNELCORE_UNROLL
    for (std::size_t k = 0; k < to.size(); ++k) to[k] = fma(weights[k], factor, to[k]);
  }

  std::pair<Row, Weights> take_latest() {
    const Row point = waiting_.top();
    waiting_.pop();
    free_.push_back(std::exchange(slots_[point], kNoRow));
    return {point, pool_[free_.back()]};
  }

  // Writes the first `count` numbers.
  static void store(const Weights& numbers, Index count, double* out) {
    for (Index k = 0; k < count; k += V::size) {
      numbers[k / V::size].store(out + k, std::min(V::size, count - k));
    }
  }

 private:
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

  std::vector<Row> slots_, free_;  // Each waiting point's place in the pool, and the unused places.
  std::vector<Weights> pool_;
  std::priority_queue<Row> waiting_;
};

}  // namespace kernelcore
