// The posterior variances of weighted sums of points.
#include <optional>

#include "neighbours/ancestry.h"
#include "neighbours/latent.h"

namespace kernelcore {
namespace {

using V = Vec<double>;

// An ancestor whose weight in a sum is below this adds only its own part. Each sum decides that for
// itself, so the others of its group only ever add zeros to it.
constexpr double kFaintShare = 1e-4;
// About so many ancestors of a group are replaced.
constexpr double kUsualAncestors = 2000;

Ancestry::Weights total_variances(const Prior& prior, const double* pulls, const double* own,
                                  Ancestry& ancestry) {
  Ancestry::Weights totals;
  totals.fill(0);
  while (!ancestry.is_empty()) {
    auto [point, weights] = ancestry.take_latest();
    V heaviest = 0;
    for (std::size_t k = 0; k < weights.size(); ++k) {
      totals[k] = fma(weights[k] * own[point], weights[k], totals[k]);
      weights[k] = unless_less(abs(weights[k]), kFaintShare, weights[k]);
      heaviest = max(heaviest, abs(weights[k]));
    }
    if (largest(heaviest) == 0) continue;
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
                       Matrix<const Row> points, Matrix<const double> weights, double* out) {
  const double size = double(prior.graph.size());
  Team team(std::min(size, kUsualAncestors) * prior.graph.links() / size * points.rows);
  std::vector<std::optional<Ancestry>> spaces(team.size());
  team.run(ceil_div(points.rows, Ancestry::kSums), [&](Index group, int thread) {
    if (!spaces[thread]) spaces[thread].emplace(prior.graph.size());
    Ancestry& ancestry = *spaces[thread];
    const Index first = group * Ancestry::kSums;
    const Index count = std::min(Ancestry::kSums, points.rows - first);
    for (Index sum = 0; sum < count; ++sum) {
      for (Index j = 0; j < points.cols; ++j) {
        const Row point = points(first + sum, j);
        if (point < kNoRow || point >= size) throw std::logic_error("A point is out of range.");
        if (point != kNoRow) ancestry.add(point, sum, weights(first + sum, j));
      }
    }
    Ancestry::store(total_variances(prior, pulls, own_variances, ancestry), count, out + first);
  });
}

}  // namespace kernelcore
