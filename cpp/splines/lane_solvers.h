// Two ways to solve A a + P c = y with P^T a = 0, for one neighbourhood in each lane.
#pragma once

#include <optional>

#include "neighbours/lane_cholesky.h"
#include "splines/lane_anchors.h"
#include "tile/micro_kernel.h"

namespace kernelcore::splines {

class LaneSolver {
 public:
  virtual ~LaneSolver() = default;
  // For the neighbourhoods and their anchors as they are now.
  virtual void factor(const Team& team) = 0;
  virtual void solve(const LaneTable& targets, const LaneSpline& out) = 0;
};

// By Cholesky's factor of Z^T A Z with its nuggets, as splines/anchors.h defines them.
class AnchoredSolver final : public LaneSolver {
 public:
  AnchoredSolver(const Neighbourhoods& system, const LaneAnchors& anchors)
      : system_(system),
        anchors_(anchors),
        size_(system.size()),
        count_(system.term_count()),
        columns_(size_, count_),
        halves_(size_, count_),
        among_(count_, count_),
        nuggets_(size_, 1),
        at_anchors_(count_, 1),
        lower_(triangle_size(size_), 1),
        reduced_(size_) {}

  void factor(const Team&) override {
    couple();
    for (Index i = 0; i < size_; ++i) reduce_row(i);
    for (Index t = 0; t < count_; ++t) {
      for (Index lane = 0; lane < kLanes; ++lane) {
        const Index anchor = anchors_.rows(t)[lane];
        lower_.place(triangle_size(anchor) + anchor, 0)[lane] = kPinned;
      }
    }
    cholesky_.emplace(lower_.data(), size_);
  }

  void solve(const LaneTable& targets, const LaneSpline& out) override {
    const LaneTable& basis = anchors_.basis();
    for (Index t = 0; t < count_; ++t) at_anchors_.set(t, 0, targets.at(anchors_.rows(t), 0));
    for (Index i = 0; i < size_; ++i) {
      Lanes fitted = 0;
      for (Index t = 0; t < count_; ++t) fitted = fma(basis(i, t), at_anchors_(t, 0), fitted);
      reduced_[i] = targets(i, 0) - fitted;
    }
    cholesky_->solve_leading(reduced_.data(), size_);

    for (Index i = 0; i < size_; ++i) out.weights.set(i, 0, reduced_[i]);
    for (Index t = 0; t < count_; ++t) {
      Lanes moment = 0;
      for (Index i = 0; i < size_; ++i) moment = fma(basis(i, t), reduced_[i], moment);
      const auto moments = numbers_of(moment);
      for (Index lane = 0; lane < kLanes; ++lane) {
        out.weights.place(anchors_.rows(t)[lane], 0)[lane] -= moments[lane];
      }
    }
    for (Index t = 0; t < count_; ++t) {
      Lanes fitted = 0;
      for (Index i = 0; i < size_; ++i) fitted = fma(columns_(i, t), out.weights(i, 0), fitted);
      at_anchors_.set(t, 0, at_anchors_(t, 0) - fitted);
    }
    for (Index term = 0; term < count_; ++term) {
      Lanes total = 0;
      for (Index t = 0; t < count_; ++t)
        total = fma(basis(size_ + term, t), at_anchors_(t, 0), total);
      out.trend.set(term, 0, total);
    }
  }

 private:
  // Makes A E, W and the nuggets.
  void couple() const {
    const LaneTable &matrix = system_.matrix(), &basis = anchors_.basis();
    for (Index t = 0; t < count_; ++t) {
      for (Index lane = 0; lane < kLanes; ++lane) {
        const Index anchor = anchors_.rows(t)[lane];
        for (Index i = 0; i < size_; ++i) {
          const Index entry = triangle_size(std::max(i, anchor)) + std::min(i, anchor);
          columns_.place(i, t)[lane] = matrix.place(entry, 0)[lane];
        }
      }
    }
    for (Index t = 0; t < count_; ++t) {
      for (Index u = 0; u < count_; ++u) among_.set(t, u, columns_.at(anchors_.rows(u), t));
    }
    for (Index i = 0; i < size_; ++i) {
      Lanes row_size = system_.peak() * (count_ > 0 ? kLeastRowSize : 1);
      for (Index t = 0; t < count_; ++t) {
        Lanes total = 0, sizes = abs(columns_(i, t));
        for (Index u = 0; u < count_; ++u) {
          const Lanes product = among_(t, u) * basis(i, u);
          total = total + product, sizes = sizes + abs(product);
        }
        halves_.set(i, t, fma(total, -0.5, columns_(i, t)));
        row_size = fma(abs(basis(i, t)), sizes, row_size);
      }
      nuggets_.set(i, 0, row_size * nugget_share(size_));
    }
  }

