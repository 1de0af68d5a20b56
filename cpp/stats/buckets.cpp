#include "stats/buckets.h"

namespace kernelcore {
namespace {

double square(double x) { return x * x; }

}  // namespace

Buckets::Buckets(Matrix<const double> points, const double* weights)
    : Partition(points, kBlock),
      features_(points.cols),
      axes_(std::ssize(nodes()) * features_),
      totals_(nodes().size()) {
  from_leaves_up((kSplitWork + 3 * kCopyWork * features_) * size(),
                 [&](Index id) { measure_leaf(id, points, weights); },
                 [&](Index id) { join_children(id); });
}

// In this unit no square of a difference within the node overflows or vanishes.
double Buckets::longest_side(Index id) const {
  double longest = std::numeric_limits<double>::min();
  for (const Axis& axis : std::span(axes(id), features_)) {
    longest = std::max(longest, axis.high - axis.low);
  }
  return longest;
}

void Buckets::measure_leaf(Index id, Matrix<const double> points, const double* weights) {
  const Index leaf = nodes()[id].first_leaf;
  const std::span<const Row> members = rows().subspan(leaf * kBlock, points_in(leaf));
  Axis* const axis = axes(id);
  for (Index k = 0; k < features_; ++k) axis[k] = {points(members[0], k), points(members[0], k), 0};
  double weight = 0;
  for (const Row row : members) {
    weight += weights[row];
    for (Index k = 0; k < features_; ++k) {
      axis[k].low = std::min(axis[k].low, points(row, k));
      axis[k].high = std::max(axis[k].high, points(row, k));
    }
  }
  for (const Row row : members) {
    const double share = weights[row] / weight;
    for (Index k = 0; k < features_; ++k) {
      axis[k].mean_above_low += share * (points(row, k) - axis[k].low);
    }
  }
  const double unit = longest_side(id);
  double variance = 0;
  for (const Row row : members) {
    double distance = 0;
    for (Index k = 0; k < features_; ++k) {
      distance += square((points(row, k) - axis[k].low - axis[k].mean_above_low) / unit);
    }
    variance += weights[row] / weight * distance;
  }
  totals_[id] = {weight, std::log(weight), unit * std::sqrt(variance)};
}

void Buckets::join_children(Index id) {
  const Totals first = totals_[left(id)], second = totals_[right(id)];
  const double weight = first.weight + second.weight;
  const double first_share = first.weight / weight, second_share = second.weight / weight;
  const Axis *a = axes(left(id)), *b = axes(right(id));
  Axis* const axis = axes(id);
  for (Index k = 0; k < features_; ++k) {
    axis[k] = {std::min(a[k].low, b[k].low), std::max(a[k].high, b[k].high), 0};
  }
  const double unit = longest_side(id);
  double between_means = 0;
  for (Index k = 0; k < features_; ++k) {
    const double first_mean = a[k].low - axis[k].low + a[k].mean_above_low;
    const double second_mean = b[k].low - axis[k].low + b[k].mean_above_low;
    axis[k].mean_above_low = first_share * first_mean + second_share * second_mean;
    between_means += square((first_mean - second_mean) / unit);
  }
  const double variance = first_share * square(first.spread / unit) +
                          second_share * square(second.spread / unit) +
                          first_share * second_share * between_means;
  totals_[id] = {weight, std::log(weight), unit * std::sqrt(variance)};
}

// By the sum of the gaps, which suits any unit of length.
double Buckets::distance_to_box(const double* point, Index id) const {
  const Axis* axis = axes(id);
  double total = 0;
  for (Index k = 0; k < features_; ++k) {
    total += std::max({axis[k].low - point[k], point[k] - axis[k].high, 0.});
  }
  return total;
}

Index Buckets::leaf_near(const double* point) const {
  Index id = 0;
  while (!is_leaf(id)) {
    id = distance_to_box(point, left(id)) <= distance_to_box(point, right(id)) ? left(id)
                                                                               : right(id);
  }
  return id;
}

}  // namespace kernelcore
