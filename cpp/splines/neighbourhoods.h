// One neighbourhood in each lane: its points, its matrices, and the values of a spline on it.
#pragma once

#include "kernels/profile_loops.h"
#include "splines/lane_table.h"
#include "splines/local.h"
#include "tile/micro_kernel.h"

namespace kernelcore::splines {

// The coefficients of one output, as single columns.
struct LaneSpline {
  LaneTable weights, trend;

  LaneSpline(Index size, Index terms) : weights(size, 1), trend(terms, 1) {}
};

class Neighbourhoods {
 public:
  Neighbourhoods(const LocalSplines& splines, const AnyProfileLoops<double>& profile, Index size)
      : splines_(splines),
        profile_(profile),
        size_(size),
        axes_(splines.points.cols),
        frame_(2, axes_),
        roundings_(axes_, 1),
        places_(size, axes_),
        terms_(size, term_count()),
        shift_(size, 1),
        matrix_(triangle_size(size), 1, kBlock),
        query_(2, axes_),
        entries_(size, 1, kBlock),
        slopes_(size, 1, kBlock),
        ones_(size, 1, kBlock) {
    std::fill_n(ones_.data(), ones_.size(), 1.);
  }

  Index size() const { return size_; }
  Index term_count() const { return splines_.powers.rows; }

  // Given the numbers of each lane's points.
  void load(const std::array<const Row*, kLanes>& members) {
    members_ = members;
    for (Index axis = 0; axis < axes_; ++axis) load_axis(axis);
    for (Index i = 0; i < size_; ++i) {
      shift_.set(i, 0, gather(splines_.shift, i, 1));
      for (Index axis = 0; axis < axes_; ++axis)
        query_.set(1, axis, places_(i, axis) * frame_(1, axis));
      for (Index term = 0; term < term_count(); ++term) terms_.set(i, term, monomial(term));
    }
    for (Index i = 0; i < size_; ++i) {
      for (Index axis = 0; axis < axes_; ++axis) places_.set(i, axis, places_(i, axis) * scale());
      write_distances(places_.place(i, 0), i + 1, matrix_.place(triangle_size(i), 0));
    }
    profile_.apply(whole(matrix_), matrix_.data());
    peak_ = 0;
    for (Index i = 0; i < size_; ++i) {
      const Index diagonal = triangle_size(i) + i;
      peak_ = max(peak_, max(abs(matrix_(triangle_size(i), 0)), abs(matrix_(diagonal, 0))));
      matrix_.set(diagonal, 0, matrix_(diagonal, 0) + shift_(i, 0));
    }
  }

  // The lower triangle of A = K + diag(shift), and P with a row for each point.
  const LaneTable& matrix() const { return matrix_; }
  const LaneTable& terms() const { return terms_; }
  Lanes shift(Index i) const { return shift_(i, 0); }
  Lanes peak() const { return peak_; }  // About the largest entry of K.

  // As Monomials::rounding.
  Lanes rounding(Index term) const {
    Lanes total = 0;
    for (Index axis = 0; axis < axes_; ++axis) {
      total = fma(roundings_(axis, 0), splines_.powers(term, axis), total);
    }
    return total;
  }

  // One output at the points, over its spread.
  void read_values(Index output, const LaneTable& to) const {
    const Matrix<const double> values = splines_.values;
    const double scale = 1 / splines_.spreads[output];
    for (Index i = 0; i < size_; ++i)
      to.set(i, 0, gather(&values(0, output), i, values.stride) * scale);
  }

  // Writes the targets less A a + P c, and returns its root mean square.
  Lanes misfit(const LaneTable& targets, const LaneSpline& spline, const LaneTable& rest) const {
    for (Index i = 0; i < size_; ++i) {
      const Index first = triangle_size(i);
      const Lanes own = spline.weights(i, 0), minus_own = -own;
      Lanes fitted = matrix_(first + i, 0) * own;
      for (Index j = 0; j < i; ++j) {
        const Lanes entry = matrix_(first + j, 0);
        fitted = fma(entry, spline.weights(j, 0), fitted);
        rest.set(j, 0, fma(entry, minus_own, rest(j, 0)));
      }
      for (Index t = 0; t < term_count(); ++t)
        fitted = fma(terms_(i, t), spline.trend(t, 0), fitted);
      rest.set(i, 0, targets(i, 0) - fitted);
    }
    Lanes squares = 0;
    for (Index i = 0; i < size_; ++i) squares = fma(rest(i, 0), rest(i, 0), squares);
    return sqrt(squares / size_);
  }

