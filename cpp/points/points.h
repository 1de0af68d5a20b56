// Points: samples as the core wants them. Many matrices, on many threads, may share one set.
#pragma once

#include <map>
#include <variant>

#include "points/dense.h"
#include "points/sparse.h"

namespace kernelcore {

// Against at most this many points, preparing the other side would cost more than the entries.
inline constexpr Index kFewRows = 8;

// The points of a matrix's rows and of its columns, which are one object if it is symmetric.
template <class Points>
struct Sides {
  std::shared_ptr<const Points> x, y;

  bool same() const { return x == y; }
  bool few_rows() const { return x->size() <= kFewRows; }
};

template <class T>
using AnySides = std::variant<Sides<DensePoints<T>>, Sides<SparsePoints<T>>>;

// Some rows of a symmetric matrix, and the same columns. They may repeat. Each set of points is
// gathered once, however many parts of the formula use it.
class Subset {
 public:
  explicit Subset(std::span<const Index> rows) : rows_(rows) {}

  std::span<const Index> rows() const { return rows_; }

  template <class Points>
  Sides<Points> of(const Sides<Points>& sides) {
    std::shared_ptr<const void>& gathered = gathered_[sides.x.get()];
    if (!gathered) gathered = std::make_shared<const Points>(*sides.x, rows_);
    const auto points = std::static_pointer_cast<const Points>(gathered);
    return {points, points};
  }

 private:
  const std::span<const Index> rows_;
  std::map<const void*, std::shared_ptr<const void>> gathered_;
};

}  // namespace kernelcore
