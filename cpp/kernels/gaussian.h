// A quicker way to the entries of a Gaussian kernel that only go into sums.
//
// With u and v the centred and scaled points, the exponent -|u - v|^2 / 2 is u.v - |u|^2 / 2 -
// |v|^2 / 2. The Gaussian takes no root of it, so its cancellation needs no guard where one of the
// points is near the centre: the error is then a few roundings of a small number. Such a tile takes
// one operation for each feature instead of two, and its exponential tests for no underflow. The
// price is that equal points do not give exactly 1, so entries that are stored never come this way.
// With up to 24 features, a product saves a quarter of its time.
#pragma once

#include <span>

#include "kernels/node.h"

namespace kernelcore {

// A node for the same Gaussian as `general`, to which it leaves every tile that it cannot serve.
// That is `general` itself if the points are few or wide. There is one scale, or one for each
// feature.
NodePtr<double> with_quick_sums(NodePtr<double> general, const Sides<DensePoints<double>>& sides,
                                std::span<const double> scales);

}  // namespace kernelcore
