#include "kernels/metric_node.h"

#include "kernels/block_metrics.h"
#include "kernels/integer.h"
#include "kernels/row_slopes.h"
#include "kernels/split.h"

namespace kernelcore {
namespace {

// The sum over a tile of weights times terms. For each vector of columns, term(columns) returns the
// function from a row to its terms there, and columns(values) reads those columns of an array.
template <class Term>
double weighted_sum(const Tile& tile, const double* weights, const Term& term) {
  using V = Vec<double>;
  V total = 0;
  for (Index j = 0; j < tile.cols; j += V::size) {
    const auto along_rows = term([&](const double* feature) {
      const double* from = feature + tile.first_col + j;
      return j + V::size <= tile.cols ? V::load(from) : V::load(from, tile.cols - j);
    });
    V part = 0;
    for (Index i = 0; i < tile.rows.count; ++i) {
      part = fma(V::load(weights + i * kBlock + j), along_rows(tile.rows[i]), part);
    }
    total = total + part;
  }
  return sum(total);
}

// Calls visit(row, column, weight) for each weight of a tile that is not zero.
template <class Visit>
void each_weight(const Tile& tile, const double* weights, const Visit& visit) {
  if (tile.blocks) {
    return tile.blocks->each_pair([&](Index offset, Index x, Index y) {
      if (weights[offset] != 0) visit(x, y, weights[offset]);
    });
  }
  for (Index i = 0; i < tile.rows.count; ++i, weights += kBlock) {
    for (Index j = 0; j < tile.cols; ++j) {
      if (weights[j] != 0) visit(tile.rows[i], tile.first_col + j, weights[j]);
    }
  }
}

template <class Metric, class T, class Points>
class MetricNode final : public AnyMetricNode<T> {
  static constexpr bool kDense = std::is_same_v<Points, DensePoints<T>>;

 public:
  MetricNode(const Sides<Points>& sides, std::vector<T> scales, Summation summation)
      : sides_(sides), scales_(std::move(scales)), summation_(summation) {
    if (kDense) scales_.resize(sides.x->features(), T(scales_[0]));
  }

  Needs needs() const override {
    // A few rows share the cost of reading the other side.
    const double sharers = double(std::max<Index>(1, sides_.x->size()));
    if constexpr (kDense) {
      const Index d = sides_.x->features();
      if (const std::optional<IntegerSums>& sums = in_integers()) {
        const double reading = sides_.few_rows() ? kCopyWork / sharers / sizeof(double) : 0;
        return {.work = kIntegerEntryWork + d * (sums->kernel->work + reading),
                .tall = d * sums->kernel->work > kShallow,
                .bound = Metric::bound};
      }
      return {.work = d * (1 + (sides_.few_rows() ? kCopyWork / sharers : 0)),
              .tall = d > kShallow,
              .bound = Metric::bound};
    } else {
      const double values = sides_.few_rows()
                                ? kScanWork * sides_.y->rows().stored_per_row() / sharers
                                : kSparseValueWork * sides_.x->rows().stored_per_row();
      return {.work = kSparseEntryWork + values, .tall = true, .bound = Metric::bound};
    }
  }

  void prepare(Use) const override {
    tiles_.get([&] { return choose_tiles(); });
  }

  void evaluate(const Tile& tile, T* out) const override {
    if constexpr (std::is_same_v<T, double>) {
      if (tile.blocks) return evaluate_blocks(tile, out);
    }
    (*tiles_.peek())->evaluate(tile, out);
  }

  std::optional<AnySides<T>> factors() const override {
    return std::is_same_v<Metric, DotProduct> ? std::optional(AnySides<T>(sides_)) : std::nullopt;
  }

