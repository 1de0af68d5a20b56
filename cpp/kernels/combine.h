// Constants, the identity, powers, sums and products.
#pragma once

#include "kernels/formula.h"
#include "kernels/node.h"
#include "simd/dual.h"

namespace kernelcore {

template <class T>
class ConstantNode : public Node<T> {
 public:
  ConstantNode(T value, Slot slot) : value_(value), slot_(slot) {}

  T value() const { return value_; }
  Slot slot() const { return slot_; }

  Needs needs() const override {
    return {.work = 1, .bound = std::max<double>(1, value_), .differentiated = slot_.has_value()};
  }
  void evaluate(const Tile& tile, T* out) const override {
    tile.set(out, [value = Vec<T>(value_)](Index) { return value; });
  }
  void diagonal(const Tile& tile, T* out) const override { evaluate(tile, out); }
  void differentiate(const Tile& tile, const T* weights, T* out, double* sums) const override {
    if (slot_) {
      sums[*slot_] += tile.set_and_sum(out, [=](Index i) { return Vec<T>::load(weights + i); });
    }
    evaluate(tile, out);
  }
  NodePtr<T> restricted(Subset&) const override {
    return std::make_shared<ConstantNode>(value_, Slot{});
  }

 private:
  const T value_;
  const Slot slot_;
};

// White noise: 1 where a point of a symmetric matrix meets itself, and 0 at an equal one too.
template <class T>
class IdentityNode : public Node<T> {
 public:
  Needs needs() const override { return {.work = 1}; }
  void evaluate(const Tile& tile, T* out) const override {
    tile.set(out, [](Index) { return Vec<T>(0); });
    if (tile.blocks) {
      return tile.blocks->each_pair([=](Index offset, Index x, Index y) { out[offset] = x == y; });
    }
    for (Index i = 0; i < tile.rows.count; ++i) {
      const Index j = tile.rows[i] - tile.first_col;
      if (j >= 0 && j < tile.cols) out[i * kBlock + j] = 1;
    }
  }
  void diagonal(const Tile& tile, T* out) const override {
    tile.set(out, [](Index) { return Vec<T>(1); });
  }
  NodePtr<T> restricted(Subset&) const override { return std::make_shared<IdentityNode>(); }
};

template <class T>
class PowerNode : public Node<T> {
  using V = Vec<T>;

 public:
  PowerNode(NodePtr<T> base, double exponent)
      : base_(std::move(base)), exponent_(exponent), needs_(base_->needs()) {
    // A fractional power of a negative number is NaN, which only an unbounded node is checked for.
    const bool whole = exponent == std::floor(exponent);
    needs_.work += whole ? 2 : kAngleWork;
    needs_.bound = whole ? std::max(needs_.bound, std::pow(needs_.bound, exponent)) : kUnbounded;
    needs_.spare_tiles += needs_.differentiated;
  }

  Needs needs() const override { return needs_; }
  void prepare(Use use) const override { base_->prepare(use); }
  void evaluate(const Tile& tile, T* out) const override {
    base_->evaluate(tile, out);
    tile.set(out, raised(out));
  }
  void diagonal(const Tile& tile, T* out) const override {
    base_->diagonal(tile, out);
    tile.set(out, raised(out));
  }
  NodePtr<T> restricted(Subset& subset) const override {
    return std::make_shared<PowerNode>(base_->restricted(subset), exponent_);
  }

  void differentiate(const Tile& tile, [[maybe_unused]] const T* weights, T* out,
                     [[maybe_unused]] double* sums) const override {
    if (!needs_.differentiated) return evaluate(tile, out);
    if constexpr (std::is_same_v<T, double>) {
      double* bases = out + tile.size();
      base_->evaluate(tile, bases);
      tile.set(out, [&](Index i) {
        return pow(Dual(V::load(bases + i), V::load(weights + i)), exponent_).slope;
      });
      base_->differentiate(tile, out, bases, sums);
      tile.set(out, raised(bases));
    }
  }

 private:
  auto raised(const T* bases) const {
    return [bases, exponent = exponent_](Index i) { return pow(V::load(bases + i), exponent); };
  }

  const NodePtr<T> base_;
  const double exponent_;
  Needs needs_;
};

// A constant times a node. Most kernels have such an amplitude, and it needs no tile of its own.
template <class T>
class ScaledNode : public Node<T> {
  using V = Vec<T>;

 public:
  ScaledNode(const ConstantNode<T>& factor, NodePtr<T> node)
      : factor_(factor), node_(std::move(node)), needs_(node_->needs()) {
    const Needs own = factor.needs();
    needs_.work += own.work, needs_.bound *= own.bound;
    needs_.differentiated |= own.differentiated;
    needs_.spare_tiles += needs_.differentiated;
  }

