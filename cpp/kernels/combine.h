// Nodes with no formula of their own: constants, stored matrices, sums, products and ratios.
#pragma once

#include "kernels/node.h"
#include "runtime/team.h"
#include "tile/pack.h"

namespace kernelcore {

template <class T>
class ConstantNode : public Node<T> {
 public:
  explicit ConstantNode(T value) : value_(value) {}
  Needs needs() const override { return {.work = 1, .bound = std::max<double>(1, value_)}; }
  void evaluate(const Tile& tile, T* out) const override {
    tile.set(out, [value = Vec<T>(value_)](Index) { return value; });
  }
  void diagonal(const Tile& tile, T* out) const override { evaluate(tile, out); }

 private:
  const T value_;
};

// A matrix in memory, or only the rows and columns at the places in `picked`.
template <class T>
class StoredNode : public Node<T> {
 public:
  StoredNode(Matrix<const T> values, const Index* picked)
      : values_(values), picked_{0, 0, picked} {}
  Needs needs() const override { return {.work = kCopyWork}; }
  void evaluate(const Tile& tile, T* out) const override {
    for (Index i = 0; i < tile.rows.count; ++i, out += kBlock) {
      const T* row = values_.row(picked_[tile.rows[i]]);
      if (!picked_.picked) {
        copy_row(row + tile.first_col, tile.cols, out);
        continue;
      }
      for (Index j = 0; j < tile.cols; ++j) out[j] = row[picked_.picked[tile.first_col + j]];
    }
  }
  void diagonal(const Tile& tile, T* out) const override {
    for (Index j = 0, i = tile.first_col; j < tile.cols; ++j, ++i)
      out[j] = values_(picked_[i], picked_[i]);
  }

 private:
  const Matrix<const T> values_;
  const Rows picked_;
};

// Operation is std::plus<> or std::multiplies<>.
template <class Operation, class T>
class PairNode : public Node<T> {
 public:
  PairNode(NodePtr<T> left, NodePtr<T> right) : left_(std::move(left)), right_(std::move(right)) {}

  Needs needs() const override {
    const Needs a = left_->needs(), b = right_->needs();
    return {a.work + b.work, a.tall || b.tall, a.serial || b.serial, Operation{}(a.bound, b.bound),
            std::max(a.spare_tiles, b.spare_tiles + 1)};
  }
  void evaluate(const Tile& tile, T* out) const override {
    tile.set(out, join(&Node<T>::evaluate, tile, out));
  }
  void evaluate_to(const Tile& tile, T* out, Matrix<T> to) const override {
    write_through(out, to, join(&Node<T>::evaluate, tile, out));
  }
  void diagonal(const Tile& tile, T* out) const override {
    tile.set(out, join(&Node<T>::diagonal, tile, out));
  }

 private:
  // Computes both sides, and returns the function from an offset to the result there.
  auto join(void (Node<T>::*part)(const Tile&, T*) const, const Tile& tile, T* out) const {
    T* spare = out + tile.size();
    (*left_.*part)(tile, out);
    (*right_.*part)(tile, spare);
    return [=](Index i) { return Operation{}(Vec<T>::load(out + i), Vec<T>::load(spare + i)); };
  }

  const NodePtr<T> left_, right_;
};

// x.y / (|x|^2 + |y|^2 - x.y), from a node of dot products and the squared norms.
template <class T>
class TanimotoNode : public Node<T> {
  using V = Vec<T>;

 public:
  TanimotoNode(NodePtr<T> dot, const T* x_norms, const T* y_norms)
      : dot_(std::move(dot)), x_norms_(x_norms), y_norms_(y_norms) {}

  Needs needs() const override { return dot_->needs(); }
  void evaluate(const Tile& tile, T* out) const override {
    dot_->evaluate(tile, out);
    for (Index i = 0; i < tile.rows.count; ++i, out += kBlock) {
      for (Index j = 0; j < tile.cols; j += V::size) {
        const V y_norms = V::load(y_norms_ + tile.first_col + j, std::min(V::size, tile.cols - j));
        const V dot = V::load(out + j), rest = y_norms + x_norms_[tile.rows[i]] - dot;
        if_less(dot, rest, dot / rest, 1).store(out + j);
      }
    }
  }
  void diagonal(const Tile& tile, T* out) const override { std::fill_n(out, tile.cols, T(1)); }

 private:
  const NodePtr<T> dot_;
  const T *const x_norms_, *const y_norms_;
};

}  // namespace kernelcore
