// A metric between sparse points, at the cost of the features that two points share.
//
// A sum over features is each point's metric against zero, plus a correction wherever both are
// non-zero. As with the dense expansion, entries that cancel are recomputed from differences. Sums
// are in double for either T, since they are too irregular to gain from narrow lanes.
#pragma once

#include "kernels/expansion.h"
#include "points/feature_index.h"

namespace kernelcore {

// One for all features, or one for each.
template <class T>
struct SparseScales {
  std::span<const T> scales;
  double operator[](Index feature) const { return scales[scales.size() == 1 ? 0 : feature]; }
};

// The term of one feature, with every lane of the metric's step doing the same.
template <class Metric>
double metric_term(double x, double y, double scale) {
  return smallest(Metric::template step<Vec<double>>(0, x, y, scale));
}

template <class Metric, class T>
double sparse_metric(const SparseRows<T>& a, Index i, const SparseRows<T>& b, Index j,
                     SparseScales<T> scales) {
  Vec<double> total = 0;
  merge_rows(a, i, b, j, [&](Index feature, T x, T y) {
    total = Metric::template step<Vec<double>>(total, x, y, scales[feature]);
  });
  return smallest(total);
}

// Whether a tile is written, or added to the part of the metric that it already holds.
enum class Output { write, add };

// What the two ways of finding shared features have in common.
template <class Metric, class T>
class SparseTiles : public MetricTiles<T> {
  static constexpr bool kDistance = !std::is_same_v<Metric, DotProduct>;

 protected:
  SparseTiles(const Sides<SparsePoints<T>>& sides, std::span<const T> scales, Output output)
      : x_(sides.x->rows()), y_(sides.y->rows()), scales_{scales}, adds_(output == Output::add) {
    if constexpr (kDistance) {
      x_alone_ = against_zero(*sides.x);
      y_alone_ = sides.same() ? x_alone_ : against_zero(*sides.y);
    }
  }

  // The stored value of x at place p.
  Query query(Index p) const {
    return {x_.values[p], Metric::factor(x_.values[p], scales_[x_.features[p]])};
  }

  // Turns the corrections of one row of x, against the tile's columns, into the metric.
  void finish_row(Index row, const Tile& tile, double* sums, T* out) const {
    if constexpr (kDistance) {
      const double x_alone = x_alone_[row], *y_alone = &y_alone_[tile.first_col];
      const Index roundings = x_.starts[row + 1] - x_.starts[row] + 8;
      const double share = std::min(0.25, trusted_share<double>(roundings));
      for (Index j = 0; adds_ && j < tile.cols; ++j) sums[j] += out[j];
      Index doubts = 0;
      for (Index j = 0; j < tile.cols; ++j) {
        sums[j] += x_alone + y_alone[j];
        doubts += !(sums[j] > share * (x_alone + y_alone[j]));
      }
      for (Index j = 0; doubts > 0 && j < tile.cols; ++j) {
        if (sums[j] > share * (x_alone + y_alone[j])) continue;
        sums[j] =
            sparse_metric<Metric>(x_, row, y_, tile.first_col + j, scales_) + (adds_ ? out[j] : 0);
      }
    }
    for (Index j = 0; j < tile.cols; ++j) out[j] = T(sums[j]);
  }

  const SparseRows<T> x_, y_;

 private:
  // Against zero, a distance's term is |scale x| to the metric's power.
  std::vector<double> against_zero(const SparsePoints<T>& points) const {
    const auto raised = [](double x) { return Metric::power == 2 ? x * x : std::abs(x); };
    if (const std::optional<T> scale = common_scale(scales_.scales)) {
      std::vector<double> sums =
          Metric::power == 2 ? points.squared_norms() : points.absolute_sums();
      for (double& total : sums) total *= raised(*scale);
      return sums;
    }
    return points.row_sums([&](Index feature, double x) { return raised(x * scales_[feature]); });
  }

  const SparseScales<T> scales_;
  const bool adds_;
  std::vector<double> x_alone_, y_alone_;
};

// Each row of x looks its features up in the index of a block of y.
template <class Metric, class T>
class IndexedTiles : public SparseTiles<Metric, T> {
 public:
  IndexedTiles(const Sides<SparsePoints<T>>& sides, std::span<const T> scales, Output output)
      : SparseTiles<Metric, T>(sides, scales, output), blocks_(sides.y->indices()) {}

  void evaluate(const Tile& tile, T* out) const override {
    const SparseRows<T>& x = this->x_;
    const FeatureIndex& block = blocks_[tile.first_col / kBlock];
    if (tile.rows.count > kBlock / 4) block.warm();
    for (Index i = 0; i < tile.rows.count; ++i, out += kBlock) {
      const Index row = tile.rows[i], end = x.starts[row + 1];
      alignas(64) double sums[kBlock + FeatureIndex::kGroup] = {};
      for (Index first = x.starts[row]; first < end; first += FeatureIndex::kMostQueries) {
        block.add_shared<Metric>(
            x.features + first, [&](Index p) { return this->query(first + p); },
            std::min(FeatureIndex::kMostQueries, end - first), sums);
      }
      this->finish_row(row, tile, sums, out);
    }
  }

