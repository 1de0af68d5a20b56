// Sparse samples, and the forms of them that the tile engine reads. As with dense ones, no form
// depends on a kernel or its parameters.
#pragma once

#include "points/dense.h"
#include "points/dominant.h"
#include "points/feature_index.h"
#include "runtime/lazy.h"
#include "runtime/team.h"

namespace kernelcore {

template <class T>
struct SplitPoints;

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

  // The points split at their dominant features, or null if they have none.
  const std::shared_ptr<const SplitPoints<T>>& own_split() const {
    return own_split_.get([&] {
      std::vector<Index> features = dominant_features(rows_);
      return features.empty() ? nullptr
                              : std::make_shared<const SplitPoints<T>>(rows_, std::move(features));
    });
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
  Lazy<std::shared_ptr<const SplitPoints<T>>> own_split_;
};

// Sparse points in two parts: some features as dense points, and the rest under their old numbers.
template <class T>
struct SplitPoints {
  std::vector<Index> features;  // Those of the dense part, in rising order.
  std::shared_ptr<const DensePoints<T>> dense;
  std::shared_ptr<const SparsePoints<T>> rest;

  SplitPoints(const SparseRows<T>& from, std::vector<Index> chosen)
      : features(std::move(chosen)), dense_values_(from.rows * features.size()), starts_{0} {
    const Index width = features.size();
    for (Index i = 0; i < from.rows; ++i) {
      for (Index p = from.starts[i], k = 0; p < from.starts[i + 1]; ++p) {
        while (k < width && features[k] < from.features[p]) ++k;
        if (k < width && features[k] == from.features[p]) {
          dense_values_[i * width + k] = from.values[p];
        } else {
          rest_features_.push_back(from.features[p]), rest_values_.push_back(from.values[p]);
        }
      }
      starts_.push_back(rest_values_.size());
    }
    dense = std::make_shared<const DensePoints<T>>(
        Matrix<const T>{dense_values_.data(), from.rows, width, width});
    rest = std::make_shared<const SparsePoints<T>>(SparseRows<T>{
        starts_.data(), rest_features_.data(), rest_values_.data(), from.rows, from.cols});
  }
  SplitPoints(const SplitPoints&) = delete;

 private:
  std::vector<T> dense_values_, rest_values_;
  std::vector<Index> starts_, rest_features_;
};

}  // namespace kernelcore
