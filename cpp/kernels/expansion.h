// Squared distances at the speed of a matrix product, with a guard against cancellation.
//
// With u and v the centred and scaled points, r2 = |u|^2 + |v|^2 - 2 u.v needs half the
// instructions of direct differences, but its error is proportional to |u|^2 + |v|^2 and not to r2.
// Wherever r2 is too small a share of that sum, it is recomputed from the original points. Every
// profile has |r2 k'(r2)| <= 1/e, so a small relative error in r2 is a small absolute error in k.
//
// The panels are not scaled, so that every kernel can share them. One scale for all features
// multiplies the finished dot product. Scales that differ go, squared, into a copy of the rows.
#pragma once

#include "kernels/dense.h"

namespace kernelcore {

// The least r2 / (|u|^2 + |v|^2) that keeps k within 1e-12 (float64) or 1e-5 (float32), when r2
// has been through this many roundings.
template <class T>
T trusted_share(Index roundings) {
  const double allowed = sizeof(T) == 8 ? 5e-13 : 9e-6;
  constexpr double kSteepest = 0.37;  // Just above 1/e, the bound on |r2 k'(r2)|.
  return T(kSteepest * roundings * std::numeric_limits<T>::epsilon() / 2 / allowed);
}

template <class T>
class ExpandedTiles : public MetricTiles<T> {
  using V = Vec<T>;
  using Points = DensePoints<T>;

 public:
  // Null where direct differences are the faster way. There is a scale for each feature.
  static std::unique_ptr<ExpandedTiles> make(const Sides<Points>& sides,
                                             std::span<const T> scales) {
    const Index d = scales.size(), few_points = d > kShallow ? kFewPoints : 8 * kFewPoints;
    if (d <= kFewFeatures || std::min(sides.x->size(), sides.y->size()) < few_points ||
        !std::ranges::all_of(scales, is_moderate<T>)) {
      return nullptr;
    }
    std::unique_ptr<ExpandedTiles> tiles(new ExpandedTiles(sides, scales));
    if (tiles->needs_no_centre()) {
      return tiles->prepare_about_zero(sides) ? std::move(tiles) : nullptr;
    }
    if (tiles->often_cancels(sides.y->centre().data()) || !tiles->prepare(sides)) return nullptr;
    return tiles;
  }

  void evaluate(const Tile& tile, T* out) const override {
    const T* v_norms = &v_norms_[tile.first_col];
    T u_norms[kBlock];
    for (Index i = 0; i < round_up(tile.rows.count, kPanelRows); ++i) {
      u_norms[i] = u_norms_[tile.rows[std::min(i, tile.rows.count - 1)]];
    }
    // The places of the register tiles that hold a doubtful entry. Read in place, the last rows may
    // take two more.
    Index doubtful[(kBlock / kPanelRows + 2) * kBlock / kPanelCols<T>], doubts = 0;
    const auto finish = [&, share = share_, factor = -2 * dot_factor_](Index top, Index left,
                                                                       auto& dots) {
      V margin = 1;
      dots.change([&](Index i, Index j, V dot) {
        const V norms = V::load(v_norms + left + j) + u_norms[top + i];
        const V r2 = fma(dot, factor, norms);
        margin = min(margin, fma(norms, -share, r2));
        return r2;
      });
      doubtful[doubts] = top * kBlock + left;
      doubts += any_not_positive(margin);
    };
    const bool half = has_mirror_half(tile, x_, y_);
    if (v_.data) {
      accumulate(MultiplyAdd{}, u_, v_, tile, out, half, finish);
    } else {
      accumulate_in_place(MultiplyAdd{}, u_, y_, tile, out, half, finish);
    }
    for (const Index place : std::span(doubtful, doubts)) {
      const Index top = place / kBlock, left = place % kBlock;
      for (Index i = top; i < std::min(top + kPanelRows, tile.rows.count); ++i) {
        T* row = out + i * kBlock;
        for (Index j = left; j < std::min(left + kPanelCols<T>, tile.cols); ++j) {
          if (row[j] > share_ * (u_norms[i] + v_norms[j])) continue;
          row[j] = exact(x_.row(tile.rows[i]), y_.row(tile.first_col + j));
        }
      }
    }
    if (half) mirror_lower_half(tile, out);
  }

 private:
  // Direct differences are used up to kFewFeatures features, and where a side has fewer than
  // kFewPoints points. Otherwise kSample pairs are tested for cancellation first. With at most
  // kShallow features, both of those counts are eight times as large.
  static constexpr Index kFewFeatures = 11, kFewPoints = 64, kSample = 64;

  ExpandedTiles(const Sides<Points>& sides, std::span<const T> scales)
      : x_(sides.x->rows()),
        y_(sides.y->rows()),
        scales_(scales),
        share_(trusted_share<T>(std::min(x_.cols, kChunk<T>) + x_.cols / kChunk<T> + 8)) {}

  T exact(const T* x, const T* y) const {
    return Scaled<SquaredDistance, T>{scales_.data()}.between(x, y, x_.cols);
  }