  void diagonal(const Tile& tile, T* out) const override {
    if constexpr (kDense) {
      if (sides_.x->is_narrow()) return narrow_diagonal(tile, out);
    }
    const auto& x = sides_.x->rows();
    for (Index j = 0, i = tile.first_col; j < tile.cols; ++j, ++i) {
      if constexpr (kDense) {
        out[j] = Scaled<Metric, T>{scales_.data()}.between(x.row(i), x.row(i), x.cols);
      } else {
        out[j] = T(sparse_metric<Metric>(x, i, x, i, {scales_}));
      }
    }
  }

  MetricPtr<T> restricted_metric(Subset& subset) const override {
    return std::make_shared<MetricNode>(subset.of(sides_), scales_, summation_);
  }

  void differentiate_scales([[maybe_unused]] const Tile& tile,
                            [[maybe_unused]] const double* weights,
                            [[maybe_unused]] double* sums) const override {
    if constexpr (kDense && std::is_same_v<T, double>) {
      using V = Vec<double>;
      if (tile.blocks) {
        return scale_slopes_of_blocks<Metric>(*tile.blocks, sides_.x->rows(), scales_.data(),
                                              weights, sums);
      }
      const Matrix<const double> features = sides_.x->by_feature();
      for (Index k = 0; k < features.rows; ++k) {
        const double *x = features.row(k), scale = scales_[k];
        sums[k] += Metric::power * weighted_sum(tile, weights, [&](const auto& columns) {
                     return [=, y = columns(x)](Index i) {
                       return min(Metric::template step<V>(0, x[i], y, scale), kLargestTerm);
                     };
                   });
      }
    } else if constexpr (!kDense) {
      const SparseRows<T>& x = sides_.x->rows();
      const SparseScales<T> scales{scales_};
      each_weight(tile, weights, [&](Index i, Index j, double weight) {
        merge_rows(x, i, x, j, [&](Index k, T a, T b) {
          const double term = std::min(metric_term<Metric>(a, b, scales[k]), kLargestTerm);
          sums[k] += Metric::power * weight * term;
        });
      });
    }
  }

  void differentiate_motion([[maybe_unused]] const Tile& tile,
                            [[maybe_unused]] const double* weights,
                            [[maybe_unused]] const DensePoints<double>& velocities,
                            [[maybe_unused]] double* sums) const override {
    if constexpr (!std::is_same_v<T, double> || !std::is_same_v<Metric, SquaredDistance>) {
      throw std::logic_error("Only a squared distance in double follows the motion of points.");
    } else if constexpr (kDense) {
      if (tile.blocks) {
        return motion_slopes_of_blocks(*tile.blocks, sides_.x->rows(), velocities.rows(),
                                       scales_.data(), weights, sums);
      }
      const Matrix<const double> features = sides_.x->by_feature();
      for (Index k = 0; k < features.rows; ++k) {
        const double *x = features.row(k), *v = velocities.by_feature().row(k);
        const double total = weighted_sum(tile, weights, [&](const auto& columns) {
          return [=, y = columns(x), w = columns(v)](Index i) { return (x[i] - y) * (v[i] - w); };
        });
        sums[k] += 2 * total * scales_[k] * scales_[k];
      }
    } else {
      const SparseRows<T>& x = sides_.x->rows();
      const SparseScales<T> scales{scales_};
      const double* v = velocities.rows().data;
      each_weight(tile, weights, [&](Index i, Index j, double weight) {
        merge_places(x, i, x, j, [&](Index k, const auto& in_a, const auto& in_b) {
          const double approach = (in_a(x.values) - in_b(x.values)) * (in_a(v) - in_b(v));
          sums[k] += 2 * weight * approach * scales[k] * scales[k];
        });
      });
    }
  }

  void differentiate_rows([[maybe_unused]] const Tile& tile, [[maybe_unused]] const double* weights,
                          [[maybe_unused]] Matrix<double> out) const override {
    if constexpr (kDense && std::is_same_v<T, double>) {
      add_row_slopes<Metric>(tile, weights, sides_.x->rows(), sides_.y->by_feature(),
                             scales_.data(), out);
    } else {
      throw std::logic_error("Only dense points in double have derivatives in their features.");
    }
  }

