// One step of block Gram-Schmidt, with a Cholesky factor within the block.
//
// A pass leaves rounding errors in proportion to what it removes, so a pass that removes much is
// repeated. In Lanczos's method nearly all lies along the newest rows of the basis. Those are taken
// out first, and one pass over the whole basis then nearly always suffices.
#include <limits>
#include <span>

#include "linalg/linalg.h"
#include "runtime/team.h"
#include "simd/vec.h"
#include "tile/sizes.h"
#include "tile/thin.h"

namespace kernelcore {
namespace {

// Each pass drops a unit row as rounding error if the square of what the rows before it leave is
// below that pass's share.
constexpr double kFirstPassShare = 1e-13, kSecondPassShare = 0.1;
// No second pass is needed if every row has kept this share of its square.
constexpr double kHarmlessShare = 0.01;

// A matrix of zeros.
struct Scratch {
  Scratch(Index rows, Index cols) : memory(rows * cols), matrix{memory.data(), rows, cols, cols} {}

  std::vector<double> memory;
  const Matrix<double> matrix;
};

// Calls task(i) for each row.
template <class Task>
void each_row(Matrix<double> rows, const Task& task) {
  for_ranges(rows.rows, 1, kCopyWork / 4 * rows.rows * rows.cols, [&](Index i, Index) { task(i); });
}

double largest_size(const double* values, Index count) {
  using V = Vec<double>;
  V most = 0;
  Index k = 0;
  for (; k + V::size <= count; k += V::size) most = max(most, abs(V::load(values + k)));
  return largest(max(most, abs(V::load(values + k, count - k))));
}

double square_of(Matrix<double> rows, Index i) { return dot(rows.row(i), rows.row(i), rows.cols); }

void scale_row(Matrix<double> rows, Index i, double factor) {
  for (double& value : std::span(rows.row(i), rows.cols)) value *= factor;
}

// Removes from each row its part along the basis, and adds its coordinates to `totals`, if given.
void take_out(Matrix<const double> basis, Matrix<double> rows, Matrix<double> totals = {}) {
  // Of many rows it is they that are packed, and not the basis.
  const bool few = rows.rows <= kStrip;
  const Scratch found(few ? rows.rows : basis.rows, few ? basis.rows : rows.rows);
  multiply_add<double>(1, {few ? rows.view() : basis}, {few ? basis : rows.view()}, found.matrix);
  const Scratch coordinates(rows.rows, basis.rows);
  for (Index i = 0; i < rows.rows; ++i) {
    for (Index k = 0; k < basis.rows; ++k) {
      coordinates.matrix(i, k) = few ? found.matrix(i, k) : found.matrix(k, i);
      if (totals.data) totals(i, k) += coordinates.matrix(i, k);
    }
  }
  multiply_add<double>(-1, {coordinates.matrix.view()}, {basis, true}, rows);
}

// Makes at most `most` of the rows orthonormal, and drops the others. Returns the least square that
// the rows before it left of one, which is zero if any is dropped.
double make_orthonormal(Matrix<double>& rows, double least_share, Index most) {
  const Scratch square(rows.rows, rows.rows);
  multiply_add<double>(1, {rows.view()}, {rows.view()}, square.matrix);
  const std::vector<double> floors(rows.rows, least_share);
  const std::vector<Index> taken = choose_pivots(square.matrix, floors.data(), most);
  const Index count = std::ssize(taken);
  double least = count == rows.rows;
  for (Index i = 0; i < count; ++i) {
    if (taken[i] != i) std::copy_n(rows.row(taken[i]), rows.cols, rows.row(i));
    for (Index k = 0; k <= i; ++k) square.matrix(i, k) = square.matrix(taken[i], taken[k]);
    least = std::min(least, square.matrix(i, i) * square.matrix(i, i));
  }
  rows.rows = count;
  eliminate(square.matrix.block(0, 0, count, count).view(), rows);
  return least;
}

}  // namespace

Index extend_basis(Matrix<const double> basis, Index newest, Matrix<double> rows,
                   Matrix<double> coordinates) {
  const Index count = rows.rows, older = basis.rows - newest, room = rows.cols - basis.rows;
  // With entries of size 1, no square leaves the range.
  std::vector<double> sizes(count), kept(count);
  each_row(rows, [&](Index i) {
    sizes[i] = std::max(largest_size(rows.row(i), rows.cols), std::numeric_limits<double>::min());
    scale_row(rows, i, 1 / sizes[i]);
    std::fill_n(coordinates.row(i), coordinates.cols, 0.);
  });
  take_out(basis.block(older, 0, newest, basis.cols), rows,
           coordinates.block(0, older, count, newest));
  each_row(rows, [&](Index i) { kept[i] = square_of(rows, i); });
  take_out(basis, rows, coordinates);
  each_row(rows, [&](Index i) {
    const double square = square_of(rows, i);
    kept[i] = square > 0 ? square / kept[i] : 0;
    scale_row(rows, i, square > 0 ? 1 / std::sqrt(square) : 0);
    scale_row(coordinates, i, sizes[i]);
  });
  if (make_orthonormal(rows, kFirstPassShare, room) * std::ranges::min(kept) < kHarmlessShare) {
    take_out(basis, rows);
    make_orthonormal(rows, kSecondPassShare, room);
  }
  return rows.rows;
}

}  // namespace kernelcore
