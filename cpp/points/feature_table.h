// Numbers the features that occur in a few sparse points, whose columns may be too many to list.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "simd/vec.h"

namespace kernelcore {

// Streaming a whole array into cache is quicker than missing it line by line.
template <class T>
void prefetch_all(const std::vector<T>& array) {
  for (std::size_t i = 0; i < array.size(); i += kLine<T>) prefetch(&array[i]);
}

// An open-addressed hash table. Numbers start at 1, and 0 stands for every absent feature.
class FeatureTable {
 public:
  // More slots for each feature make a look-up likelier to end at its first probe.
  explicit FeatureTable(Index slots_per_feature)
      : slots_per_feature_(slots_per_feature), slots_(kFirstSlots), features_{-1} {}

  // One more than the highest number.
  Index size() const { return features_.size(); }

  KERNELCORE_INLINE std::uint32_t find(Index feature) const { return slots_[slot_of(feature)]; }

  // The feature's number, which is the next one if the feature is new.
  std::uint32_t insert(Index feature) {
    if (const std::uint32_t known = find(feature)) return known;
    features_.push_back(feature);
    const bool grow = slots_per_feature_ * size() > std::ssize(slots_);
    if (grow) slots_.assign(2 * slots_.size(), 0);
    for (Index number = grow ? 1 : size() - 1; number < size(); ++number) {
      slots_[slot_of(features_[number])] = std::uint32_t(number);
    }
    return std::uint32_t(size() - 1);
  }

  void warm() const { prefetch_all(slots_), prefetch_all(features_); }

 private:
  static constexpr std::size_t kFirstSlots = 256;

  // The feature's slot, or the empty one that it would take.
  KERNELCORE_INLINE std::size_t slot_of(Index feature) const {
    for (std::uint64_t probe = feature * 0x9e3779b97f4a7c15ull >> 32;; ++probe) {
      const std::size_t slot = probe & (slots_.size() - 1);
      // One branch serves both ends of the search, so that it is predicted well.
      const std::uint64_t differs = features_[slots_[slot]] ^ feature;
      if (std::min<std::uint64_t>(slots_[slot], differs) == 0) return slot;
    }
  }

  Index slots_per_feature_;
  std::vector<std::uint32_t> slots_;
  std::vector<Index> features_;
};

}  // namespace kernelcore
