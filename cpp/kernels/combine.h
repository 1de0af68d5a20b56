// Nodes with no formula of their own: constants, stored matrices, sums and products.
#pragma once

#include "kernels/node.h"
#include "runtime/team.h"
#include "tile/pack.h"

namespace kernelcore {

template <class T>
class ConstantNode : public Node<T> {
 public:
  explicit ConstantNode(T value) : value_(value) {}
  Needs needs() const override { return {.work = 1, .may_overflow = !(std::abs(value_) < 1e6)}; }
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
    return {a.work + b.work, a.tall || b.tall, a.serial || b.serial,
            a.may_overflow || b.may_overflow, std::max(a.spare_tiles, b.spare_tiles + 1)};
  }
  void evaluate(const Tile& tile, T* out) const override { join(&Node<T>::evaluate, tile, out); }
  void diagonal(const Tile& tile, T* out) const override { join(&Node<T>::diagonal, tile, out); }

 private:
  void join(void (Node<T>::*part)(const Tile&, T*) const, const Tile& tile, T* out) const {
    using V = Vec<T>;
    T* spare = out + tile.size();
    (*left_.*part)(tile, out);
    (*right_.*part)(tile, spare);
    tile.each<T>(
        [=](Index i) { Operation{}(V::load(out + i), V::load(spare + i)).store(out + i); });
  }

  const NodePtr<T> left_, right_;
};

}  // namespace kernelcore
