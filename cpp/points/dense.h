// Dense samples, and the forms of them that the tile engine reads.
//
// No form depends on a kernel or its parameters. So the parts of a composite, the steps of a search
// and the calls of a fitted model all share them.
//
// Points are given as floats, or they are narrow: given as bytes. Either form is made from the
// other if it is asked for, so narrow points are widened only by work that integers cannot do.
#pragma once

#include <span>
#include <vector>

#include "points/bytes.h"
#include "runtime/lazy.h"
#include "runtime/team.h"
#include "tile/sizes.h"

namespace kernelcore {

// The sum of term(k) for k < count, in several chains that the compiler makes the lanes of a
// vector.
template <class Term>
double sum_of(Index count, const Term& term) {
  constexpr Index kChains = 8;
  double chains[kChains] = {}, total = 0;
  Index k = 0;
  for (; k + kChains <= count; k += kChains) {
    for (Index chain = 0; chain < kChains; ++chain) chains[chain] += term(k + chain);
  }
  for (; k < count; ++k) total += term(k);
  for (const double chain : chains) total += chain;
  return total;
}

template <class T>
double squared_norm(const T* values, Index count) {
  return sum_of(count, [=](Index k) { return double(values[k]) * values[k]; });
}

template <class T>
struct Panels;

template <class T>
class DensePoints {
 public:
  // The points less a centre: as rows or as panels, with their squared norms.
  struct Centred {
    std::vector<T> centre;
    Buffer<T> values;
    std::vector<double> norms;
  };

  // It refers to `rows`, which must outlive it and not change.
  explicit DensePoints(Matrix<const T> rows) : given_(rows) {}

  explicit DensePoints(std::unique_ptr<const BytePoints> bytes)
      : narrow_(std::move(bytes)), given_{nullptr, narrow_->size(), narrow_->features()} {}

  // The chosen points of `whole`, in memory of their own.
  DensePoints(const DensePoints& whole, std::span<const Index> chosen);

  Index size() const { return given_.rows; }
  Index features() const { return given_.cols; }
  bool is_narrow() const { return narrow_ != nullptr; }

  Matrix<const T> rows() const { return is_narrow() ? widened() : given_; }

  // Null unless the points are whole numbers in the range of a byte.
  const BytePoints* bytes() const;

  Panels<T> panels() const;

  // A row for each feature.
  Matrix<const T> by_feature() const;

  const std::vector<double>& squared_norms() const;

  // The mean of a few evenly spaced points. If that is near zero it is zero, and the rows then need
  // no centred copy.
  const std::vector<T>& centre() const;

  // Panels about the points' own centre.
  const Centred& centred_panels() const;

  // Rows about the centre of the points that these are paired with. Those about the first centre
  // that is asked for are kept.
  std::shared_ptr<const Centred> centred_rows(const std::vector<T>& about) const;

  // Calls task(first, count) in parallel, for a pass that reads each point once.
  template <class Task>
  void in_blocks(const Task& task) const {
    for_ranges(size(), kBlock, kCopyWork * size() * features(), task);
  }

 private:
  Matrix<const T> widened() const;

  const std::unique_ptr<const BytePoints> narrow_;
  const Buffer<T> owned_;
  const Matrix<const T> given_;  // Of narrow points it has only the shape.
  Lazy<std::unique_ptr<const BytePoints>> found_bytes_;
  Lazy<Buffer<T>> widened_, panels_, by_feature_;
  Lazy<std::vector<double>> squared_norms_;
  Lazy<std::vector<T>> centre_;
  Lazy<Centred> centred_panels_;
  Lazy<std::shared_ptr<const Centred>> centred_rows_;
};

}  // namespace kernelcore
