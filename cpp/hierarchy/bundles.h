// Products with many vectors, which lie side by side in bundles: one number of each in a cache
// line.
//
// Every step of a product then runs on the micro-kernel, with the vectors in its lanes. Whatever
// depends only on the points, such as entries, polynomials and indices, serves a whole bundle.
#pragma once

#include "hierarchy/hierarchy.h"
#include "tile/micro_kernel.h"

namespace kernelcore::hierarchy {

inline constexpr int kVectorsOfBundle = kBundle / Vec<double>::size;
// The bundles that fill a register tile.
inline constexpr int kBundlesAtOnce = std::max(1, kPanelVectors / kVectorsOfBundle);

// The left operand of a product, or its transpose.
struct Upright {
  Matrix<const double> stored;
  Index rows() const { return stored.rows; }
  Index depth() const { return stored.cols; }
  Upright from(Index row) const { return {stored.block(row, 0, rows(), depth())}; }
  const double* operator[](Index i) const { return stored.row(i); }
};
struct Transposed {
  Matrix<const double> stored;
  Index rows() const { return stored.cols; }
  Index depth() const { return stored.rows; }
  StoredColumns<double> from(Index row) const { return {stored.data + row, stored.stride}; }
};

// Calls take(row, column, vector) for the product of `left` with so many bundles of `right`.
template <int Bundles, class Left, class Take>
KERNELCORE_INLINE void multiply_bundles(const Left& left, Matrix<const double> right,
                                        const Take& take) {
  constexpr int kVectors = Bundles * kVectorsOfBundle;
  // Eight sums keep the multipliers busy.
  constexpr int kRows =
      kVectors == 1 ? 8 : kPanelRows * kPanelVectors / std::max(kVectors, kPanelVectors);
  in_groups<kRows>(left.rows(), [&](Index top, auto height) {
    micro_kernel<height(), kVectors>(MultiplyAdd{}, left.from(top), right.data, right.stride, 0,
                                     left.depth())
        .each([&](Index i, Index j, Vec<double> sum) { take(top + i, j, sum); });
  });
}

// out += left right, where the rows of `right` and of `out` are whole bundles.
void add_bundles(Upright left, Matrix<const double> right, Matrix<double> out);
void add_bundles(Transposed left, Matrix<const double> right, Matrix<double> out);

}  // namespace kernelcore::hierarchy
