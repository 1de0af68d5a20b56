#include "hierarchy/bundles.h"

namespace kernelcore::hierarchy {
namespace {

template <class Left>
void add_product(const Left& left, Matrix<const double> right, Matrix<double> out) {
  using V = Vec<double>;
  in_groups<std::min(2, kBundlesAtOnce)>(out.cols / kBundle, [&](Index first, auto count) {
    const Matrix<double> to = out.block(0, first * kBundle, out.rows, out.cols);
    multiply_bundles<count()>(
        left, right.block(0, first * kBundle, right.rows, right.cols),
        [to](Index i, Index j, V sum) { (sum + V::load(&to(i, j))).store(&to(i, j)); });
  });
}

}  // namespace

void add_bundles(Upright left, Matrix<const double> right, Matrix<double> out) {
  add_product(left, right, out);
}

void add_bundles(Transposed left, Matrix<const double> right, Matrix<double> out) {
  add_product(left, right, out);
}

}  // namespace kernelcore::hierarchy
