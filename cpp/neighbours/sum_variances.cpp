// The posterior variances of weighted sums of points.
#include <optional>

#include "neighbours/ancestry.h"
#include "neighbours/latent.h"

namespace kernelcore {
namespace {

using V = Vec<double>;

// An ancestor whose weight in a sum is below this adds only its own part. Each sum decides that for
// itself, so the others of its group only ever add zeros to it.
constexpr double kLeastReplacedWeight = 1e-4;
// About so many ancestors of a group are replaced.
constexpr double kUsualAncestors = 2000;

void replace_sum(const Sums& sums, Index sum, Index size, const Ancestry::Weights& weights,
                 Ancestry& ancestry) {
  for (Index j = 0; j < sums.points.cols; ++j) {
    const Row point = sums.points(sum, j);
    if (point < kNoRow || point >= size + sum) throw std::logic_error("A point is out of range.");
    if (point != kNoRow) ancestry.add(point, weights, sums.weights(sum, j));
  }
}

Ancestry::Weights total_variances(const Prior& prior, const double* pulls, const double* own,
                                  const Sums& sums, Ancestry& ancestry) {
  const Index size = prior.graph.size();
  Ancestry::Weights totals;
  totals.fill(0);
  while (!ancestry.is_empty()) {
    auto [point, weights] = ancestry.take_latest();
    const double variance = point < size ? own[point] : 0;
    V heaviest = 0;
    for (std::size_t k = 0; k < weights.size(); ++k) {
      totals[k] = fma(weights[k] * variance, weights[k], totals[k]);
      weights[k] = unless_less(abs(weights[k]), kLeastReplacedWeight, weights[k]);
      heaviest = max(heaviest, abs(weights[k]));
    }
    if (largest(heaviest) == 0) continue;
    if (point >= size) {
      replace_sum(sums, point - size, size, weights, ancestry);
      continue;
    }
    Index link = prior.graph.first_link(point);
    for (const Row neighbour : prior.graph.neighbours(point)) {
      const double coefficient = prior.coefficients[link] - prior.variances[point] * pulls[link];
      ancestry.add(neighbour, weights, coefficient);
      ++link;
    }
  }
  return totals;
}

}  // namespace

void variances_of_sums(const Prior& prior, const double* pulls, const double* own_variances,
                       const Sums& sums, std::span<const Index> wanted, double* out) {
  const Index size = prior.graph.size(), count = std::ssize(wanted);
  Team team(std::min<double>(size, kUsualAncestors) * prior.graph.links() / size * count);
  std::vector<std::optional<Ancestry>> spaces(team.size());
  team.run(ceil_div(count, Ancestry::kSums), [&](Index group, int thread) {
    if (!spaces[thread]) spaces[thread].emplace(size + sums.points.rows);
    Ancestry& ancestry = *spaces[thread];
    const Index first = group * Ancestry::kSums, own = std::min(Ancestry::kSums, count - first);
    for (Index k = 0; k < own; ++k) ancestry.add(Row(size + wanted[first + k]), k, 1);
    Ancestry::store(total_variances(prior, pulls, own_variances, sums, ancestry), own, out + first);
  });
}

}  // namespace kernelcore