  void reduce_row(Index i) const {
    constexpr int kAnchorsAtOnce = 4;
    const Index first = triangle_size(i), stride = count_ * kLanes;
    const double* from = system_.matrix().place(first, 0);
    double* const row = lower_.place(first, 0);
    if (count_ == 0) std::copy_n(from, (i + 1) * kLanes, row);
    in_groups<kAnchorsAtOnce>(count_, [&]<int Count>(Index t, std::integral_constant<int, Count>) {
      const double *basis = anchors_.basis().place(0, t), *halves = halves_.place(0, t);
      Lanes own_basis[Count], own_halves[Count];
      for (int k = 0; k < Count; ++k) {
        own_basis[k] = -anchors_.basis()(i, t + k), own_halves[k] = -halves_(i, t + k);
      }
      for (Index j = 0; j <= i; ++j, basis += stride, halves += stride) {
        Lanes entry = Lanes::load(from + j * kLanes);
        KERNELCORE_UNROLL
        for (int k = 0; k < Count; ++k) {
          entry = fma(own_basis[k], Lanes::load(halves + k * kLanes), entry);
          entry = fma(own_halves[k], Lanes::load(basis + k * kLanes), entry);
        }
        entry.store(row + j * kLanes);
      }
      from = row;
    });
    lower_.set(first + i, 0, lower_(first + i, 0) + nuggets_(i, 0));
  }

  const Neighbourhoods& system_;
  const LaneAnchors& anchors_;
  const Index size_, count_;
  const LaneTable columns_, halves_, among_, nuggets_, at_anchors_, lower_;
  std::vector<Lanes> reduced_;
  std::optional<LaneCholesky> cholesky_;
};

// By elimination on the whole system, with each lane's own pivots. It is several times slower, and
// serves where the polynomials are of too low a degree to make the system definite.
class PivotingSolver final : public LaneSolver {
 public:
  explicit PivotingSolver(const Neighbourhoods& system)
      : system_(system),
        size_(system.size()),
        order_(size_ + system.term_count()),
        factors_(order_, order_),
        solution_(order_, 1),
        pivots_(order_) {}

  void factor(const Team& team) override {
    for (Index i = 0; i < order_; ++i) {
      for (Index j = 0; j <= i; ++j) {
        Lanes entry = 0;
        if (i < size_) entry = system_.matrix()(triangle_size(i) + j, 0);
        if (i >= size_ && j < size_) entry = system_.terms()(j, i - size_);
        factors_.set(i, j, entry), factors_.set(j, i, entry);
      }
    }
    for (Index k = 0; k < order_; ++k) {
      pivots_[k] = peak_rows(k, order_, [&](Index i) { return abs(factors_(i, k)); });
      swap_rows(factors_, k, order_);
      const double* top = factors_.place(k, 0);
      for (Index i = k + 1; i < order_; ++i) {
        const Lanes share = -factors_(i, k) / factors_(k, k);
        double* row = factors_.place(i, 0);
        share.store(row + k * kLanes);
        for (Index j = (k + 1) * kLanes, end = order_ * kLanes; j < end; j += kLanes) {
          fma(share, Lanes::load(top + j), Lanes::load(row + j)).store(row + j);
        }
      }
      if (order_ - k > kBlock) team.poll();
    }
  }

  void solve(const LaneTable& targets, const LaneSpline& out) override {
    for (Index i = 0; i < order_; ++i) solution_.set(i, 0, i < size_ ? targets(i, 0) : 0);
    for (Index i = 0; i < order_; ++i) swap_rows(solution_, i, 1);
    for (Index i = 0; i < order_; ++i) solution_.set(i, 0, solution_(i, 0) + product(i, 0, i));
    for (Index i = order_ - 1; i >= 0; --i) {
      solution_.set(i, 0, (solution_(i, 0) - product(i, i + 1, order_)) / factors_(i, i));
    }
    for (Index i = 0; i < size_; ++i) out.weights.set(i, 0, solution_(i, 0));
    for (Index i = size_; i < order_; ++i) out.trend.set(i - size_, 0, solution_(i, 0));
  }

 private:
  // Row k changes places with its pivot's.
  void swap_rows(const LaneTable& table, Index k, Index cols) const {
    for (Index lane = 0; lane < kLanes; ++lane) {
      double *own = table.place(k, 0) + lane, *other = table.place(pivots_[k][lane], 0) + lane;
      for (Index j = 0; j < cols * kLanes; j += kLanes) std::swap(own[j], other[j]);
    }
  }

  Lanes product(Index i, Index first, Index end) const {
    Lanes total = 0;
    for (Index j = first; j < end; ++j) total = fma(factors_(i, j), solution_(j, 0), total);
    return total;
  }

  const Neighbourhoods& system_;
  const Index size_, order_;
  // U, and below it the multipliers with their signs turned.
  const LaneTable factors_, solution_;
  std::vector<RowOfLane> pivots_;
};

}  // namespace kernelcore::splines
