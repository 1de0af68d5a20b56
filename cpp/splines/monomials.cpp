#include "splines/monomials.h"

#include <vector>

#include "runtime/team.h"
#include "tile/thin.h"

namespace kernelcore::splines {
namespace {

constexpr Index kPointsOfRun = 512;

}  // namespace

double measure_frame(Matrix<const double> points, Matrix<double> frame) {
  double half_diagonal = 0;
  for (Index axis = 0; axis < points.cols; ++axis) {
    double low = points(0, axis), high = low;
    for (Index i = 1; i < points.rows; ++i) {
      low = std::min(low, points(i, axis)), high = std::max(high, points(i, axis));
    }
    frame(0, axis) = low / 2 + high / 2, frame(1, axis) = high / 2 - low / 2;
    half_diagonal = std::hypot(half_diagonal, frame(1, axis));
  }
  return 2 * half_diagonal;
}

void Monomials::evaluate_few(Matrix<const double> points, Matrix<double> out) const {
  for (Index term = 0; term < count(); ++term) std::fill_n(out.row(term), points.rows, 1.);
  if (count() <= 1) return;
  double places[kPointsOfRun];
  for (Index axis = 0; axis < points.cols; ++axis) {
    const double middle = frame(0, axis), scale = frame(1, axis) > 0 ? 1 / frame(1, axis) : 1;
    for (Index i = 0; i < points.rows; ++i) places[i] = (points(i, axis) - middle) * scale;
    for (Index term = 0; term < count(); ++term) {
      double* values = out.row(term);
      for (Index power = 0; power < powers(term, axis); ++power) {
        for (Index i = 0; i < points.rows; ++i) values[i] *= places[i];
      }
    }
  }
}

void Monomials::evaluate(Matrix<const double> points, Matrix<double> out) const {
  const double work = kCopyWork * points.rows * (count() + points.cols);
  for_ranges(points.rows, kPointsOfRun, work, [&](Index first, Index size) {
    evaluate_few(points.block(first, 0, size, points.cols), out.block(0, first, count(), size));
  });
}

void Monomials::add_polynomials(Matrix<const double> points, Matrix<const double> coefficients,
                                Matrix<double> out) const {
  if (count() == 0) return;
  const double work = points.rows * (kCopyWork * (count() + out.rows) + count() * out.rows);
  for_ranges(points.rows, kPointsOfRun, work, [&](Index first, Index size) {
    const Buffer<double> memory(count() * size);
    const Matrix<double> terms{memory.data(), count(), size, size};
    evaluate_few(points.block(first, 0, size, points.cols), terms);
    combine_rows<double>(1, terms.view(), coefficients, out.block(0, first, out.rows, size));
  });
}

double Monomials::rounding(Index term) const {
  double total = 0;
  for (Index axis = 0; axis < powers.cols; ++axis) {
    const double half_width = frame(1, axis);
    if (half_width > 0) total += powers(term, axis) * (1 + std::abs(frame(0, axis)) / half_width);
  }
  return kEpsilon * total;
}

}  // namespace kernelcore::splines
