#include "points/partition.h"

#include <array>
#include <numeric>
#include <utility>

namespace kernelcore {

namespace {

constexpr Index kSpreadSample = 64;
constexpr Index kManyRows = 1 << 15;  // A node of so many is split in parallel.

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

// Puts the `lower` rows with the least values of the feature first.
void select(std::span<Row> rows, Index lower, Matrix<const double> points, Index feature) {
  std::vector<std::pair<double, Row>> keyed(rows.size());
  std::ranges::transform(rows, keyed.begin(),
                         [&](Row row) { return std::pair(points(row, feature), row); });
  std::nth_element(keyed.begin(), keyed.begin() + lower, keyed.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  std::ranges::transform(keyed, rows.begin(), [](const auto& pair) { return pair.second; });
}

// The same for many rows, in parallel. A sample brackets the key at the cut, so that only the few
// rows within the bracket are left to select among. False if the sample has missed.
bool select_by_bracket(std::span<Row> rows, Index lower, Matrix<const double> points,
                       Index feature) {
  // The margin is four standard deviations of the cut's rank in the sample.
  constexpr Index kSample = 1024, kMargin = 64, kRowsOfTask = 4096;
  const Index n = std::ssize(rows), rank = lower * kSample / n;
  std::vector<double> sample(kSample);
  for (Index i = 0; i < kSample; ++i) sample[i] = points(rows[i * n / kSample], feature);
  std::ranges::sort(sample);
  const double low = sample[std::max<Index>(rank - kMargin, 0)];
  const double high = sample[std::min(rank + kMargin, kSample - 1)];

  // Each row lies below the bracket, within it or above it.
  constexpr int kZones = 3;
  const Buffer<Row> given(n);
  const Buffer<std::uint8_t> zones(n);
  std::vector<std::array<Index, kZones>> starts(ceil_div(n, kRowsOfTask));
  for_ranges(n, kRowsOfTask, kSplitWork * n, [&](Index first, Index count) {
    Index past_low = 0, past_high = 0;
    for (Index i = first; i < first + count; ++i) {
      const double key = points(given[i] = rows[i], feature);
      zones[i] = (key >= low) + (key > high);
      past_low += key >= low;
      past_high += key > high;
    }
    starts[first / kRowsOfTask] = {count - past_low, past_low - past_high, past_high};
  });
  Index place = 0;
  for (int zone = 0; zone < kZones; ++zone) {
    for (auto& own : starts) own[zone] = std::exchange(place, place + own[zone]);
  }
  const Index begin = starts[0][1], end = starts[0][2];
  if (lower < begin || lower > end) return false;
  for_ranges(n, kRowsOfTask, kSplitWork * n, [&](Index first, Index count) {
    std::array<Index, kZones> next = starts[first / kRowsOfTask];
    for (Index i = first; i < first + count; ++i) rows[next[zones[i]]++] = given[i];
  });
  select(rows.subspan(begin, end - begin), lower - begin, points, feature);
  return true;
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
    // A few large nodes take turns, and each has all threads.
    const bool in_turn =
        size() >= kManyRows * std::ssize(level) && 4 * std::ssize(level) <= planned_threads();
    for_ranges(std::ssize(level), step, in_turn ? 0 : kSplitWork * size(),
               [&](Index first, Index count) {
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
  const Index cut = lower * leaf_size_;
  if (std::ssize(rows) < kManyRows || !select_by_bracket(rows, cut, points, feature)) {
    select(rows, cut, points, feature);
  }
  nodes_[left(id)] = {node.first_leaf, lower};
  nodes_[right(id)] = {node.first_leaf + lower, node.leaves - lower};
}

}  // namespace kernelcore