  // Calls visit(x, y) for a fixed sample of pairs.
  template <class Visit>
  void each_sampled_pair(const Visit& visit) const {
    const Index pairs = x_.cols > kShallow ? kSample : 8 * kSample;
    for (Index pair = 0; pair < pairs; ++pair) {
      // A point against itself always cancels, and says nothing of the rest. The partner's place in
      // the sample is of the other parity, so it is never the same.
      const Index partner = (21 * pair + 7) % pairs;
      visit(x_.row(pair * x_.rows / pairs), y_.row(partner * y_.rows / pairs));
    }
  }

  // Recomputing an entry costs several times more than summing it directly in the first place, and
  // with few features a hundred times more.
  bool often_cancels(const T* centre) const {
    Index cancelled = 0;
    each_sampled_pair([&](const T* x, const T* y) {
      cancelled += !(exact(x, y) > share_ * (exact(x, centre) + exact(y, centre)));
    });
    return cancelled > (x_.cols > kShallow ? 4 : 0);
  }

  // A centred copy of wide points takes much time and memory. Images and embeddings can do without,
  // since a centre would not even halve their squared norms.
  bool needs_no_centre() const {
    if (x_.cols <= kShallow || !common_scale(scales_)) return false;
    const double factor = double(scales_[0]) * scales_[0];
    double distances = 0, norms = 0;
    bool cancels = false;
    each_sampled_pair([&](const T* x, const T* y) {
      const double r2 = exact(x, y);
      const double own = factor * (squared_norm(x, x_.cols) + squared_norm(y, x_.cols));
      distances += r2;
      norms += own;
      cancels |= !(r2 > share_ * own);
    });
    return !cancels && 2 * distances >= norms;
  }

  // As `prepare`.
  bool prepare_about_zero(const Sides<Points>& sides) {
    dot_factor_ = scales_[0] * scales_[0];
    u_ = x_;
    // Reading in place takes up to a tenth longer. float32 is chosen to save memory, so that is
    // accepted where panels would add over a sixth to the memory of a symmetric matrix.
    const bool saves_memory = sizeof(T) == 4 && sides.same() && x_.rows < 6 * x_.cols;
    const bool in_place = x_.rows <= kBlock || saves_memory;
    if (!in_place) v_ = sides.y->panels();
    return set_norms(sides.x->squared_norms(), u_norms_) &&
           set_norms(sides.y->squared_norms(), v_norms_);
  }

  // False if the norms are too large to expand.
  bool prepare(const Sides<Points>& sides) {
    const typename Points::Centred& columns = sides.y->centred_panels();
    v_ = {columns.values.data(), x_.cols};
    if (const std::optional<T> scale = common_scale(scales_)) {
      dot_factor_ = *scale * *scale;
      if (std::ranges::count(columns.centre, 0) == x_.cols) {
        u_ = x_;
        return set_norms(sides.x->squared_norms(), u_norms_) && set_norms(columns.norms, v_norms_);
      }
      shared_rows_ = sides.x->centred_rows(columns.centre);
      u_ = {shared_rows_->values.data(), x_.rows, x_.cols, x_.cols};
      return set_norms(shared_rows_->norms, u_norms_) && set_norms(columns.norms, v_norms_);
    }
    scaled_rows_ = Buffer<T>(x_.rows * x_.cols);
    u_ = {scaled_rows_.data(), x_.rows, x_.cols, x_.cols};
    const std::vector<double> norms = scale_each(*sides.x, columns.centre, scaled_rows_.data());
    return set_norms(norms, u_norms_) &&
           set_norms(sides.same() ? norms : scale_each(*sides.y, columns.centre), v_norms_);
  }

  // The scaled points' squared norms. `rows` gets the centred points times the squared scales.
  std::vector<double> scale_each(const Points& points, const std::vector<T>& centre,
                                 T* rows = nullptr) const {
    const Index d = points.features();
    std::vector<double> norms(points.size());
    points.in_blocks([&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) {
        const T* point = points.rows().row(i);
        norms[i] = sum_of(d, [&](Index k) {
          const double offset = T(point[k] - centre[k]);
          return offset * offset * T(scales_[k] * scales_[k]);
        });
        for (Index k = 0; rows && k < d; ++k) {
          rows[i * d + k] = (point[k] - centre[k]) * (scales_[k] * scales_[k]);
        }
      }
    });
    return norms;
  }

  bool set_norms(const std::vector<double>& norms, std::vector<T>& to) const {
    const double most = std::numeric_limits<T>::max() / 8 / std::max<double>(1, dot_factor_);
    if (!std::ranges::all_of(norms, [=](double norm) { return norm < most; })) return false;
    to.resize(round_up(norms.size(), kPanelCols<T>));
    std::ranges::transform(norms, to.begin(), [&](double norm) { return T(norm * dot_factor_); });
    return true;
  }

  const Matrix<const T> x_, y_;
  const std::span<const T> scales_;
  const T share_;
  Matrix<const T> u_;
  Panels<T> v_;  // Without them, the columns are read where they lie.
  T dot_factor_ = 1;
  std::vector<T> u_norms_, v_norms_;
  // One of these holds the memory of u_.
  std::shared_ptr<const typename Points::Centred> shared_rows_;
  Buffer<T> scaled_rows_;
};

}  // namespace kernelcore
