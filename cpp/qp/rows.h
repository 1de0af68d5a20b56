// The kernel as the solver sees it: square blocks, and sums of rows.
//
// Most kernels are quicker to compute again than to read from memory. The caller knows which, and
// grants a cache only to the others.
//
// A block is a subset of the one matrix, as is the matrix of a pair of classes. So no map of the
// samples runs twice.
#pragma once

#include "qp/linear.h"
#include "qp/row_cache.h"

namespace kernelcore::qp {

class KernelRows {
 public:
  KernelRows(KernelMatrix<double> matrix, double cache_bytes)
      : matrix_(std::move(matrix)),
        cache_bytes_(cache_bytes),
        cache_(matrix_, cache_bytes),
        factors_(matrix_.factors()) {
    const auto suits = [](const auto& sides) { return suits_weights(*sides.x); };
    if (factors_ && !std::visit(suits, *factors_)) factors_.reset();
  }

  Index size() const { return matrix_.rows; }
  Index cache_capacity() const { return cache_.capacity(); }

  // Some of the rows. They take over the memory of the cache.
  KernelRows subset(const std::vector<Index>& rows) {
    cache_.clear();
    return {matrix_.subset(rows), cache_bytes_};
  }

  // What `block` costs.
  double block_work(const std::vector<Index>& rows) const {
    const double entry = pays_to_fetch(rows) ? 0 : matrix_.work() / 2;
    return (entry + 4 * kCopyWork) * rows.size() * rows.size();
  }

  // out = K[rows, rows]
  void block(const std::vector<Index>& rows, Matrix<double> out) {
    if (!pays_to_fetch(rows)) return store_symmetric(matrix_.subset(rows), out, true);
    const std::vector<const double*> found = cache_.fetch(rows);
    for_ranges(out.rows, kStrip, 4 * kCopyWork * out.rows * out.cols,
               [&](Index first, Index count) {
                 for (Index i = first; i < first + count; ++i) {
                   for (Index j = 0; j < out.cols; ++j) out(i, j) = found[i][rows[j]];
                 }
               });
  }

  // K weights, for weights that are mostly zero.
  std::vector<double> times(const std::vector<double>& weights) {
    std::vector<Index> held, others;
    for (Index i = 0; i < size(); ++i) {
      if (weights[i] != 0) (cache_.holds(i) ? held : others).push_back(i);
    }
    std::vector<double> sums(size());
    // The rows that the cache holds come first, before the others can push them out.
    add_through_cache(held, weights, sums);
    if (cache_.capacity() >= kStrip && !factors_) {
      add_through_cache(others, weights, sums);
    } else if (!others.empty()) {
      add_afresh(others, weights, sums);
    }
    return sums;
  }

 private:
  // The cache is filled for a block if the missing rows take at most this many times its entries.
  static constexpr Index kFetchedPerEntry = 4;

  bool pays_to_fetch(const std::vector<Index>& rows) const {
    const Index count = rows.size();
    if (count > cache_.capacity() || count >= size()) return false;
    const Index missing = std::ranges::count_if(rows, [&](Index i) { return !cache_.holds(i); });
    return missing * size() <= kFetchedPerEntry * count * count;
  }

  void add_through_cache(std::span<const Index> rows, const std::vector<double>& weights,
                         std::vector<double>& sums) {
    while (!rows.empty()) {
      const auto batch = rows.first(std::min(cache_.capacity(), std::ssize(rows)));
      const std::vector<const double*> found = cache_.fetch(batch);
      for_ranges(size(), 4 * kBlock, kCopyWork * size() * found.size(),
                 [&](Index first, Index count) {
                   for (Index i = 0; i < std::ssize(found); ++i) {
                     add_multiple(weights[batch[i]], found[i] + first, count, &sums[first]);
                   }
                 });
      rows = rows.subspan(batch.size());
    }
  }

  void add_afresh(const std::vector<Index>& rows, const std::vector<double>& weights,
                  std::vector<double>& sums) const {
    std::vector<double> chosen;
    for (const Index row : rows) chosen.push_back(weights[row]);
    if (!factors_)
      return combine(matrix_, {0, std::ssize(rows), rows.data()}, chosen.data(), sums.data());
    std::visit(
        [&](const auto& sides) { combine_by_weights(*sides.x, rows, chosen.data(), sums.data()); },
        *factors_);
  }

  const KernelMatrix<double> matrix_;
  const double cache_bytes_;
  RowCache cache_;
  std::optional<AnySides<double>> factors_;
};

}  // namespace kernelcore::qp