  Needs needs() const override { return needs_; }
  void prepare(Use use) const override { node_->prepare(use); }
  void evaluate(const Tile& tile, T* out) const override {
    node_->evaluate(tile, out);
    tile.set(out, scaled(out));
  }
  void evaluate_to(const Tile& tile, T* out, Matrix<T> to) const override {
    node_->evaluate(tile, out);
    write_through(out, to, scaled(out));
  }
  void diagonal(const Tile& tile, T* out) const override {
    node_->diagonal(tile, out);
    tile.set(out, scaled(out));
  }
  NodePtr<T> restricted(Subset& subset) const override {
    return std::make_shared<ScaledNode>(ConstantNode<T>(factor_.value(), {}),
                                        node_->restricted(subset));
  }

  void differentiate(const Tile& tile, const T* weights, T* out, double* sums) const override {
    if (!needs_.differentiated) return evaluate(tile, out);
    T* unscaled = out + tile.size();
    tile.set(out, scaled(weights));
    node_->differentiate(tile, out, unscaled, sums);
    if (const Slot slot = factor_.slot()) {
      sums[*slot] += tile.set_and_sum(
          out, [=](Index i) { return V::load(weights + i) * V::load(unscaled + i); });
    }
    tile.set(out, scaled(unscaled));
  }

 private:
  auto scaled(const T* values) const {
    return [values, factor = V(factor_.value())](Index i) { return factor * V::load(values + i); };
  }

  const ConstantNode<T> factor_;
  const NodePtr<T> node_;
  Needs needs_;
};

// Operation is std::plus<> or std::multiplies<>.
template <class Operation, class T>
class PairNode : public Node<T> {
  using V = Vec<T>;

 public:
  PairNode(NodePtr<T> left, NodePtr<T> right) : left_(std::move(left)), right_(std::move(right)) {
    const Needs a = left_->needs(), b = right_->needs();
    needs_ = {.work = a.work + b.work,
              .tall = a.tall || b.tall,
              .serial = a.serial || b.serial,
              .bound = Operation{}(a.bound, b.bound),
              .spare_tiles = std::max(a.spare_tiles, b.spare_tiles + 1),
              .differentiated = a.differentiated || b.differentiated};
    if (needs_.differentiated) needs_.spare_tiles = 2 + std::max(a.spare_tiles, b.spare_tiles);
    left_is_lighter_ = a.work <= b.work;
  }

  Needs needs() const override { return needs_; }
  void prepare(Use use) const override { left_->prepare(use), right_->prepare(use); }
  void evaluate(const Tile& tile, T* out) const override {
    tile.set(out, join(&Node<T>::evaluate, tile, out));
  }
  void evaluate_to(const Tile& tile, T* out, Matrix<T> to) const override {
    write_through(out, to, join(&Node<T>::evaluate, tile, out));
  }
  void diagonal(const Tile& tile, T* out) const override {
    tile.set(out, join(&Node<T>::diagonal, tile, out));
  }
  NodePtr<T> restricted(Subset& subset) const override {
    return std::make_shared<PairNode>(left_->restricted(subset), right_->restricted(subset));
  }

  void differentiate(const Tile& tile, const T* weights, T* out, double* sums) const override {
    if (!needs_.differentiated) return evaluate(tile, out);
    T *first = out + tile.size(), *second = first + tile.size();
    if constexpr (std::is_same_v<Operation, std::plus<>>) {
      left_->differentiate(tile, weights, first, sums);
      right_->differentiate(tile, weights, second, sums);
    } else {
      // Each factor's weights are multiplied by the other's values. So one factor has to be
      // evaluated beforehand, and that is the lighter one, which is often a constant.
      const Node<T>& light = left_is_lighter_ ? *left_ : *right_;
      const Node<T>& heavy = left_is_lighter_ ? *right_ : *left_;
      light.evaluate(tile, out);
      tile.set(out, combined(weights, out));
      heavy.differentiate(tile, out, first, sums);
      tile.set(out, combined(weights, first));
      light.differentiate(tile, out, second, sums);
    }
    tile.set(out, combined(first, second));
  }

 private:
  // The function from an offset to the operation on the two tiles there.
  static auto combined(const T* a, const T* b) {
    return [=](Index i) { return Operation{}(V::load(a + i), V::load(b + i)); };
  }

  // Computes both sides, and returns the function from an offset to the result there.
  auto join(void (Node<T>::*part)(const Tile&, T*) const, const Tile& tile, T* out) const {
    T* spare = out + tile.size();
    (*left_.*part)(tile, out);
    (*right_.*part)(tile, spare);
    return combined(out, spare);
  }

  const NodePtr<T> left_, right_;
  Needs needs_;
  bool left_is_lighter_;
};

}  // namespace kernelcore
