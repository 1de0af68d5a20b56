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
    tile.each<T>([out, value = Vec<T>(value_)](Index i) { value.store(out + i); });
  }
  void diagonal(const Tile& tile, T* out) const override { evaluate(tile, out); }

 private:
  const T value_;
};

template <class T>
class StoredNode : public Node<T> {
 public:
  explicit StoredNode(Matrix<const T> values) : values_(values) {}
  Needs needs() const override { return {.work = kCopyWork}; }
  void evaluate(const Tile& tile, T* out) const override {
    for (Index i = 0; i < tile.rows.count; ++i) {
      copy_row(&values_(tile.rows[i], tile.first_col), tile.cols, out + i * kBlock);
    }
  }
  void diagonal(const Tile& tile, T* out) const override {
    for (Index j = 0; j < tile.cols; ++j) out[j] = values_(tile.first_col + j, tile.first_col + j);
  }

 private:
  const Matrix<const T> values_;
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
    tile.each<T>(
        [=, value = join(&Node<T>::evaluate, tile, out)](Index i) { value(i).store(out + i); });
  }
  void evaluate_to(const Tile& tile, T* out, Matrix<T> to) const override {
    write_through(out, to, join(&Node<T>::evaluate, tile, out));
  }
  void diagonal(const Tile& tile, T* out) const override {
    tile.each<T>(
        [=, value = join(&Node<T>::diagonal, tile, out)](Index i) { value(i).store(out + i); });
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