 private:
  const std::vector<FeatureIndex>& blocks_;
};

// For a few rows of x. Their features go into a table, with one row in each lane of a vector, and
// the points of y are read once, where they lie.
template <class Metric, class T>
class ScannedTiles : public SparseTiles<Metric, T> {
  using V = Vec<double>;

 public:
  ScannedTiles(const Sides<SparsePoints<T>>& sides, std::span<const T> scales, Output output)
      : SparseTiles<Metric, T>(sides, scales, output), lanes_(round_up(sides.x->size(), V::size)) {
    const SparseRows<T>& x = this->x_;
    features_.assign(x.features, x.features + x.stored());
    std::ranges::sort(features_);
    features_.erase(std::unique(features_.begin(), features_.end()), features_.end());
    for (const Index feature : features_) {
      table_.insert(feature);
      sieve_[feature & kSieveMask] = 1;
    }
    values_.resize(table_.size() * lanes_);
    factors_.resize(table_.size() * lanes_);
    for (Index row = 0; row < x.rows; ++row) {
      for (Index p = x.starts[row]; p < x.starts[row + 1]; ++p) {
        const Index place = table_.find(x.features[p]) * lanes_ + row;
        const Query query = this->query(p);
        values_[place] = query.value, factors_[place] = query.factor;
      }
    }
  }

  void evaluate(const Tile& tile, T* out) const override {
    double sums[kFewRows][kBlock];
    for (Index first = 0; first < lanes_; first += V::size) {
      for (Index j = 0; j < tile.cols; ++j) {
        double lanes[V::size];
        scan(tile.first_col + j, first).store(lanes);
        for (Index lane = 0; lane < V::size; ++lane) sums[first + lane][j] = lanes[lane];
      }
    }
    for (Index i = 0; i < tile.rows.count; ++i) {
      double row_sums[kBlock];  // A tile may name one row twice.
      std::copy_n(sums[tile.rows[i]], tile.cols, row_sums);
      this->finish_row(tile.rows[i], tile, row_sums, out + i * kBlock);
    }
  }

 private:
  static constexpr Index kSlotsPerFeature = 16, kSieveMask = (1 << 15) - 1, kAtOnce = 256;
  // The stored values that are sifted in the time of one bisection.
  static constexpr Index kSiftsPerSearch = 16;
  static_assert(kFewRows % V::size == 0);

  // The corrections of one point of y, against the rows of x from `first` on.
  V scan(Index point, Index first) const {
    const SparseRows<T>& y = this->y_;
    V total = 0;
    const auto add = [&](Index candidate) {
      const Index place = table_.find(y.features[candidate]) * lanes_ + first;
      const V shared = Metric::shared(V::load(&values_[place]), V(y.values[candidate]));
      total = fma(V::load(&factors_[place]), shared, total);
    };
    const Index begin = y.starts[point], end = y.starts[point + 1];
    if (end - begin > kSiftsPerSearch * std::ssize(features_)) {
      search(begin, end, add);
    } else {
      sift(begin, end, add);
    }
    return total;
  }

  // Calls add(place), in rising order, for those stored values of y whose feature x may have. Most
  // features are not shared, and a loop with no branch to mispredict sifts them out.
  template <class Add>
  void sift(Index begin, Index end, const Add& add) const {
    const Index* features = this->y_.features;
    const std::uint8_t* sieve = sieve_.data();
    for (Index p = begin; p < end;) {
      Index candidates[kAtOnce], count = 0;
      for (const Index stop = std::min(p + kAtOnce, end); p < stop; ++p) {
        candidates[count] = p;
        count += sieve[features[p] & kSieveMask];
      }
      for (const Index candidate : std::span(candidates, count)) add(candidate);
    }
  }

  // The same for a point far longer than x, such as a weight vector. The features of x are bisected
  // for side by side, so that their reads overlap.
  template <class Add>
  void search(Index begin, Index end, const Add& add) const {
    const Index* features = this->y_.features;
    for (Index first = 0; first < std::ssize(features_); first += kAtOnce) {
      const Index* wanted = &features_[first];
      const Index count = std::min(kAtOnce, std::ssize(features_) - first);
      Index places[kAtOnce];
      std::fill_n(places, count, begin);
      for (Index length = end - begin; length > 1; length -= length / 2) {
        for (Index k = 0; k < count; ++k) {
          places[k] += length / 2 * (features[places[k] + length / 2] <= wanted[k]);
        }
      }
      for (Index k = 0; k < count; ++k) {
        if (features[places[k]] == wanted[k]) add(places[k]);
      }
    }
  }

  const Index lanes_;
  std::vector<Index> features_;  // Those of any row of x, in rising order.
  FeatureTable table_{kSlotsPerFeature};
  std::vector<double> values_, factors_;
  // 1 at the low bits of each feature of x.
  std::vector<std::uint8_t> sieve_ = std::vector<std::uint8_t>(kSieveMask + 1);
};

template <class Metric, class T>
std::unique_ptr<const MetricTiles<T>> sparse_tiles(const Sides<SparsePoints<T>>& sides,
                                                   std::span<const T> scales, Output output) {
  if (sides.few_rows()) return std::make_unique<ScannedTiles<Metric, T>>(sides, scales, output);
  return std::make_unique<IndexedTiles<Metric, T>>(sides, scales, output);
}

}  // namespace kernelcore
