#include "splines/spreads.h"

#include <cmath>
#include <limits>

#include "runtime/team.h"
#include "simd/vec.h"

namespace kernelcore::splines {
namespace {

constexpr double kLeastSpread = 1e-7;
constexpr Index kRowsOfTask = 16;

double spread_of(const double* values, Index count) {
  using V = Vec<double>;
  const auto each_vector = [&](const auto& visit) {
    Index i = 0;
    for (; i + V::size <= count; i += V::size) visit(V::load(values + i));
    return i;
  };
  V sizes = 0, sums = 0, squares = 0;
  const Index tail = each_vector([&](V some) { sizes = max(sizes, abs(some)); });
  const V last = V::load(values + tail, count - tail);
  const double size = largest(max(sizes, abs(last))), scale = 1 / size;
  if (size < std::numeric_limits<double>::min()) return 1;
  each_vector([&](V some) { sums = fma(some, scale, sums); });
  const double mean = sum(fma(last, scale, sums)) / double(count);
  each_vector([&](V some) { squares = squares + (some * scale - mean) * (some * scale - mean); });
  double total = sum(squares);
  for (Index i = tail; i < count; ++i) total += std::pow(values[i] * scale - mean, 2);
  return size * std::max(std::sqrt(total / double(count)), kLeastSpread);
}

}  // namespace

void measure_spreads(Matrix<const double> rows, double* spreads) {
  for_ranges(rows.rows, kRowsOfTask, kCopyWork * rows.rows * rows.cols,
             [&](Index first, Index count) {
               for (Index k = first; k < first + count; ++k)
                 spreads[k] = spread_of(rows.row(k), rows.cols);
             });
}

}  // namespace kernelcore::splines
