// The sums behind an empirical variogram, from one pass over the pairs of points within reach.
//
// The pairs between two leaves of a k-d tree are a tile that stays in cache. Their distances span
// only a few bins, so each of those takes one masked pass over the tile, and no pair is scattered.
#pragma once

#include <span>

#include "runtime/matrix.h"

namespace kernelcore {

struct VariogramOptions {
  // They rise. A bin has the pairs from one of them up to, but without, the next.
  std::span<const double> squared_edges;
  // A unit vector, or nothing for all directions. A pair counts if its squared cosine with that is
  // at least `least_squared_cosine`, or if its points coincide.
  std::span<const double> direction;
  double least_squared_cosine = 0;
  // Whether the points are unit vectors. The direction is then east and north at a pair's middle.
  bool on_sphere = false;
  // Whether to add up the roots of the values' differences, in place of their squares.
  bool takes_roots = false;
};

enum VariogramSum : Index { kPairs, kDistances, kDifferences, kVariogramSums };

// Adds to `sums`, which has a row for each bin and a column for each VariogramSum. No square of a
// difference overflows.
void add_variogram_sums(Matrix<const double> points, const double* values,
                        const VariogramOptions& options, Matrix<double> sums);

}  // namespace kernelcore
