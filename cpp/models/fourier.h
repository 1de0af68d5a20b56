// Random Fourier features. Each tile of angles becomes cosines and sines while it is in cache.
#pragma once

#include "points/points.h"

namespace kernelcore {

// The angles of a point x are (x - origin) frequencies + phase. They are in double for either
// dtype, since an angle of many turns needs digits beyond those of its cosine.
struct FourierMap {
  Matrix<const double> frequencies;  // A row for each feature of the points.
  const double* origin;
  double phase;
};

// Each row of `out` gets the cosines and then as many sines as there is room for, scaled so that a
// product of two rows is a mean. Throws if an angle overflows.
template <class T>
void fourier_features(const FourierMap& map, const DensePoints<T>& points, Matrix<T> out);
template <class T>
void fourier_features(const FourierMap& map, const SparsePoints<T>& points, Matrix<T> out);

}  // namespace kernelcore
