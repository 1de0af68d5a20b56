// Squared distances at the speed of a matrix product, with a guard against cancellation.
//
// With u and v the centred and weighted points, r2 = |u|^2 + |v|^2 - 2 u.v needs half the
// instructions of direct differences, but its error is proportional to |u|^2 + |v|^2 and not to r2.
// Wherever r2 is too small a share of that sum, it is recomputed from the original points. Every
// profile has |r2 k'(r2)| <= 1/e, so a small relative error in r2 is a small absolute error in k.
#pragma once

#include <span>

#include "kernels/dense.h"

namespace kernelcore {

// The least r2 / (|u|^2 + |v|^2) that keeps k within 1e-12 (float64) or 1e-5 (float32), when r2
// has been through this many roundings.
template <class T>
T trusted_share(Index roundings) {
  const double allowed = sizeof(T) == 8 ? 5e-13 : 9e-6;
  return T(0.37 * roundings * std::numeric_limits<T>::epsilon() / 2 / allowed);
}

template <class T>
class ExpandedDistance : public Node<T> {
  using V = Vec<T>;

 public:
  // Null where direct differences are the faster way.
  static NodePtr<T> make(Matrix<const T> x, Matrix<const T> y, const std::vector<T>& weights) {
    const Index few_points = x.cols > kShallow ? kFewPoints : 8 * kFewPoints;
    if (x.cols <= kFewFeatures || std::min(x.rows, y.rows) < few_points) return nullptr;
    std::unique_ptr<ExpandedDistance> node(new ExpandedDistance(x, y, weights));
    if (node->often_cancels() || !node->prepare()) return nullptr;
    return node;
  }

  Needs needs() const override { return {.work = double(x_.cols), .tall = x_.cols > kShallow}; }

  void evaluate(const Tile& tile, T* out) const override {
    const T* v_norms = &v_norms_[tile.first_col];
    T u_norms[kBlock];
    for (Index i = 0; i < round_up(tile.rows.count, kPanelRows); ++i) {
      u_norms[i] = u_norms_[tile.rows[std::min(i, tile.rows.count - 1)]];
    }
    // The places of the register tiles that hold a doubtful entry.
    Index doubtful[kBlock / kPanelRows * kBlock / kPanelCols<T>], doubts = 0;
    const auto finish = [&, share = share_](Index top, Index left, RegisterTile<T>& dots) {
      V margin = 1;
      dots.change([&](Index i, Index j, V dot) {
        const V norms = V::load(v_norms + left + j) + u_norms[top + i], r2 = fma(dot, -2, norms);
        margin = min(margin, fma(norms, -share, r2));
        return r2;
      });
      doubtful[doubts] = top * kBlock + left;
      doubts += any_not_positive(margin);
    };
    accumulate(MultiplyAdd{}, {u_.data(), x_.rows, x_.cols, x_.cols}, panels_, tile, out, finish);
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
  }

  void diagonal(const Tile& tile, T* out) const override {
    for (Index j = 0, i = tile.first_col; j < tile.cols; ++j, ++i) {
      out[j] = exact(x_.row(i), y_.row(i));
    }
  }

 private:
  static constexpr Index kFewFeatures = 11, kFewPoints = 64, kSample = 64;

  ExpandedDistance(Matrix<const T> x, Matrix<const T> y, const std::vector<T>& weights)
      : x_(x),
        y_(y),
        weights_(weights),
        centre_(x.cols),
        share_(trusted_share<T>(std::min(x.cols, kChunk<T>) + x.cols / kChunk<T> + 8)) {
    for (Index i = 0; i < kSample; ++i) {
      const T* point = y.row(i * y.rows / kSample);
      for (Index k = 0; k < y.cols; ++k) centre_[k] += point[k] / kSample;
    }
  }

  T exact(const T* x, const T* y) const {
    return Weighted<SquaredDistance, T>{weights_.data()}.between(x, y, x_.cols);
  }

  // Recomputing an entry costs several times more than summing it directly in the first place, and
  // with few features a hundred times more.
  bool often_cancels() const {
    const Index pairs = x_.cols > kShallow ? kSample : 8 * kSample;
    Index cancelled = 0;
    for (Index i = 0; i < pairs; ++i) {
      const T* x = x_.row(i * x_.rows / pairs);
      const T* y = y_.row((i * 22 + 7) % pairs * y_.rows / pairs);
      cancelled += !(exact(x, y) > share_ * (exact(x, centre_.data()) + exact(y, centre_.data())));
    }
    return cancelled > (x_.cols > kShallow ? 4 : 0);
  }

  // Writes the centred, weighted points to `to`, and their squared norms to `norms`.
  void centre(Matrix<const T> points, T* to, T* norms) const {
    using Row = Eigen::Array<T, Eigen::Dynamic, 1>;
    const auto map = [&](const T* data) { return Eigen::Map<const Row>(data, points.cols); };
    for (Index i = 0; i < points.rows; ++i, to += points.cols) {
      for (Index k = 0; k < points.cols; ++k) to[k] = (points(i, k) - centre_[k]) * weights_[k];
      norms[i] = T(map(to).template cast<double>().square().sum());
    }
  }

  // False if the norms are too large to expand.
  bool prepare() {
    constexpr Index width = kPanelCols<T>;
    const Index d = x_.cols;
    const bool same = x_.data == y_.data && x_.rows == y_.rows && x_.stride == y_.stride;
    u_ = Buffer<T>(x_.rows * d);
    v_ = Buffer<T>(Panels<T>::size(y_.rows, d));
    panels_ = {v_.data(), d};
    u_norms_.resize(x_.rows);
    v_norms_.resize(round_up(y_.rows, width));
    for_ranges(same ? 0 : x_.rows, kBlock, kCopyWork * x_.rows * d, [&](Index i, Index count) {
      centre(x_.block(i, 0, count, d), &u_[i * d], &u_norms_[i]);
    });
    for_ranges(y_.rows, kBlock, kCopyWork * y_.rows * d, [&](Index first, Index count) {
      const Buffer<T> spare(same ? 0 : width * d);
      for (Index j = first; j < first + count; j += width) {
        const Matrix<const T> points = y_.block(j, 0, width, d);
        T* centred = same ? &u_[j * d] : spare.data();
        centre(points, centred, &v_norms_[j]);
        pack_panel<T>({{centred, points.rows, d, d}}, panels_.from(j).data);
      }
    });
    if (same) std::copy_n(v_norms_.begin(), x_.rows, u_norms_.begin());
    const auto small = [](T norm) { return norm < std::numeric_limits<T>::max() / 8; };
    return std::all_of(u_norms_.begin(), u_norms_.end(), small) &&
           std::all_of(v_norms_.begin(), v_norms_.end(), small);
  }

  const Matrix<const T> x_, y_;
  const std::vector<T> weights_;
  std::vector<T> centre_, u_norms_, v_norms_;
  const T share_;
  Buffer<T> u_, v_;
  Panels<T> panels_;
};

}  // namespace kernelcore
