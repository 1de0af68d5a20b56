#include "stats/mixture.h"

#include <numeric>

#include "kernels/formula.h"
#include "kernels/metrics.h"
#include "kernels/tile_loop.h"
#include "stats/descent.h"

namespace kernelcore {
namespace {

constexpr Index kEnoughPackets = 256, kQueriesOfSearchTask = 1024;

// The queries in an order in which neighbours follow each other, and the leaf near each.
struct Route {
  std::vector<Index> order, leaves;
};

Route as_given(Index count) {
  Route route{std::vector<Index>(count), {}};
  std::iota(route.order.begin(), route.order.end(), 0);
  return route;
}

Route by_leaf(const Buckets& buckets, Matrix<const double> queries) {
  Route route{std::vector<Index>(queries.rows), std::vector<Index>(queries.rows)};
  const double work = queries.rows * std::log2(buckets.leaves()) * (kSplitWork + 8 * queries.cols);
  for_ranges(queries.rows, kQueriesOfSearchTask, work, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i)
      route.leaves[i] = buckets.leaf_near(queries.row(i));
  });
  std::vector<Index> starts(buckets.nodes().size() + 1);
  for (const Index leaf : route.leaves) ++starts[leaf + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (Index i = 0; i < queries.rows; ++i) route.order[starts[route.leaves[i]]++] = i;
  return route;
}

// Sparse distances come from norms and dot products, whose rounding can carry a point across the
// edge of a window. Those of this row that lie near the edge are summed again, as dense ones are.
void settle_edge(const Sides<SparsePoints<double>>& sides, Index query, Index first_col,
                 Bandwidth bandwidth, std::span<double> distances) {
  constexpr double kNear = 1e-10;
  for (Index j = 0; j < std::ssize(distances); ++j) {
    if (std::abs(distances[j] - bandwidth.edge) > kNear) continue;
    Vec<double> total = 0;
    merge_rows(sides.x->rows(), query, sides.y->rows(), first_col + j,
               [&](Index, double x, double y) {
                 total = SquaredDistance::step<Vec<double>>(total, x, y, bandwidth.scale);
               });
    distances[j] = smallest(total);
  }
}

Matrix<const double> dense_queries(const AnySides<double>& sides) {
  return std::get<Sides<DensePoints<double>>>(sides).x->rows();
}

// One call of Mixture::log_sums, under one window. A task is a packet of queries.
template <class W>
class Summing {
 public:
  // Without buckets, every query takes every tile.
  Summing(W window, const KernelMatrix<double>& distances, const Buckets* buckets,
          const AnySides<double>& sides, TileWeights weights, const SumOptions& options)
      : window_(window),
        distances_(distances),
        buckets_(buckets),
        sides_(sides),
        weights_(weights),
        options_(options),
        route_(buckets ? by_leaf(*buckets, dense_queries(sides)) : as_given(distances.rows)) {}

  double run(double* out) const {
    const Index m = distances_.rows;
    TileLoop<double> loop(distances_, m, double(m) * distances_.cols, kProfileWork);
    const Index height = std::clamp(round_up(m / kEnoughPackets, kStrip), 2 * kStrip, kBlock);
    std::vector<double> work(ceil_div(m, height));
    loop.run(std::ssize(work), [&](Index task, const auto& walk) {
      work[task] =
          sum_packet(Rows{0, m, route_.order.data()}.part(task * height, height), walk, out);
    });
    return std::accumulate(work.begin(), work.end(), 0.);
  }

