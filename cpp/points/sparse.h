// Sparse samples, and the forms of them that the tile engine reads. As with dense ones, no form
// depends on a kernel or its parameters.
#pragma once

#include "points/feature_index.h"
#include "runtime/lazy.h"
#include "runtime/team.h"

namespace kernelcore {

template <class T>
class SparsePoints {
 public:
  // It refers to `rows`, which must outlive it and not change.
  explicit SparsePoints(SparseRows<T> rows) : rows_(rows) {}

  // The chosen points of `whole`, in memory of their own.
  SparsePoints(const SparsePoints& whole, std::span<const Index> chosen) : starts_{0} {
    const SparseRows<T>& from = whole.rows_;
    for (const Index i : chosen) {
      const Index begin = from.starts[i], end = from.starts[i + 1];
      features_.insert(features_.end(), from.features + begin, from.features + end);
      values_.insert(values_.end(), from.values + begin, from.values + end);
      starts_.push_back(values_.size());
    }
    rows_ = {starts_.data(), features_.data(), values_.data(), std::ssize(chosen), from.cols};
  }

  Index size() const { return rows_.rows; }
  Index features() const { return rows_.cols; }
  const SparseRows<T>& rows() const { return rows_; }

  // One for each kBlock points.
  const std::vector<FeatureIndex>& indices() const {
    return indices_.get([&] {
      std::vector<FeatureIndex> blocks(ceil_div(size(), kBlock));
      for_ranges(size(), kBlock, kIndexWork * rows_.stored(), [&](Index first, Index count) {
        blocks[first / kBlock] = FeatureIndex(rows_, first, count);
      });
      return blocks;
    });
  }

  const std::vector<double>& squared_norms() const {
    return squared_norms_.get([&] { return row_sums([](Index, double x) { return x * x; }); });
  }

  const std::vector<double>& absolute_sums() const {
    return absolute_sums_.get(
        [&] { return row_sums([](Index, double x) { return std::abs(x); }); });
  }

  // For each point, the sum of term(feature, value) over its stored values.
  template <class Term>
  std::vector<double> row_sums(const Term& term) const {
    std::vector<double> sums(size());
    for_ranges(size(), kBlock, kCopyWork * rows_.stored(), [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) {
        double total = 0;
        for (Index p = rows_.starts[i]; p < rows_.starts[i + 1]; ++p) {
          total += term(rows_.features[p], rows_.values[p]);
        }
        sums[i] = total;
      }
    });
    return sums;
  }

 private:
  std::vector<Index> starts_, features_;
  std::vector<T> values_;
  SparseRows<T> rows_;
  Lazy<std::vector<FeatureIndex>> indices_;
  Lazy<std::vector<double>> squared_norms_, absolute_sums_;
};

}  // namespace kernelcore
