// A metric between sparse points, at the cost of the features that two points share.
//
// A sum over features is each point's metric against zero, plus a correction wherever both are
// non-zero. Each block of columns keeps an index from a feature to its points, which finds those
// places. As with the dense expansion, entries that cancel are recomputed from differences.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <utility>

#include "kernels/build.h"
#include "kernels/expansion.h"

namespace kernelcore {

// The weighted values of at most kBlock points, looked up by feature. A feature that many of them
// have is kept as a dense row. The rest are kept in groups of four, padded with zeros, since the
// cost of a short loop lies in guessing its length.
class FeatureIndex {
  using V = Vec<double>;

 public:
  struct Entry {
    Index feature, point;
    double value;
  };
  struct Match {
    std::uint32_t begin, end;
    double x;
  };
  static constexpr Index kGroup = 4, kBatch = 64;

  FeatureIndex() = default;
  explicit FeatureIndex(std::vector<Entry> entries) : runs_{{-1, 0, 0}} {
    std::ranges::sort(entries, {}, &Entry::feature);
    for (auto first = entries.begin(), last = first; first != entries.end(); first = last) {
      while (last != entries.end() && last->feature == first->feature) ++last;
      const bool dense = last - first > kBlock / V::size / 2;
      const Index begin = values_.size(),
                  end = begin + (dense ? kBlock : round_up(last - first, kGroup));
      if (end > UINT32_MAX)
        throw std::length_error("The sparse rows are too full. Pass them dense.");
      values_.resize(end);
      for (Index p = begin; p < end; ++p) points_.push_back(kBlock + p % kGroup);
      for (auto entry = first; entry != last; ++entry) {
        const Index place = begin + (dense ? entry->point : entry - first);
        values_[place] = entry->value;
        points_[place] = std::uint8_t(entry->point);
      }
      runs_.push_back({first->feature, std::uint32_t(begin), std::uint32_t(end)});
    }
    slots_.resize(std::bit_ceil(4 * runs_.size()));
    for (std::uint32_t i = 1; i < runs_.size(); ++i) slots_[find(runs_[i].feature)] = i;
  }

  // Streaming the whole index into cache is quicker than missing it line by line.
  void warm() const {
    const auto fetch = [](const auto& array) {
      for (std::size_t i = 0; i < array.size(); i += 64 / sizeof array[0]) prefetch(&array[i]);
    };
    fetch(values_), fetch(points_), fetch(runs_), fetch(slots_);
  }

  // sums[j] += Metric::shared(x(p), point j's value of features[p]), for p < count <= kBatch.
  // Padding goes to kGroup spare sums after the first kBlock.
  template <class Metric, class Values>
  void add_shared(const Index* features, const Values& x, Index count, double* sums) const {
    Match dense[kBatch], sparse[kBatch];
    Index denses = 0, sparses = 0;
    for (Index p = 0; p < count; ++p) {
      const Run run = runs_[slots_[find(features[p])]];
      dense[denses] = sparse[sparses] = {run.begin, run.end, x(p)};
      denses += run.end - run.begin == kBlock;
      sparses += run.end - run.begin - 1 < kBlock - 1;
    }
    constexpr Index vectors = 3 * kPanelVectors;
    for (Index left = 0; left < kBlock; left += vectors * V::size) {
      V totals[vectors];
      KERNELCORE_UNROLL
      for (Index j = 0; j < vectors; ++j) totals[j] = V::load(sums + left + j * V::size);
      for (const Match& match : std::span(dense, denses)) {
        const double* y = &values_[match.begin + left];
        KERNELCORE_UNROLL
        for (Index j = 0; j < vectors; ++j) {
          totals[j] = totals[j] + Metric::shared(V(match.x), V::load(y + j * V::size));
        }
      }
      KERNELCORE_UNROLL
      for (Index j = 0; j < vectors; ++j) totals[j].store(sums + left + j * V::size);
    }
    // Each round adds one group of every match that has any left.
    while (sparses > 0) {
      for (Match match : std::span(sparse, std::exchange(sparses, 0))) {
        for (Index k = 0; k < kGroup; ++k, ++match.begin) {
          sums[points_[match.begin]] += Metric::shared(match.x, values_[match.begin]);
        }
        sparse[sparses] = match;
        sparses += match.begin < match.end;
      }
    }
  }

 private:
  struct Run {
    Index feature;
    std::uint32_t begin, end;
  };

  // The feature's slot in an open-addressed table, or the empty one that it would take.
  KERNELCORE_INLINE std::size_t find(Index feature) const {
    for (std::uint64_t probe = feature * 0x9e3779b97f4a7c15ull >> 32;; ++probe) {
      const std::size_t slot = probe & (slots_.size() - 1);
      const std::uint64_t differs = runs_[slots_[slot]].feature ^ feature;
      if (std::min<std::uint64_t>(slots_[slot], differs) == 0) return slot;
    }
  }

