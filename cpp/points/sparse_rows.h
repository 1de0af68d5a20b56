// A view of compressed sparse rows.
#pragma once

#include <limits>

#include "runtime/matrix.h"

namespace kernelcore {

// Row i has the values at starts[i] <= p < starts[i + 1]. Within a row the features rise.
template <class T, class Integer = Index>
struct SparseRows {
  const Integer *starts = nullptr, *features = nullptr;
  const T* values = nullptr;
  Index rows = 0, cols = 0;

  Index stored() const { return starts[rows]; }
  double stored_per_row() const { return double(stored()) / std::max<Index>(1, rows); }
};

// Whether arrays of `stored` features and values are as described above, and hold only finite
// numbers other than zero. Nothing else is assumed of them.
template <class T, class Integer>
bool is_canonical(const SparseRows<T, Integer>& a, Index stored);

// Calls visit(feature, in_a, in_b) wherever row i of a, or row j of b, has a value. Given an array
// with a number for each stored value of a, in_a returns the one at this feature, or else 0.
template <class T, class Visit>
void merge_places(const SparseRows<T>& a, Index i, const SparseRows<T>& b, Index j,
                  const Visit& visit) {
  constexpr Index none = std::numeric_limits<Index>::max();
  for (Index p = a.starts[i], q = b.starts[j];;) {
    const Index left = p < a.starts[i + 1] ? a.features[p] : none;
    const Index right = q < b.starts[j + 1] ? b.features[q] : none, feature = std::min(left, right);
    if (feature == none) return;
    const auto in_a = [=](const T* values) { return left == feature ? values[p] : 0; };
    const auto in_b = [=](const T* values) { return right == feature ? values[q] : 0; };
    visit(feature, in_a, in_b);
    if (left == feature) ++p;
    if (right == feature) ++q;
  }
}

// The same with their own values: visit(feature, x, y).
template <class T, class Visit>
void merge_rows(const SparseRows<T>& a, Index i, const SparseRows<T>& b, Index j,
                const Visit& visit) {
  merge_places(a, i, b, j, [&](Index feature, const auto& in_a, const auto& in_b) {
    visit(feature, in_a(a.values), in_b(b.values));
  });
}

}  // namespace kernelcore
