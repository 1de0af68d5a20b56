// The reduction to a band, by Householder reflections. Their vectors are the rows of a matrix V.
//
// The reflections of V, one after the other, are I - U^T V. Here U solves M U = V, and M is the
// lower triangle of V V^T with ones on its diagonal (Joffrain, Low, Quintana-Orti, van de Geijn and
// Van Zee, 2006). So any number of them is applied by two products.
#include <utility>

#include "linalg/band.h"
#include "linalg/passes.h"
#include "runtime/team.h"
#include "tile/pack.h"
#include "tile/thin.h"

namespace kernelcore {
namespace {

// A column with a smaller sum of squares counts as zero, long before those squares underflow.
constexpr double kNegligibleSquare = 1e-200;
// The rotation takes this many reflections at a time.
constexpr Index kGroup = 4 * kReach;
// A factorisation of kReach rows applies this many reflections to the later ones in each pass.
constexpr Index kFewReflections = kPanelRows;
// The rows of one task in a product with a symmetric matrix.
constexpr Index kTaskRows = 32;

class Workspace {
 public:
  explicit Workspace(Index size) : memory_(size) {}
  Matrix<double> as(Index rows, Index cols) const { return {memory_.data(), rows, cols, cols}; }

 private:
  Buffer<double> memory_;
};

void clear(Matrix<double> a) {
  for_ranges(a.rows, kStrip, kCopyWork * a.rows * a.cols, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) std::fill_n(a.row(i), a.cols, 0.);
  });
}

// Turns row j of `v` into the vector of the reflection that clears it beyond column j, and applies
// that to the rows after it, up to `end`. What the row is reflected to goes to a column of
// `triangle`.
void reflect_row(Matrix<double> v, Index j, Index end, Matrix<double> triangle) {
  const Index head = std::min(j, v.cols), length = v.cols - head;
  for (Index i = 0; i < head; ++i) triangle(i, j) = std::exchange(v(j, i), 0.);
  double* vector = v.row(j) + head;
  const double square = dot(vector, vector, length);
  if (!(square > kNegligibleSquare)) {
    std::fill_n(vector, length, 0.);
    return;
  }
  // Scaled to a squared length of 2, the vector u reflects by I - u u^T.
  const double norm = std::copysign(std::sqrt(square), vector[0]);
  triangle(j, j) = -norm;
  vector[0] += norm;
  const double scale = 1 / std::sqrt(norm * vector[0]);
  for (Index i = 0; i < length; ++i) vector[i] *= scale;
  for (Index k = j + 1; k < end; ++k) {
    double* later = v.row(k) + head;
    add_multiple(-dot(later, vector, length), vector, length, later);
  }
}

// Applies the reflections in the first kFewReflections rows to the other rows.
void reflect_later_rows(Matrix<double> rows) {
  const Matrix<const double> v = rows.block(0, 0, kFewReflections, rows.cols).view();
  double memory[kReach * kFewReflections] = {};
  const Matrix<double> products{memory, rows.rows, v.rows, v.rows};
  dot_rows<double>(1, v, rows.view(), products);
  for (Index i = 0; i < v.rows; ++i) products(i, i) = 1;
  const Matrix<double> along = products.block(v.rows, 0, rows.rows, v.rows);
  solve_block(products.block(0, 0, v.rows, v.rows).view(), along);
  combine_rows<double>(-1, v, along.view(), rows.block(v.rows, 0, rows.rows, rows.cols));
}

// A QR factorisation of the transpose of `v`, whose rows become the reflections' vectors. The upper
// triangle goes to `triangle`.
void triangulate(Matrix<double> v, Matrix<double> triangle) {
  for (Index first = 0; first < v.rows; first += kFewReflections) {
    const Index end = std::min(first + kFewReflections, v.rows);
    for (Index j = first; j < end; ++j) reflect_row(v, j, end, triangle);
    if (end < v.rows) reflect_later_rows(v.block(first, 0, v.rows, v.cols));
  }
}

// Sets u to the U of these reflections.
void couple(Matrix<const double> v, Matrix<double> u) {
  std::vector<double> memory(v.rows * v.rows);
  const Matrix<double> m{memory.data(), v.rows, v.rows, v.rows};
  multiply_add<double>(1, {v}, {v}, m, Part::lower);
  for (Index i = 0; i < m.rows; ++i) m(i, i) = 1;
  copy_all<double>({v}, u);
  eliminate(m.view(), u);
}

