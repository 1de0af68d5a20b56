// The terms of a formula. Each, given its points, becomes a node of a kernel matrix.
//
// A gradient is one vector of sums. A term that is to be differentiated names the slots of that
// vector to which it adds. Derivatives in the points of the rows go to a matrix of their shape.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "kernels/matrix.h"
#include "kernels/settings.h"

namespace kernelcore {

using Slot = std::optional<Index>;

// A profile of kernels/profiles.h, on its metric.
struct ProfileTerm {
  std::string name;
  // They multiply the differences of the features: one for all, or one for each.
  std::vector<double> scales;
  std::vector<double> parameters;
  Settings settings;
};

// Where the derivatives of a profile go. They exist in double only.
struct ProfileSlots {
  // In the logarithm of a factor on all scales, or from here on in that of each feature's scale.
  Slot scales;
  bool per_feature = false;
  // In each parameter. It may be shorter than the list of them.
  std::vector<Slot> parameters;
  // From here on, along each feature's part of `velocities`. They have the shape of dense points.
  // For sparse points they are one column, with a row for each stored value.
  Slot motion;
  std::shared_ptr<const DensePoints<double>> velocities;
  // In the features of the rows' points. If this has data, no other slot is filled.
  Matrix<double> rows;

  bool any() const {
    const auto is_set = [](const Slot& slot) { return slot.has_value(); };
    return scales || motion || rows.data || std::ranges::any_of(parameters, is_set);
  }
};

// How squared distances between dense points are summed. By differences they are exact on a grid of
// whole numbers, which matters to a kernel with a sharp edge.
enum class Summation { fastest, by_differences };

// Dot products over a function of the two points' norms.
enum class Ratio { cosine, tanimoto };

// Entries that come from outside the core, on the calling thread.
template <class T>
struct Supplier {
  using Places = std::span<const Index>;
  std::function<void(Places rows, Places cols, Matrix<T> out)> block;
  std::function<void(Places rows, Matrix<T> out)> diagonal;
};

template <class T>
struct Nodes {
  static NodePtr<T> profile(const ProfileTerm& term, const AnySides<T>& sides,
                            const ProfileSlots& slots);
  // The metric alone, with one scale for all features. Its entries may be infinite.
  static NodePtr<T> squared_distance(const AnySides<T>& sides, double scale, Summation summation);
  static NodePtr<T> ratio(Ratio kind, const AnySides<T>& sides, Matrix<double> row_slopes);
  // As kernels/lookup.h defines it.
  static NodePtr<T> lookup(Matrix<const double> table, Sides<DensePoints<T>> sides, Slot slot);
  static NodePtr<T> constant(double value, Slot slot);
  static NodePtr<T> identity();
  // The exponent is not negative.
  static NodePtr<T> power(NodePtr<T> base, double exponent);
  static NodePtr<T> sum(std::span<const NodePtr<T>> parts);
  static NodePtr<T> product(std::span<const NodePtr<T>> parts);
  // These refer to `values`, which must outlive them.
  static NodePtr<T> stored(Matrix<const T> values);
  static NodePtr<T> stored_floats(Matrix<const float> values);
  static NodePtr<T> supplied(Supplier<T> supplier);
};

}  // namespace kernelcore
