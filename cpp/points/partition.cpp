#include "points/partition.h"

#include <numeric>

namespace kernelcore {

namespace {

constexpr Index kSpreadSample = 64;

// By the mean distance from the mean, on a sample of the rows.
Index widest_feature(std::span<const Row> rows, Matrix<const double> points) {
  const Index features = points.cols;
  std::vector<double> means(features), spreads(features);
  const auto sample = [&](Index i) {
    return points.row(rows[i * std::ssize(rows) / kSpreadSample]);
  };
  for (Index i = 0; i < kSpreadSample; ++i) {
    for (Index k = 0; k < features; ++k) means[k] += sample(i)[k] / kSpreadSample;
  }
  for (Index i = 0; i < kSpreadSample; ++i) {
    for (Index k = 0; k < features; ++k) spreads[k] += std::abs(sample(i)[k] - means[k]);
  }
  return std::ranges::max_element(spreads) - spreads.begin();
}

}  // namespace

Partition::Partition(Matrix<const double> points, Index leaf_size)
    : leaf_size_(leaf_size), rows_(points.rows), nodes_(2 * leaves() - 1) {
  std::iota(rows_.begin(), rows_.end(), 0);
  nodes_[0] = {0, leaves()};
  std::vector<Index> level;
  if (!is_leaf(0)) level.push_back(0);
  for (; !level.empty(); level = inner_children(level)) {
    const Index step = ceil_div(std::ssize(level), kTasksOfLevel);
    for_ranges(std::ssize(level), step, kSplitWork * size(), [&](Index first, Index count) {
      for (const Index id : std::span(level).subspan(first, count)) split(id, points);
    });
  }
}

std::vector<Index> Partition::inner_children(const std::vector<Index>& level) const {
  std::vector<Index> ids;
  for (const Index id : level) {
    for (const Index child : {left(id), right(id)}) {
      if (!is_leaf(child)) ids.push_back(child);
    }
  }
  return ids;
}

void Partition::split(Index id, Matrix<const double> points) {
  const Node node = nodes_[id];
  const Index first = node.first_leaf * leaf_size_, lower = node.left_leaves();
  const auto rows =
      std::span(rows_).subspan(first, std::min(node.leaves * leaf_size_, size() - first));
  const Index feature = widest_feature(rows, points);
  std::vector<std::pair<double, Row>> keyed(rows.size());
  std::ranges::transform(rows, keyed.begin(),
                         [&](Row row) { return std::pair(points(row, feature), row); });
  std::nth_element(keyed.begin(), keyed.begin() + lower * leaf_size_, keyed.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  std::ranges::transform(keyed, rows.begin(), [](const auto& pair) { return pair.second; });
  nodes_[left(id)] = {node.first_leaf, lower};
  nodes_[right(id)] = {node.first_leaf + lower, node.leaves - lower};
}

}  // namespace kernelcore
