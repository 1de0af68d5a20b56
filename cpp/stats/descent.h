// A packet of queries on its way down a tree of buckets, with one query in each lane.
//
// At a node, the mean of a window over its points lies between two bounds. A window that is convex
// in the squared distance is at least its value at the mean, and at most its chord there. If these
// are close enough for a query, their midpoint settles the node. Only the other queries go on to
// its children, and in the end to a tile.
// These bounds meet to second order in the spread of the distances, where the window's values at
// the least and the greatest distance meet only to first order.
//
// A node of weight w may be off by w times: a share of its own mean window, the same share of the
// query's whole sum, and the absolute tolerance. As the weights add up to 1, the errors add up to
// twice that share of the sum, plus that tolerance. The sum is known from below by what has been
// added so far, and by any node's lower bound.
#pragma once

#include <array>

#include "stats/buckets.h"
#include "stats/running_sums.h"
#include "stats/windows.h"

namespace kernelcore {

template <class W>
class Descent {
  using V = Vec<double>;

 public:
  // The packet is these rows of `queries`, at most kBlock.
  Descent(const Buckets& buckets, Matrix<const double> queries, Rows packet, Bandwidth bandwidth,
          const SumOptions& options, RunningSums<W>& sums)
      : buckets_(buckets),
        window_(bandwidth),
        scale_(bandwidth.scale),
        without_copies_(options.without_copies),
        count_(packet.count),
        lanes_(round_up(count_, V::size)),
        // What has been added so far may itself be too large by the tolerance.
        share_(std::clamp(options.relative / (2 + options.relative), kLeastShare, 0.5)),
        log_share_(std::log(share_)),
        log_absolute_(options.log_absolute + std::log1p(-share_)),
        features_(queries.cols * lanes_),
        sums_(sums) {
    for (Index i = 0; i < lanes_; ++i) {
      const double* query = queries.row(packet[std::min(i, count_ - 1)]);
      for (Index k = 0; k < queries.cols; ++k) features_[k * lanes_ + i] = query[k];
    }
    std::fill_n(log_floors_.begin(), lanes_, kLowestLog);
  }

  // Learns a lower bound on one query's sum from a node near it, and adds nothing.
  void glance_at(Index id, Index query) {
    if (buckets_.is_measured(id)) bound_node(id, query / V::size * V::size);
  }

  // Calls take_tile(leaf, queries) for each bucket, with the queries that need its every point.
  // Returns how many bounds it has computed.
  template <class TakeTile>
  double run(const TakeTile& take_tile) {
    Open all;
    for (Index i = 0; i < lanes_; ++i) all[i] = i < count_;
    visit(0, all, take_tile);
    return bounds_computed_;
  }

 private:
  // An error at the level of rounding is always allowed, so even an exact sum skips far nodes.
  static constexpr double kLeastShare = 2 * std::numeric_limits<double>::epsilon();

  // For each query, 1 if a node is still to be added to its sum, and else 0.
  using Open = std::array<double, kBlock>;

  // On the mean of the window over a node. The two bounds are multiples of exp(log_unit).
  struct Bounds {
    V lower, upper, log_lower, log_unit = 0;
    V holds = 1;  // Or 0, where the node may have both copies of the query and other points.
  };

  // Where the mean lies between the extremes, from 0 to 1. If that is unknown, 0 is safe.
  static V place_of_mean(const Buckets::Distances& r2) {
    const V place = (r2.mean - r2.least) / (r2.greatest - r2.least);
    return if_less(0, place, if_less(r2.greatest, kUnbounded, place, 0), 0);
  }

  KERNELCORE_INLINE Bounds bound_window(const Buckets::Distances& r2) const {
    if constexpr (windows::Compact<W>) {
      const V nearest = window_.value(r2.least), furthest = window_.value(r2.greatest);
      if constexpr (W::bend == windows::Bend::step) {
        return {.lower = furthest, .upper = nearest, .log_lower = log(furthest)};
      }
      const V lower = window_.value(r2.mean);
      V upper = fma(place_of_mean(r2), furthest - nearest, nearest);
      if constexpr (W::bend == windows::Bend::straight_inside) {
        upper = if_less(0, furthest, lower, upper);
      }
      return {.lower = lower, .upper = upper, .log_lower = log(lower)};
    } else {
      const V log_unit = max(window_.logarithm(r2.least), kLowestLog);
      const V log_lower = window_.logarithm(r2.mean);
      const V nearest = if_less(r2.least, kUnbounded, 1, 0);
      const V furthest = exp(window_.logarithm(r2.greatest) - log_unit);
      const V upper = fma(place_of_mean(r2), furthest - nearest, nearest);
      return {.lower = exp(min(log_lower - log_unit, 0)),
              .upper = upper,
              .log_lower = log_lower,
              .log_unit = log_unit};
    }
  }