  // Makes ready what `value` or `slope` needs of one query in each lane.
  void move_to(const std::array<const double*, kLanes>& queries, Wanted wanted) {
    for (Index axis = 0; axis < axes_; ++axis) {
      const Lanes offset =
          by_lane([&](Index lane) { return queries[lane][axis]; }) - frame_(0, axis);
      query_.set(0, axis, offset * scale());
      query_.set(1, axis, offset * frame_(1, axis));
    }
    write_distances(query_.place(0, 0), size_, entries_.data());
    if (wanted == Wanted::values) return profile_.apply(whole(entries_), entries_.data());
    profile_.weigh_slopes_in_metric(whole(entries_), ones_.data(), entries_.data(), slopes_.data());
  }

  Lanes value(const LaneSpline& spline) const {
    Lanes total = 0;
    for (Index i = 0; i < size_; ++i) total = fma(entries_(i, 0), spline.weights(i, 0), total);
    for (Index t = 0; t < term_count(); ++t) total = fma(monomial(t), spline.trend(t, 0), total);
    return total;
  }

  Lanes slope(const LaneSpline& spline, Index axis) const {
    Lanes of_kernel = 0, of_trend = 0;
    for (Index i = 0; i < size_; ++i) {
      const Lanes difference = query_(0, axis) - places_(i, axis);
      of_kernel = fma(slopes_(i, 0) * difference, spline.weights(i, 0), of_kernel);
    }
    for (Index t = 0; t < term_count(); ++t) {
      const Index power = splines_.powers(t, axis);
      if (power > 0) of_trend = fma(monomial(t, axis) * power, spline.trend(t, 0), of_trend);
    }
    return of_kernel * (2 * scale()) + of_trend * frame_(1, axis);
  }

 private:
  static Tile whole(const LaneTable& table) { return {{0, table.size() / kBlock}, 0, kBlock}; }

  double scale() const { return splines_.profile.scales[0]; }

  Lanes gather(const double* of_points, Index i, Index stride) const {
    return by_lane([&](Index lane) { return of_points[members_[lane][i] * stride]; });
  }

  // Leaves the points' offsets from their middle in `places_`.
  void load_axis(Index axis) {
    const Matrix<const double> points = splines_.points;
    Lanes low = kUnbounded, high = -kUnbounded;
    for (Index i = 0; i < size_; ++i) {
      const Lanes place = gather(&points(0, axis), i, points.stride);
      places_.set(i, axis, place);
      low = min(low, place), high = max(high, place);
    }
    const Lanes middle = 0.5 * low + 0.5 * high, half_width = 0.5 * high - 0.5 * low;
    frame_.set(0, axis, middle);
    frame_.set(1, axis, if_less(0, half_width, 1 / half_width, 1));
    roundings_.set(axis, 0, if_less(0, half_width, kEpsilon * (1 + abs(middle) / half_width), 0));
    for (Index i = 0; i < size_; ++i) places_.set(i, axis, places_(i, axis) - middle);
  }

  // At the query, with an exponent that is one less along the axis `lowered`.
  Lanes monomial(Index term, Index lowered = -1) const {
    Lanes product = 1;
    for (Index axis = 0; axis < axes_; ++axis) {
      for (Index power = axis == lowered; power < splines_.powers(term, axis); ++power) {
        product = product * query_(1, axis);
      }
    }
    return product;
  }

  // The squared distances from one point in each lane to the first `count` of its neighbourhood.
  void write_distances(const double* point, Index count, double* out) const {
    constexpr int kAxesAtOnce = 3;
    const Index stride = axes_ * kLanes;
    in_groups<kAxesAtOnce>(axes_, [&]<int Count>(Index axis, std::integral_constant<int, Count>) {
      const double* places = places_.place(0, axis);
      Lanes own[Count];
      for (int k = 0; k < Count; ++k) own[k] = Lanes::load(point + (axis + k) * kLanes);
      for (double *to = out, *end = out + count * kLanes; to < end;
           to += kLanes, places += stride) {
        Lanes total = axis > 0 ? Lanes::load(to) : Lanes(0);
        KERNELCORE_UNROLL
        for (int k = 0; k < Count; ++k) {
          const Lanes difference = own[k] - Lanes::load(places + k * kLanes);
          total = fma(difference, difference, total);
        }
        total.store(to);
      }
    });
  }

  const LocalSplines& splines_;
  const AnyProfileLoops<double>& profile_;
  const Index size_, axes_;
  std::array<const Row*, kLanes> members_ = {};
  const LaneTable frame_;  // The middle of the points, and the reciprocals of their half widths.
  const LaneTable roundings_;
  const LaneTable places_;  // From the middle, in the profile's units.
  const LaneTable terms_, shift_, matrix_;
  Lanes peak_ = 0;
  const LaneTable query_;  // In the profile's units, and in those of the monomials.
  const LaneTable entries_, slopes_, ones_;
};

}  // namespace kernelcore::splines
