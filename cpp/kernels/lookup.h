// A node that looks each entry up in a small symmetric table, by the labels of its two points.
//
// A point has two features: its label's row of the table, and a code for the label. The last row
// stands for all labels that the table does not know, and two of those meet only if their codes do.
#pragma once

#include "kernels/formula.h"
#include "kernels/node.h"

namespace kernelcore {

template <class T>
class LookupNode : public Node<T> {
  using Points = DensePoints<T>;
  static constexpr Index kRowOfTable = 0, kCode = 1;

 public:
  // From `slot` on, it has one for each entry of the known labels' lower triangle, row by row.
  LookupNode(std::vector<T> table, Index known, Sides<Points> sides, Slot slot)
      : table_(std::move(table)),
        known_(known),
        sides_(std::move(sides)),
        x_(sides_.x->rows()),
        y_(sides_.y->rows()),
        slot_(slot) {}

  Needs needs() const override {
    Needs needs{.work = 2 * kCopyWork, .differentiated = slot_.has_value()};
    for (const T entry : table_) needs.bound = std::max<double>(needs.bound, std::abs(entry));
    return needs;
  }

  void evaluate(const Tile& tile, T* out) const override {
    tile.set(out, [](Index) { return Vec<T>(0); });
    each_entry(tile, [&](Index offset, Index a, Index b) { out[offset] = entry(a, b); });
  }

  void diagonal(const Tile& tile, T* out) const override {
    tile.set(out, [](Index) { return Vec<T>(0); });
    for (Index j = 0; j < tile.cols; ++j) {
      const Index own = label(x_, tile.first_col + j);
      out[j] = entry(own, own);
    }
  }

  void differentiate(const Tile& tile, const T* weights, T* out, double* sums) const override {
    if (slot_) {
      each_entry(tile, [&](Index offset, Index a, Index b) {
        const Index row = std::max(a, b), column = std::min(a, b);
        if (row < known_) sums[*slot_ + triangle_size(row) + column] += weights[offset];
      });
    }
    evaluate(tile, out);
  }

  NodePtr<T> restricted(Subset& subset) const override {
    return std::make_shared<LookupNode>(table_, known_, subset.of(sides_), Slot{});
  }

 private:
  static Index label(Matrix<const T> points, Index i) { return Index(points(i, kRowOfTable)); }
  T entry(Index a, Index b) const { return table_[a * (known_ + 1) + b]; }

  // Calls visit(offset, a, b) with the rows of the table, except between two unknown labels.
  template <class Visit>
  void each_entry(const Tile& tile, const Visit& visit) const {
    const auto visit_pair = [&](Index offset, Index x, Index a, Index y, Index b) {
      if (a < known_ || x_(x, kCode) == y_(y, kCode)) visit(offset, a, b);
    };
    if (tile.blocks) {
      return tile.blocks->each_pair([&](Index offset, Index x, Index y) {
        visit_pair(offset, x, label(x_, x), y, label(y_, y));
      });
    }
    Index of_columns[kBlock];
    for (Index j = 0; j < tile.cols; ++j) of_columns[j] = label(y_, tile.first_col + j);
    for (Index i = 0; i < tile.rows.count; ++i) {
      const Index x = tile.rows[i], a = label(x_, x);
      for (Index j = 0; j < tile.cols; ++j) {
        visit_pair(i * kBlock + j, x, a, tile.first_col + j, of_columns[j]);
      }
    }
  }

  const std::vector<T> table_;
  const Index known_;
  const Sides<Points> sides_;
  const Matrix<const T> x_, y_;
  const Slot slot_;
};

}  // namespace kernelcore