  // A node of nothing but copies of the query adds zero, and one that may hold some has no bounds.
  static KERNELCORE_INLINE Bounds leaving_out_copies(Bounds all, const Buckets::Distances& r2) {
    const auto if_no_copy = [&](V yes, V no) { return if_less(0, r2.least, yes, no); };
    return {.lower = if_no_copy(all.lower, 0),
            .upper = if_no_copy(all.upper, 0),
            .log_lower = if_no_copy(all.log_lower, kLowestLog),
            .log_unit = if_no_copy(all.log_unit, kLowestLog),
            .holds = if_no_copy(1, if_less(0, r2.greatest, 0, 1))};
  }

  // Bounds the node for the queries from `first` on, and raises the floors under their sums.
  KERNELCORE_INLINE Bounds bound_node(Index id, Index first) {
    const Buckets::Distances r2 = buckets_.distances(id, &features_[first], lanes_, scale_);
    Bounds bounds = bound_window(r2);
    if (without_copies_) bounds = leaving_out_copies(bounds, r2);
    double* floors = &log_floors_[first];
    max(V::load(floors), bounds.log_lower + buckets_.log_weight(id)).store(floors);
    bounds_computed_ += V::size;
    return bounds;
  }

  // Adds the node for those of the open queries that its bounds can settle, and returns the rest.
  V settle(Index id, Index first, V open) {
    const Bounds bounds = bound_node(id, first);
    const V log_floor = max(V::load(&log_floors_[first]), sums_.logarithms(first));
    const V log_allowed = max(log_floor + log_share_, log_absolute_);
    const V allowed = share_ * bounds.lower + exp(min(log_allowed - bounds.log_unit, 0));
    const V settled = if_less(allowed, 0.5 * (bounds.upper - bounds.lower), 0, open * bounds.holds);
    const V mean = settled * 0.5 * (bounds.lower + bounds.upper);
    if (largest(mean) > 0) {
      sums_.add(first, mean,
                if_less(0, mean, bounds.log_unit + buckets_.log_weight(id), kLowestLog));
    }
    return open - settled;
  }

  bool left_is_nearer(Index id, Index query) const {
    const auto mean_distance = [&](Index child) {
      const Index first = query / V::size * V::size;
      return smallest(buckets_.distances(child, &features_[first], lanes_, scale_).mean);
    };
    return mean_distance(Buckets::left(id)) <= mean_distance(buckets_.right(id));
  }

  template <class TakeTile>
  void visit(Index id, const Open& before, const TakeTile& take_tile) {
    Open open;
    Index queries[kBlock], count = 0;
    for (Index first = 0; first < lanes_; first += V::size) {
      V lanes = V::load(&before[first]);
      if (largest(lanes) > 0 && buckets_.is_measured(id)) lanes = settle(id, first, lanes);
      lanes.store(&open[first]);
    }
    for (Index i = 0; i < count_; ++i) queries[count] = i, count += open[i] > 0;
    if (count == 0) return;
    if (buckets_.is_leaf(id)) {
      return take_tile(buckets_.nodes()[id].first_leaf, std::span<const Index>(queries, count));
    }
    // The nearer child comes first, since what it adds to the sums may settle the other.
    Index children[] = {Buckets::left(id), buckets_.right(id)};
    if (!left_is_nearer(id, queries[count / 2])) std::swap(children[0], children[1]);
    for (const Index child : children) visit(child, open, take_tile);
  }

  const Buckets& buckets_;
  const W window_;
  const double scale_;
  const bool without_copies_;
  const Index count_, lanes_;
  const double share_, log_share_, log_absolute_;
  const Buffer<double> features_;  // A row of the packet's values for each.
  RunningSums<W>& sums_;
  std::array<double, kBlock> log_floors_;
  double bounds_computed_ = 0;
};

}  // namespace kernelcore
