// Sums of windows for a few queries, to which tiles of squared distances are added.
//
// Under a window with a tail, a sum is kept as a multiple of its largest term so far, and that term
// as a logarithm. So a density of exp(-3799) keeps all of its digits.
#pragma once

#include "kernels/node.h"
#include "stats/windows.h"

namespace kernelcore {

// It stands for the logarithm of zero wherever two logarithms are subtracted.
inline constexpr double kLowestLog = std::numeric_limits<double>::lowest();

// Of the columns of one tile, with zeros up to its full width.
struct TileWeights {
  const double *plain, *logarithms;
};

template <class W>
class RunningSums {
  using V = Vec<double>;

 public:
  // There is room for `count` queries and the rest of their last vector.
  RunningSums(W window, Index count, bool without_copies)
      : window_(window), without_copies_(without_copies) {
    std::fill_n(multiples_, round_up(count, V::size), 0.);
    std::fill_n(log_units_, round_up(count, V::size), windows::Compact<W> ? 0 : kLowestLog);
  }

  // One row of a tile, which it overwrites.
  void add_row(Index query, double* distances, Index cols, TileWeights weights) {
    const Index width = round_up(cols, kStep);
    std::fill(distances + cols, distances + width, kUnbounded);
    for (Index j = 0; without_copies_ && j < width; j += V::size) {
      const V r2 = V::load(distances + j);
      if_less(0, r2, r2, kUnbounded).store(distances + j);
    }
    if constexpr (windows::Compact<W>) {
      multiples_[query] += sum_over(width, [=, window = window_](Index j) {
        return V::load(weights.plain + j) * window.value(V::load(distances + j));
      });
    } else {
      const double top = to_log_terms(distances, width, weights.logarithms);
      double& log_unit = log_units_[query];
      if (top < log_unit - kNegligible) return;
      if (top > log_unit) multiples_[query] *= std::exp(log_unit - top), log_unit = top;
      multiples_[query] += sum_over(
          width, [=, unit = V(log_unit)](Index j) { return exp(V::load(distances + j) - unit); });
    }
  }

  // Adds multiple exp(log_unit) for one query in each lane, from `first` on.
  void add(Index first, V multiple, V log_unit) {
    const V before = V::load(log_units_ + first), after = max(before, log_unit);
    (V::load(multiples_ + first) * exp(before - after) + multiple * exp(log_unit - after))
        .store(multiples_ + first);
    after.store(log_units_ + first);
  }

  V logarithms(Index first) const {
    return V::load(log_units_ + first) + log(V::load(multiples_ + first));
  }

 private:
  static constexpr Index kStep = kBatch * V::size;
  // Even 2^31 terms of this logarithm would not change a sum of 1.
  static constexpr double kNegligible = 60;

  template <class Term>
  static KERNELCORE_INLINE double sum_over(Index width, const Term& term) {
    V totals[kBatch];
    std::fill_n(totals, kBatch, V(0));
    for (Index j = 0; j < width; j += kStep) {
      KERNELCORE_UNROLL
      for (Index k = 0; k < kBatch; ++k) totals[k] = totals[k] + term(j + k * V::size);
    }
    for (Index k = 1; k < kBatch; ++k) totals[0] = totals[0] + totals[k];
    return sum(totals[0]);
  }

  // Replaces each distance by the logarithm of its term, and returns the largest.
  double to_log_terms(double* distances, Index width, const double* log_weights) const {
    const W window = window_;
    V tops[kBatch];
    std::fill_n(tops, kBatch, V(kLowestLog));
    for (Index j = 0; j < width; j += kStep) {
      KERNELCORE_UNROLL
      for (Index k = 0; k < kBatch; ++k) {
        const Index at = j + k * V::size;
        const V term = window.logarithm(V::load(distances + at)) + V::load(log_weights + at);
        term.store(distances + at);
        tops[k] = max(tops[k], term);
      }
    }
    for (Index k = 1; k < kBatch; ++k) tops[0] = max(tops[0], tops[k]);
    return largest(tops[0]);
  }

  const W window_;
  const bool without_copies_;
  double multiples_[kBlock], log_units_[kBlock];
};

}  // namespace kernelcore
