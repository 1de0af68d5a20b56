// The loop over the rows of a pattern. A batch is one row for each lane, with its block of the
// kernel matrix: the neighbours first, and the row's own point last.
#pragma once

#include "kernels/node.h"
#include "kernels/tile_loop.h"
#include "neighbours/lane_products.h"
#include "neighbours/neighbours.h"

namespace kernelcore {

// Which rows of its blocks a consumer needs.
enum class BlockPart { triangle, last_row };

// One thread's working space.
class Batch {
  using V = Vec<double>;

 public:
  Batch(const Remainder& kernel, const Pattern& pattern, BlockPart part)
      : matrix_(kernel.matrix),
        needs_(matrix_.root->needs()),
        pattern_(pattern),
        part_(part),
        most_(pattern.neighbours.cols + 1),
        products_(kernel.basis, most_),
        points_(most_ * kLanes),
        columns_(most_ * kLanes),
        gathered_(most_ * Blocks::kFeaturesAtOnce * kLanes),
        vectors_(2 * most_) {
    resize(most_);
    // The values, the tile of `differentiate`, and the spare ones.
    tiles_ = Buffer<double>(tile().size() * (2 + needs_.spare_tiles));
  }

  // Takes the pattern's rows from `first` on, and evaluates their blocks. Lanes beyond the last row
  // repeat it. A lane with fewer neighbours than another begins with empty places.
  void load(Index first) {
    first_ = first, lanes_ = std::min(kLanes, std::ssize(pattern_.rows) - first);
    const auto neighbours = [&](Index lane) {
      return std::span(pattern_.neighbours.row(row(lane)), pattern_.neighbours.cols);
    };
    Index counts[kLanes];
    for (Index lane = 0; lane < kLanes; ++lane) {
      counts[lane] = most_ - std::ranges::count(neighbours(lane), kNoRow);
    }
    resize(std::ranges::max(counts));
    for (Index lane = 0; lane < kLanes; ++lane) {
      const Row own = pattern_.rows[row(lane)];
      Index i = 0;
      for (empty_[lane] = size() - counts[lane]; i < empty_[lane]; ++i) place(i, lane, own, kNoRow);
      for (Index column = 0; column < most_ - 1; ++column) {
        const Row neighbour = neighbours(lane)[column];
        if (neighbour != kNoRow) place(i++, lane, neighbour, column);
      }
      place(i, lane, own, kNoRow);
    }
    matrix_.root->evaluate(tile(), values());
    if (needs_.may_overflow()) require_finite<double>({values(), 1, blocks_.numbers(), 0});
    products_.subtract(blocks_, values());
  }

  Index size() const { return blocks_.size; }
  Index lanes() const { return lanes_; }
  // The row of the pattern.
  Index row(Index lane) const { return first_ + std::min(lane, lanes_ - 1); }
  Index first_place(Index lane) const { return empty_[lane]; }
  Index point(Index i, Index lane) const { return points_[i * kLanes + lane]; }
  // Where a neighbour stands in its row of the pattern.
  Index column(Index i, Index lane) const { return columns_[i * kLanes + lane]; }

  double* values() const { return tiles_.data(); }
  // Two arrays with a vector for each row of the blocks, for the consumer.
  V* vectors(Index which) { return &vectors_[which * most_]; }

  V gather(const double* of_points, Index i, Index stride = 1) const {
    double lanes[kLanes];
    for (Index lane = 0; lane < kLanes; ++lane) lanes[lane] = of_points[point(i, lane) * stride];
    return V::load(lanes);
  }

  // From a table that is shaped like the neighbours, to a vector for each place but the last. Empty
  // places, and lanes without a row, get zeros.
  void read_links(Matrix<const double> table, V* to) const {
    for (Index i = 0; i < size() - 1; ++i) {
      double lanes[kLanes] = {};
      for (Index lane = 0; lane < lanes_; ++lane) {
        if (i >= empty_[lane]) lanes[lane] = table(row(lane), column(i, lane));
      }
      to[i] = V::load(lanes);
    }
  }