// out = a u^T, from the lower triangle of a symmetric a. It fills in a's blocks on the diagonal.
void multiply_symmetric(Matrix<double> a, Matrix<const double> u, Matrix<double> out) {
  const Index n = a.rows;
  for_ranges(n, kTaskRows, double(n) * n * u.rows, [&](Index top, Index count) {
    const Index end = top + count;
    for (Index i = top; i < end; ++i) {
      for (Index j = top; j < i; ++j) a(j, i) = a(i, j);
    }
    double memory[kReach * kTaskRows] = {};
    const Matrix<double> from_below{memory, u.rows, count, kTaskRows};
    if (end < n) {
      multiply_add<double>(1, {u.block(0, end, u.rows, n)},
                           {a.block(end, top, n, count).view(), true}, from_below);
    }
    const Matrix<double> own = out.block(top, 0, count, u.rows);
    copy<double>({from_below.view(), true}, own);
    multiply_add<double>(1, {a.block(top, 0, count, end).view()}, {u.block(0, 0, u.rows, end)},
                         own);
  });
}

// Reflects the lower triangle of a from both sides. With Y = a U^T and Z = Y - V^T (U Y) / 2, that
// takes Z V and its transpose from it.
void reflect_both_sides(Matrix<const double> v, Matrix<const double> u, Matrix<double> a,
                        const Workspace& space) {
  const Index n = a.rows;
  // It holds V^T, Z and V^T side by side, so that one product makes both terms.
  const Matrix<double> sides = space.as(n, 3 * kReach), z = sides.block(0, kReach, n, kReach);
  for (const Index left : {Index(0), 2 * kReach}) {
    copy_all<double>({v, true}, sides.block(0, left, n, kReach));
  }
  multiply_symmetric(a, u, z);
  double memory[kReach * kReach] = {};
  const Matrix<double> middle{memory, kReach, kReach, kReach};
  multiply_add<double>(1, {u}, {z.view(), true}, middle);
  multiply_add<double>(-0.5, {sides.block(0, 0, n, kReach).view()}, {middle.view(), true}, z);
  multiply_add<double>(-1, {sides.block(0, 0, n, 2 * kReach).view()},
                       {sides.block(0, kReach, n, 2 * kReach).view()}, a, Part::lower);
}

// The vector of reflection i is row i of `vectors`, and is zero before column i + kReach. Taken
// from the last to the first, each group changes only a corner of the rotation.
void accumulate_rotation(Matrix<const double> vectors, Matrix<double> rotation) {
  const Index n = rotation.rows;
  const Workspace coupled(kGroup * n), images(kGroup * n);
  clear(rotation);
  for (Index i = 0; i < n; ++i) rotation(i, i) = 1;
  for (Index first = round_up(std::max<Index>(n - kReach, 0), kGroup) - kGroup; first >= 0;
       first -= kGroup) {
    const Index start = first + kReach, size = n - start;
    const Matrix<const double> v = vectors.block(first, start, std::min(kGroup, size), size);
    const Matrix<double> u = coupled.as(v.rows, size), along = images.as(size, v.rows);
    const Matrix<double> corner = rotation.block(start, start, size, size);
    couple(v, u);
    clear(along);
    multiply_add<double>(1, {corner.view()}, {v}, along);
    multiply_add<double>(-1, {along.view()}, {u.view(), true}, corner);
  }
}

}  // namespace

void reduce_to_band(Matrix<double> a, Matrix<double> stored_band, Matrix<double> rotation) {
  const Index n = a.rows;
  clear(stored_band);
  const Matrix<double> band = as_square(stored_band);
  const Workspace coupled(kReach * n), sides(3 * kReach * n);
  for (Index first = 0; first < n; first += kReach) {
    const Index start = std::min(first + kReach, n), size = n - start;
    for (Index i = first; i < start; ++i) {
      std::copy(&a(i, first), &a(i, i) + 1, &band(i, first));
      // The rows of a group of reflections begin where its first one does.
      std::fill(&a(i, first / kGroup * kGroup), a.row(i) + start, 0.);
    }
    if (size == 0) break;
    const Matrix<double> v = a.block(first, start, kReach, size), u = coupled.as(kReach, size);
    for_ranges(size, kTaskRows, 4 * kCopyWork * size * kReach, [&](Index top, Index count) {
      copy<double>({a.block(start + top, first, count, kReach).view(), true},
                   v.block(0, top, kReach, count));
    });
    triangulate(v, band.block(start, first, kReach, kReach));
    couple(v.view(), u);
    reflect_both_sides(v.view(), u.view(), a.block(start, start, size, size), sides);
  }
  accumulate_rotation(a.view(), rotation);
}

}  // namespace kernelcore
