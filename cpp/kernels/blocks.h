// Many small symmetric blocks of a matrix at once, with one block in each lane of a vector.
//
// The entries of their lower triangles follow each other row by row, a vector for each, and that
// run of vectors is handed down the tree as a tile. Profiles, sums and products work entry by
// entry, so only the leaves of the tree need to know which pairs of points the entries belong to.
#pragma once

#include "simd/vec.h"

namespace kernelcore {

inline constexpr Index kLanes = Vec<double>::size;

constexpr Index triangle_size(Index rows) { return rows * (rows + 1) / 2; }

struct Blocks {
  using V = Vec<double>;
  static constexpr int kFeaturesAtOnce = 4;

  const Index* points;  // For each row of the blocks, its point in each lane.
  Index size;           // The rows of a block.
  Index first_row;      // The rows before this one are left out of the triangle.
  double* scratch;      // Room for kFeaturesAtOnce vectors for each row.

  Index numbers() const { return (triangle_size(size) - triangle_size(first_row)) * kLanes; }

  // Calls visit(offset, x, y) for each number of the run and its two points.
  template <class Visit>
  void each_pair(const Visit& visit) const {
    for (Index i = first_row, offset = 0; i < size; ++i) {
      for (Index j = 0; j <= i; ++j) {
        for (Index lane = 0; lane < kLanes; ++lane) {
          visit(offset++, points[i * kLanes + lane], points[j * kLanes + lane]);
        }
      }
    }
  }

  // Some consecutive features of each row's points, in the scratch from this vector of a row on.
  template <int Count>
  void gather(Matrix<const double> values, Index first_feature, Index to = 0) const {
    for (Index i = 0; i < size; ++i) {
      for (Index lane = 0; lane < kLanes; ++lane) {
        const double* from = values.row(points[i * kLanes + lane]) + first_feature;
        for (int k = 0; k < Count; ++k) gathered(i)[(to + k) * kLanes + lane] = from[k];
      }
    }
  }

  // Calls visit(offset, x, y) for each vector of the run, with what was gathered for its two rows.
  template <int Count, class Visit>
  KERNELCORE_INLINE void each_entry(const Visit& visit) const {
    const Blocks blocks = *this;  // A store to the tile could otherwise be a store to the members.
    const auto load = [&](Index row, V* to) {
      for (int k = 0; k < Count; ++k) to[k] = V::load(blocks.gathered(row) + k * kLanes);
    };
    V x[Count], y[Count];
    for (Index i = blocks.first_row, offset = 0; i < blocks.size; ++i) {
      load(i, x);
      for (Index j = 0; j <= i; ++j, offset += kLanes) load(j, y), visit(offset, x, y);
    }
  }

  // Gathers a few features at a time, and calls visit(first feature, their count as a type).
  template <class Visit>
  void each_group(Matrix<const double> values, const Visit& visit) const {
    Index first = 0;
    const auto take = [&]<int Count>(std::integral_constant<int, Count> count) {
      for (; first + Count <= values.cols; first += Count) {
        gather<Count>(values, first);
        visit(first, count);
      }
    };
    take(std::integral_constant<int, kFeaturesAtOnce>{});
    take(std::integral_constant<int, 2>{});
    take(std::integral_constant<int, 1>{});
  }

 private:
  double* gathered(Index row) const { return scratch + row * kFeaturesAtOnce * kLanes; }
};

}  // namespace kernelcore
