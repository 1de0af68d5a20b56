#include "splines/anchors.h"

#include "kernels/consumers.h"
#include "runtime/team.h"
#include "tile/thin.h"

namespace kernelcore::splines {
namespace {

constexpr Index kColumnsOfRun = 512;

// Calls visit(first, count) in parallel, for runs of the columns of a matrix of so many rows.
void each_run(Index cols, double rows, FunctionRef<Index, Index> visit) {
  for_ranges(cols, kColumnsOfRun, 2 * kThinWork * rows * cols, visit);
}

}  // namespace

Anchors::Anchors(const KernelMatrix<double>& kernel, Matrix<const double> points,
                 const Monomials& monomials, const double* shift, double peak)
    : size_(points.rows),
      width_(monomials.count()),
      basis_(width_ * (size_ + width_)),
      halves_(width_ * size_) {
  const Matrix<double> all{basis_.data(), width_, size_ + width_, size_ + width_};
  monomials.evaluate(points, all);
  for (Index term = 0; term < width_; ++term) {
    std::fill_n(&all(term, size_), width_, 0.);
    all(term, size_ + term) = 1;
  }
  choose(monomials, shift, peak);
  couple(kernel, shift, peak);
}

// By Gauss and Jordan's elimination. Each anchor is where what is left of a monomial peaks.
void Anchors::choose(const Monomials& monomials, const double* shift, double peak) {
  const Matrix<double> all{basis_.data(), width_, size_ + width_, size_ + width_};
  const double least = peak + *std::min_element(shift, shift + size_);
  std::vector<double> claims(size_, 1), shares(width_);
  for (Index i = 0; i < size_; ++i) {
    if (peak + shift[i] > least)
      claims[i] = std::max(std::sqrt(least / (peak + shift[i])), kLeastClaim);
  }
  double floor = 0;
  for (Index term = 0; term < width_; ++term) {
    floor = std::max(floor, kRoundingsOfPivot * monomials.rounding(term));
    const double* rest = all.row(term);
    Index anchor = -1;
    double best = 0, largest = 0;
    for (Index i = 0; i < size_; ++i) {
      const double size = std::abs(rest[i]);
      largest = std::max(largest, size);
      if (size * claims[i] > best && size > floor) best = size * claims[i], anchor = i;
    }
    if (anchor < 0) continue;

    // The polynomials that have anchors move up over those that have none.
    const Index own = count();
    const double pivot = rest[anchor];
    for (Index other = 0; other < width_; ++other) shares[other] = all(other, anchor);
    each_run(all.cols, double(width_), [&](Index first, Index length) {
      double* scaled = &all(own, first);
      for (Index i = 0; i < length; ++i) scaled[i] = rest[first + i] / pivot;
      for (Index other = 0; other < width_; ++other) {
        if (other < own || other > term)
          add_multiple(-shares[other], scaled, length, &all(other, first));
      }
    });
    rows_.push_back(anchor), terms_.push_back(term), pivots_.push_back(largest);
  }
}

void Anchors::couple(const KernelMatrix<double>& kernel, const double* shift, double peak) {
  const Index q = count();
  const Matrix<double> halves{halves_.data(), q, size_, size_};
  if (q > 0) store(kernel, Rows{0, q, rows_.data()}, halves);
  std::vector<double> among(q * q), sizes_among(q * q);
  for (Index j = 0; j < q; ++j) {
    halves(j, rows_[j]) += shift[rows_[j]];
    for (Index k = 0; k < q; ++k) {
      among[j * q + k] = halves(j, rows_[k]), sizes_among[j * q + k] = std::abs(among[j * q + k]);
    }
  }

  // A row's rounding errors follow the terms that cancel in its diagonal entry.
  nuggets_.assign(size_, (q > 0 ? kLeastRowSize : 1) * peak);
  each_run(size_, 2. * q * q, [&](Index first, Index length) {
    const Matrix<const double> basis = lagrange().block(0, first, q, length);
    const Buffer<double> memory(2 * q * length);
    const Matrix<double> sizes{memory.data(), q, length, length};
    const Matrix<double> partners{memory.data() + q * length, q, length, length};
    for (Index j = 0; j < q; ++j) {
      for (Index i = 0; i < length; ++i) {
        sizes(j, i) = std::abs(basis(j, i)), partners(j, i) = std::abs(halves(j, first + i));
      }
    }
    combine_rows<double>(1, sizes.view(), {sizes_among.data(), q, q, q}, partners);
    combine_rows<double>(-0.5, basis, {among.data(), q, q, q}, halves.block(0, first, q, length));
    double* nuggets = &nuggets_[first];
    for (Index j = 0; j < q; ++j) {
      for (Index i = 0; i < length; ++i) nuggets[i] += sizes(j, i) * partners(j, i);
    }
    const double share = nugget_share(size_);
    for (Index i = 0; i < length; ++i) nuggets[i] *= share;
  });
}

void Anchors::expand(Matrix<double> vectors) const {
  for_ranges(vectors.rows, 1, kCopyWork * vectors.rows * count() * size_, [&](Index k, Index) {
    double* vector = vectors.row(k);
    for (const Index anchor : rows_) vector[anchor] = 0;
    // Each polynomial is zero at the other anchors, so it does not see what they have been given.
    for (Index j = 0; j < count(); ++j) vector[rows_[j]] = -dot(lagrange().row(j), vector, size_);
  });
}

void Anchors::reduce(Matrix<double> vectors, Matrix<double> at_anchors) const {
  for (Index k = 0; k < vectors.rows; ++k) {
    for (Index j = 0; j < count(); ++j) at_anchors(k, j) = vectors(k, rows_[j]);
  }
  each_run(size_, double(count() * vectors.rows), [&](Index first, Index length) {
    combine_rows<double>(-1, lagrange().block(0, first, count(), length), at_anchors.view(),
                         vectors.block(0, first, vectors.rows, length));
  });
}

}  // namespace kernelcore::splines