  void prepare_row_slopes() const override {
    if constexpr (kDense) sides_.y->by_feature();
  }

 private:
  const std::optional<IntegerSums>& in_integers() const
    requires kDense
  {
    return integer_sums_.get([&] { return integer_sums<Metric, T>(sides_, scales_); });
  }

  void narrow_diagonal(const Tile& tile, T* out) const {
    if constexpr (std::is_same_v<Metric, DotProduct>) {
      std::copy_n(&sides_.x->squared_norms()[tile.first_col], tile.cols, out);
    } else {
      std::fill_n(out, tile.cols, T(0));
    }
  }

  void evaluate_blocks(const Tile& tile, double* out) const
    requires std::is_same_v<T, double>
  {
    const auto& points = sides_.x->rows();
    if constexpr (kDense) {
      metric_of_blocks<Metric>(*tile.blocks, points, scales_.data(), out);
    } else {
      tile.blocks->each_pair([&](Index offset, Index x, Index y) {
        out[offset] = sparse_metric<Metric>(points, x, points, y, {scales_});
      });
    }
    tile.clear_padding(out);
  }

  std::unique_ptr<const MetricTiles<T>> choose_tiles() const {
    if constexpr (kDense) {
      if (in_integers()) return integer_tiles<T>(*in_integers());
      if constexpr (std::is_same_v<Metric, SquaredDistance>) {
        if (summation_ == Summation::fastest) {
          if (auto expanded = ExpandedTiles<T>::make(sides_, scales_)) return expanded;
        }
      }
      return std::make_unique<DirectTiles<Metric, T>>(sides_, scales_);
    } else {
      if constexpr (!std::is_same_v<Metric, DotProduct>) {
        if (sides_.y->own_split()) return std::make_unique<SplitTiles<Metric, T>>(sides_, scales_);
      }
      return sparse_tiles<Metric, T>(sides_, scales_, Output::write);
    }
  }

  const Sides<Points> sides_;
  std::vector<T> scales_;
  const Summation summation_;
  Lazy<std::optional<IntegerSums>> integer_sums_;
  Lazy<std::unique_ptr<const MetricTiles<T>>> tiles_;
};

}  // namespace

template <class Metric, class T>
MetricPtr<T> make_metric(const AnySides<T>& sides, std::span<const double> scales,
                         Summation summation) {
  return std::visit(
      [&]<class Points>(const Sides<Points>& pair) -> MetricPtr<T> {
        return std::make_shared<MetricNode<Metric, T, Points>>(
            pair, std::vector<T>(scales.begin(), scales.end()), summation);
      },
      sides);
}

using Scales = std::span<const double>;
template MetricPtr<float> make_metric<DotProduct>(const AnySides<float>&, Scales, Summation);
template MetricPtr<double> make_metric<DotProduct>(const AnySides<double>&, Scales, Summation);
template MetricPtr<float> make_metric<SquaredDistance>(const AnySides<float>&, Scales, Summation);
template MetricPtr<double> make_metric<SquaredDistance>(const AnySides<double>&, Scales, Summation);
template MetricPtr<float> make_metric<ManhattanDistance>(const AnySides<float>&, Scales, Summation);
template MetricPtr<double> make_metric<ManhattanDistance>(const AnySides<double>&, Scales,
                                                          Summation);
template MetricPtr<float> make_metric<CappedDistance>(const AnySides<float>&, Scales, Summation);
template MetricPtr<double> make_metric<CappedDistance>(const AnySides<double>&, Scales, Summation);
template MetricPtr<float> make_metric<ChiSquared>(const AnySides<float>&, Scales, Summation);
template MetricPtr<double> make_metric<ChiSquared>(const AnySides<double>&, Scales, Summation);

}  // namespace kernelcore
