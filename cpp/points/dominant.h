// Finds the features that make sparse points far longer than the distances between them.
//
// A year beside one-hot columns is one. Nearly every point has it, so it is dense in all but its
// storage, and a distance that is made from norms and products cancels in every entry.
// Centring would cure that, but sparse points cannot be centred and stay sparse. So these features
// are subtracted apart from the rest, in kernels/split.h.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "points/sparse_rows.h"

namespace kernelcore {

// In rising order. There are none if the points are fine as they are. It looks at a sample.
template <class T>
std::vector<Index> dominant_features(const SparseRows<T>& a) {
  constexpr Index kSample = 32;
  // A feature is common if at least one point in this many has it.
  constexpr Index kCommon = 8;
  // How many times the squared norms may exceed the squared distance of a near pair.
  constexpr double kHarmless = 16;

  const Index count = std::min(kSample, a.rows);
  const auto sampled = [&](Index k) { return k * a.rows / count; };
  double norms = 0;
  std::vector<double> distances;
  for (Index k = 0; k < count / 2; ++k) {
    double distance = 0;
    merge_rows(a, sampled(k), a, sampled(count - 1 - k), [&](Index, double x, double y) {
      distance += (x - y) * (x - y), norms += x * x + y * y;
    });
    if (distance > 0) distances.push_back(distance);
  }
  if (distances.empty()) return {};
  std::ranges::sort(distances);
  const double allowed = kHarmless * count * distances[distances.size() / 4];
  if (!(norms > allowed)) return {};

  struct Usage {
    Index points = 0;
    double squares = 0;
  };
  std::map<Index, Usage> usage;
  for (Index k = 0; k < count; ++k) {
    for (Index p = a.starts[sampled(k)]; p < a.starts[sampled(k) + 1]; ++p) {
      Usage& feature = usage[a.features[p]];
      ++feature.points, feature.squares += double(a.values[p]) * a.values[p];
    }
  }
  // The common features that hold more than an even share of what is allowed.
  std::vector<Index> dominant;
  for (const auto& [feature, used] : usage) {
    if (kCommon * used.points >= count && used.squares * usage.size() > allowed) {
      dominant.push_back(feature);
    }
  }
  return dominant;
}

}  // namespace kernelcore