  // The other way. The table gets zeros where there is no neighbour.
  void write_links(const V* from, Matrix<double> table) const {
    for (Index lane = 0; lane < lanes_; ++lane) std::fill_n(table.row(row(lane)), table.cols, 0.);
    for (Index i = 0; i < size() - 1; ++i) {
      double lanes[kLanes];
      from[i].store(lanes);
      for (Index lane = 0; lane < lanes_; ++lane) {
        if (i >= empty_[lane]) table(row(lane), column(i, lane)) = lanes[lane];
      }
    }
  }

  // Adds the noise to the diagonal, and makes each empty place independent of all others.
  void make_covariance(const double* noise) const {
    for (Index i = 0; i < size(); ++i) {
      double* diagonal = values() + (triangle_size(i) + i) * kLanes;
      (V::load(diagonal) + gather(noise, i)).store(diagonal);
    }
    for (Index lane = 0; lane < kLanes; ++lane) {
      for (Index j = 0; j < empty_[lane]; ++j) {
        for (Index i = j; i < size(); ++i)
          values()[(triangle_size(i) + j) * kLanes + lane] = i == j;
      }
    }
  }

  // Adds the derivatives of u^T K v, summed over the lanes, to the matrix's slots. The values are
  // lost.
  void differentiate(const V* u, const V* v, double* sums) const {
    if (!needs_.differentiated) return;
    double* weights = values();
    for (Index i = 0; i < size(); ++i, weights += kLanes) {
      const V left = u[i], right = v[i];
      for (Index j = 0; j < i; ++j, weights += kLanes) fma(left, v[j], right * u[j]).store(weights);
      (left * right).store(weights);
    }
    tile().clear_padding(values());
    matrix_.root->differentiate(tile(), values(), values() + tile().size(), sums);
  }

 private:
  Tile tile() const { return {{0, ceil_div(blocks_.numbers(), kBlock)}, 0, kBlock, &blocks_}; }

  void resize(Index size) {
    blocks_ = {points_.data(), size, part_ == BlockPart::last_row ? size - 1 : 0, gathered_.data()};
  }

  void place(Index i, Index lane, Row point, Index column) {
    if (point < 0 || point >= matrix_.rows) throw std::logic_error("A neighbour is out of range.");
    points_[i * kLanes + lane] = point, columns_[i * kLanes + lane] = column;
  }

  const KernelMatrix<double>& matrix_;
  const Needs needs_;
  const Pattern pattern_;
  const BlockPart part_;
  const Index most_;
  const LaneProducts products_;
  std::vector<Index> points_, columns_;
  Buffer<double> gathered_, tiles_;
  std::vector<V> vectors_;
  Blocks blocks_;
  Index first_ = 0, lanes_ = 0, empty_[kLanes] = {};
};

class BatchLoop {
 public:
  BatchLoop(const Remainder& kernel, const Pattern& pattern, BlockPart part)
      : kernel_(kernel),
        pattern_(pattern),
        part_(part),
        rows_(std::ssize(pattern.rows)),
        step_(rows_of_run(rows_)) {}

  Index tasks() const { return ceil_div(rows_, step_); }

  // Calls consume(task, batch) for each batch. Those of one task come in order.
  template <class Consume>
  void run(const Consume& consume) const {
    const double size = double(pattern_.neighbours.cols + 1);
    const double entry = kernel_.matrix.root->needs().work + kernel_.basis.cols;
    Team team(rows_ * size *
              (part_ == BlockPart::last_row ? entry : size / 2 * (entry + size / 3)));
    std::vector<std::unique_ptr<Batch>> batches(team.size());
    team.run(tasks(), [&](Index task, int thread) {
      std::unique_ptr<Batch>& batch = batches[thread];
      if (!batch) batch = std::make_unique<Batch>(kernel_, pattern_, part_);
      for (Index i = task * step_; i < std::min(rows_, (task + 1) * step_); i += kLanes) {
        batch->load(i);
        consume(task, *batch);
        team.poll();
      }
    });
  }

 private:
  const Remainder& kernel_;
  const Pattern& pattern_;
  const BlockPart part_;
  const Index rows_, step_;
};

}  // namespace kernelcore
