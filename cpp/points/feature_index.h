// The values of at most kBlock sparse points, looked up by feature.
//
// A feature that many of the points have is kept as a dense row. The rest are kept in groups of
// four, padded with zeros, since the cost of a short loop lies in guessing its length.
#pragma once

#include <span>
#include <stdexcept>
#include <utility>

#include "points/feature_table.h"
#include "points/sparse_rows.h"
#include "tile/shape.h"

namespace kernelcore {

// One stored value of the point that is being compared with the indexed ones.
struct Query {
  double value, factor;
};

class FeatureIndex {
  using V = Vec<double>;

 public:
  static constexpr Index kGroup = 4, kMostQueries = 64;

  FeatureIndex() = default;

  // Of `count` rows from `first` on.
  template <class T>
  FeatureIndex(const SparseRows<T>& rows, Index first, Index count) : points_in_block_(count) {
    const Index begin = rows.starts[first], end = rows.starts[first + count];
    if (end - begin > UINT32_MAX / kMostPadding) {
      throw std::length_error("The sparse rows are too full. Pass them dense.");
    }
    std::vector<std::uint32_t> numbers(end - begin);
    for (Index p = begin; p < end; ++p) numbers[p - begin] = table_.insert(rows.features[p]);
    std::vector<std::uint32_t> counts(table_.size());
    for (const std::uint32_t number : numbers) ++counts[number];

    run_starts_.push_back(0);
    for (const std::uint32_t points : counts) {
      const Index length = points > kMostSparse ? kBlock : round_up(points, kGroup);
      run_starts_.push_back(run_starts_.back() + std::uint32_t(length));
    }
    values_.resize(run_starts_.back());
    points_.resize(run_starts_.back());
    for (std::size_t p = 0; p < points_.size(); ++p) points_[p] = std::uint8_t(kBlock + p % kGroup);

    std::vector<std::uint32_t> next = run_starts_;
    for (Index point = 0; point < count; ++point) {
      for (Index p = rows.starts[first + point]; p < rows.starts[first + point + 1]; ++p) {
        const std::uint32_t number = numbers[p - begin];
        const Index place = counts[number] > kMostSparse ? next[number] + point : next[number]++;
        values_[place] = rows.values[p];
        points_[place] = std::uint8_t(point);
      }
    }
  }

  void warm() const {
    prefetch_all(values_), prefetch_all(points_), prefetch_all(run_starts_), table_.warm();
  }

  // For each p < count <= kMostQueries, with q = query(p) and y point j's value of features[p]:
  // sums[j] += q.factor Metric::shared(q.value, y). Padding goes to kGroup sums after the kBlock.
  template <class Metric, class Queries>
  void add_shared(const Index* features, const Queries& query, Index count, double* sums) const {
    Match dense[kMostQueries], sparse[kMostQueries];
    Index denses = 0, sparses = 0;
    for (Index p = 0; p < count; ++p) {
      const std::uint32_t number = table_.find(features[p]);
      const std::uint32_t begin = run_starts_[number], end = run_starts_[number + 1];
      dense[denses] = sparse[sparses] = {begin, end, query(p)};
      denses += end - begin == kBlock;
      sparses += end - begin - 1 < kBlock - 1;
    }
    add_dense<Metric>(std::span(dense, denses), sums);
    // Each round adds one group of every match that has any left.
    while (sparses > 0) {
      for (Match match : std::span(sparse, std::exchange(sparses, 0))) {
        for (Index k = 0; k < kGroup; ++k, ++match.begin) {
          const double shared = Metric::shared(match.query.value, values_[match.begin]);
          sums[points_[match.begin]] += match.query.factor * shared;
        }
        sparse[sparses] = match;
        sparses += match.begin < match.end;
      }
    }
  }

 private:
  // A dense row costs as much as this many values in groups.
  static constexpr Index kMostSparse = kBlock / V::size / 2;
  // The places that one value can take up.
  static constexpr Index kMostPadding = std::max(kGroup, kBlock / kMostSparse);
  static constexpr Index kSlotsPerFeature = 4;
  static_assert(kBlock + kGroup <= 256);

  struct Match {
    std::uint32_t begin, end;
    Query query;
  };

  template <class Metric>
  void add_dense(std::span<const Match> matches, double* sums) const {
    constexpr Index vectors = 3 * kPanelVectors;
    for (Index left = 0; left < points_in_block_; left += vectors * V::size) {
      V totals[vectors];
      KERNELCORE_UNROLL
      for (Index j = 0; j < vectors; ++j) totals[j] = V::load(sums + left + j * V::size);
      for (const Match& match : matches) {
        const double* y = &values_[match.begin + left];
        KERNELCORE_UNROLL
        for (Index j = 0; j < vectors; ++j) {
          const V shared = Metric::shared(V(match.query.value), V::load(y + j * V::size));
          totals[j] = fma(match.query.factor, shared, totals[j]);
        }
      }
      KERNELCORE_UNROLL
      for (Index j = 0; j < vectors; ++j) totals[j].store(sums + left + j * V::size);
    }
  }

  Index points_in_block_ = 0;
  FeatureTable table_{kSlotsPerFeature};
  // The feature with number f has the places from run_starts_[f] up to run_starts_[f + 1].
  std::vector<std::uint32_t> run_starts_;
  std::vector<std::uint8_t> points_;
  std::vector<double> values_;
};

}  // namespace kernelcore