 private:
  template <class Walk>
  double sum_packet(Rows packet, const Walk& walk, double* out) const {
    const double entry_work = distances_.root->needs().work + kProfileWork;
    const Bandwidth bandwidth(options_.bandwidth);
    const auto* sparse = std::get_if<Sides<SparsePoints<double>>>(&sides_);
    double work = 0;
    RunningSums<W> sums(window_, packet.count, options_.without_copies);
    const auto take_tile = [&](Index block, std::span<const Index> members) {
      Index rows[kBlock];
      std::ranges::transform(members, rows, [&](Index member) { return packet[member]; });
      const Index left = block * kBlock, right = std::min(left + kBlock, distances_.cols);
      const TileWeights weights{weights_.plain + left, weights_.logarithms + left};
      walk(Rows{0, std::ssize(members), rows}, left, right,
           [&](Index top, Index, Matrix<double> tile) {
             for (Index i = 0; i < tile.rows; ++i) {
               if (windows::Compact<W> && sparse) {
                 settle_edge(*sparse, rows[top + i], left, bandwidth,
                             std::span(tile.row(i), tile.cols));
               }
               sums.add_row(members[top + i], tile.row(i), tile.cols, weights);
             }
           });
      work += entry_work * std::ssize(members) * (right - left);
    };
    if (buckets_) {
      const Matrix<const double> queries = dense_queries(sides_);
      Descent<W> descent(*buckets_, queries, packet, bandwidth, options_, sums);
      for (Index i = 0; i < packet.count; ++i) {
        const Index leaf = route_.leaves[packet[i]];
        const bool is_new = i % Vec<double>::size == 0 || leaf != route_.leaves[packet[i - 1]];
        if (is_new) descent.glance_at(leaf, i);
      }
      const double bounds = descent.run(take_tile);
      work += bounds * (kBoundWork + kBoundFeatureWork * queries.cols);
    } else {
      Index all[kBlock];
      std::iota(all, all + packet.count, 0);
      for (Index block = 0; block * kBlock < distances_.cols; ++block) {
        take_tile(block, std::span<const Index>(all, packet.count));
      }
    }
    double logarithms[kBlock];
    for (Index i = 0; i < packet.count; i += Vec<double>::size)
      sums.logarithms(i).store(logarithms + i);
    for (Index i = 0; i < packet.count; ++i) out[packet[i]] = logarithms[i];
    return work;
  }

  const W window_;
  const KernelMatrix<double>& distances_;
  const Buckets* const buckets_;
  const AnySides<double>& sides_;
  const TileWeights weights_;
  const SumOptions options_;
  const Route route_;
};

}  // namespace

Mixture::Mixture(const DensePoints<double>& points, const double* weights)
    : buckets_(std::make_shared<Buckets>(points.rows(), weights)) {
  const std::vector<Index> order(buckets_->rows().begin(), buckets_->rows().end());
  dense_ = std::make_shared<const DensePoints<double>>(points, order);
  set_weights(weights, order);
}

Mixture::Mixture(std::shared_ptr<const SparsePoints<double>> points, const double* weights)
    : sparse_(std::move(points)) {
  set_weights(weights, as_given(sparse_->size()).order);
}

void Mixture::set_weights(const double* weights, std::span<const Index> order) {
  const Index n = std::ssize(order);
  weights_.resize(round_up(n, kBlock));
  log_weights_.resize(weights_.size());
  for_ranges(n, kBlock, 4 * kCopyWork * n, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) weights_[i] = weights[order[i]];
    for (Index i = first; i < first + count; i += Vec<double>::size) {
      log(Vec<double>::load(&weights_[i])).store(&log_weights_[i]);
    }
  });
}

Index Mixture::features() const { return sparse_ ? sparse_->features() : dense_->features(); }

double Mixture::log_sums(std::shared_ptr<const DensePoints<double>> queries,
                         const SumOptions& options, double* out) const {
  return sum_windows(Sides<DensePoints<double>>{queries, dense_}, options, out);
}

double Mixture::log_sums(std::shared_ptr<const SparsePoints<double>> queries,
                         const SumOptions& options, double* out) const {
  return sum_windows(Sides<SparsePoints<double>>{queries, sparse_}, options, out);
}

double Mixture::sum_windows(const AnySides<double>& sides, const SumOptions& options,
                            double* out) const {
  const std::pair<Index, Index> shape =
      std::visit([](const auto& pair) { return std::pair(pair.x->size(), pair.y->size()); }, sides);
  if (shape.first == 0) return 0;
  // One bucket is taken sooner than its bounds are worked out.
  const Buckets* buckets = buckets_ && buckets_->leaves() > 1 ? buckets_.get() : nullptr;
  const Bandwidth bandwidth(options.bandwidth);
  return windows::with_window(options.window, bandwidth, [&]<class W>(W window) {
    const Summation summation =
        windows::Compact<W> ? Summation::by_differences : Summation::fastest;
    const KernelMatrix<double> distances{
        Nodes<double>::squared_distance(sides, bandwidth.scale, summation), shape.first,
        shape.second};
    const TileWeights weights{weights_.data(), log_weights_.data()};
    return Summing<W>(window, distances, buckets, sides, weights, options).run(out);
  });
}

}  // namespace kernelcore
