// Sparse samples, and the forms of them that the tile engine reads. As with dense ones, no form
// depends on a kernel or its parameters.
#pragma once

#include "points/dense.h"
#include "points/sparse_rows.h"
#include "runtime/lazy.h"
#include "runtime/team.h"

namespace kernelcore {

class FeatureIndex;
template <class T>
struct SplitPoints;

template <class T>
class SparsePoints {
 public:
  // It refers to `rows`, which must outlive it and not change.
  explicit SparsePoints(SparseRows<T> rows);

  // The chosen points of `whole`, in memory of their own.
  SparsePoints(const SparsePoints& whole, std::span<const Index> chosen);
  ~SparsePoints();

  Index size() const { return rows_.rows; }
  Index features() const { return rows_.cols; }
  const SparseRows<T>& rows() const { return rows_; }

  // One for each kBlock points.
  const std::vector<FeatureIndex>& indices() const;

  const std::vector<double>& squared_norms() const;

  const std::vector<double>& absolute_sums() const;

  // The points split at their dominant features, or null if they have none.
  const std::shared_ptr<const SplitPoints<T>>& own_split() const;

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

  SplitPoints(const SparseRows<T>& from, std::vector<Index> chosen);
  SplitPoints(const SplitPoints&) = delete;

 private:
  std::vector<T> dense_values_, rest_values_;
  std::vector<Index> starts_, rest_features_;
};

}  // namespace kernelcore
