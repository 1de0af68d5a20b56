#include "hierarchy/term.h"

#include <numbers>

namespace kernelcore::hierarchy {

void Term::embed(const double* coordinates, double* to) const {
  for (Index axis = 0; axis < cyclic; ++axis) {
    const double half = std::numbers::pi * (coordinates[axis] - std::rint(coordinates[axis]));
    *to++ = -2 * std::sin(half) * std::sin(half);
    *to++ = std::sin(2 * half);
  }
  for (Index axis = cyclic; axis < axes(); ++axis) *to++ = coordinates[axis];
}

Table Term::embedded(Table coordinates) const {
  if (cyclic == 0) return coordinates;
  const Index count = coordinates.view().rows;
  Table result(count, features());
  for_ranges(count, kBlock, kAngleWork * count * cyclic, [&](Index first, Index size) {
    for (Index i = first; i < first + size; ++i) embed(coordinates.row(i), result.row(i));
  });
  return result;
}

KernelMatrix<double> Term::between(Matrix<const double> x, Matrix<const double> y,
                                   Matrix<double> slopes) const {
  using Points = DensePoints<double>;
  const Sides<Points> sides{std::make_shared<Points>(x), std::make_shared<Points>(y)};
  ProfileSlots slots;
  slots.rows = slopes;
  std::vector<NodePtr<double>> nodes;
  for (const ProfileTerm& factor : factors) {
    nodes.push_back(Nodes<double>::profile(factor, sides, slots));
  }
  return {Nodes<double>::product(nodes), x.rows, y.rows, false};
}

std::vector<double> Term::at(Table differences) const {
  const Table points = embedded(std::move(differences));
  const Index count = points.view().rows;
  const std::vector<double> origin(features());
  std::vector<double> values(count);
  store(between({origin.data(), 1, features(), features()}, points.view()), {0, 1},
        {values.data(), 1, count, count});
  return values;
}

std::vector<double> Term::size_within(Matrix<const double> differences) const {
  constexpr double kFurther = 1.25;
  const Index count = differences.rows;
  Table both(2 * count, axes());
  for (Index i = 0; i < count; ++i) {
    for (Index axis = 0; axis < axes(); ++axis) {
      both.row(i)[axis] = differences(i, axis);
      both.row(count + i)[axis] = kFurther * differences(i, axis);
    }
  }
  std::vector<double> sizes = at(std::move(both));
  for (Index i = 0; i < count; ++i) {
    sizes[i] = std::abs(sizes[i]) + std::abs(sizes[count + i] - sizes[i]);
  }
  sizes.resize(count);
  return sizes;
}

}  // namespace kernelcore::hierarchy