  static_assert(kBlock + kGroup <= 256);
  std::vector<std::uint32_t> slots_;  // Places in runs_, whose first is empty.
  std::vector<Run> runs_;
  std::vector<std::uint8_t> points_;
  std::vector<double> values_;
};

// Sums are in double for either T, since they are too irregular to gain from narrow lanes.
template <class Metric, class T>
class SparseMetric : public Node<T> {
  static constexpr bool kDistance = !std::is_same_v<Metric, DotProduct>;

 public:
  SparseMetric(SparseRows<T> x, SparseRows<T> y, std::vector<T> weights)
      : x_(x), y_(y), weights_(std::move(weights)), blocks_(ceil_div(y.rows, kBlock)) {
    x_alone_ = against_zero(x);
    y_alone_ = against_zero(y);
    for_ranges(y.rows, kBlock, 1e3 * y.starts[y.rows], [&](Index first, Index count) {
      std::vector<FeatureIndex::Entry> entries;
      for (Index j = 0; j < count; ++j) {
        for (Index p = y.starts[first + j]; p < y.starts[first + j + 1]; ++p) {
          entries.push_back({y.features[p], j, weighted(y, p)});
        }
      }
      blocks_[first / kBlock] = FeatureIndex(std::move(entries));
    });
  }

  Needs needs() const override {
    return {.work = 32 + 2. * x_.starts[x_.rows] / std::max<Index>(1, x_.rows),
            .tall = true,
            .bound = Metric::bound};
  }

  void evaluate(const Tile& tile, T* out) const override {
    const FeatureIndex& block = blocks_[tile.first_col / kBlock];
    if (tile.rows.count > kBlock / 4) block.warm();
    const double* y_alone = &y_alone_[tile.first_col];
    for (Index i = 0; i < tile.rows.count; ++i, out += kBlock) {
      const Index row = tile.rows[i], begin = x_.starts[row], end = x_.starts[row + 1];
      alignas(64) double sums[kBlock + FeatureIndex::kGroup] = {};
      for (Index first = begin; first < end; first += FeatureIndex::kBatch) {
        const auto x = [&](Index p) { return weighted(x_, first + p); };
        block.add_shared<Metric>(x_.features + first, x,
                                 std::min(FeatureIndex::kBatch, end - first), sums);
      }
      const double x_alone = x_alone_[row];
      const double share = std::min(0.25, trusted_share<double>(end - begin + 8));
      Index doubts = 0;
      for (Index j = 0; j < tile.cols; ++j) {
        sums[j] += x_alone + y_alone[j];
        doubts += !(sums[j] > share * (x_alone + y_alone[j]));
        out[j] = T(sums[j]);
      }
      for (Index j = 0; kDistance && doubts > 0 && j < tile.cols; ++j) {
        if (sums[j] > share * (x_alone + y_alone[j])) continue;
        out[j] = T(exact(x_, row, y_, tile.first_col + j));
      }
    }
  }

  void diagonal(const Tile& tile, T* out) const override {
    for (Index j = 0, i = tile.first_col; j < tile.cols; ++j, ++i) out[j] = T(exact(x_, i, y_, i));
  }

 private:
  double weight(Index feature) const { return weights_[weights_.size() == 1 ? 0 : feature]; }
  double weighted(const SparseRows<T>& a, Index p) const {
    return a.values[p] * weight(a.features[p]);
  }

  // By merging two rows, with every lane of the metric's step doing the same.
  double exact(const SparseRows<T>& a, Index i, const SparseRows<T>& b, Index j) const {
    constexpr Index none = std::numeric_limits<Index>::max();
    Vec<double> total = 0;
    for (Index p = a.starts[i], q = b.starts[j];;) {
      const Index left = p < a.starts[i + 1] ? a.features[p] : none;
      const Index right = q < b.starts[j + 1] ? b.features[q] : none, k = std::min(left, right);
      if (k == none) return smallest(total);
      const T x = left == k ? a.values[p++] : 0, y = right == k ? b.values[q++] : 0;
      total = Metric::template step<Vec<double>>(total, x, y, weight(k));
    }
  }

  std::vector<double> against_zero(const SparseRows<T>& a) const {
    const Index empty[2] = {};
    std::vector<double> values(a.rows);
    for_ranges(a.rows, kBlock, 64. * a.starts[a.rows], [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) values[i] = exact(a, i, {empty}, 0);
    });
    return values;
  }

  const SparseRows<T> x_, y_;
  const std::vector<T> weights_;
  std::vector<FeatureIndex> blocks_;
  std::vector<double> x_alone_, y_alone_;
};

}  // namespace kernelcore
