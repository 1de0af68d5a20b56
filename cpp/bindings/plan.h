// Turns a plan, the nested tuples described in kernelcore/kernels/_plan.py, into a tree of nodes.
#pragma once

#include "bindings/arrays.h"
#include "kernels/build.h"
#include "kernels/combine.h"

namespace kernelcore {

// Tiles computed by Python functions. They run on the calling thread, with the GIL.
template <class T>
class CallbackNode : public Node<T> {
 public:
  CallbackNode(py::handle block, py::handle diagonal) : block_(block), diagonal_(diagonal) {}
  Needs needs() const override {
    return {.work = 1e4, .tall = true, .serial = true, .bound = kUnbounded};
  }

  void evaluate(const Tile& tile, T* out) const override {
    const py::gil_scoped_acquire acquire;
    py::array_t<Index> rows(tile.rows.count);
    for (Index i = 0; i < tile.rows.count; ++i) rows.mutable_at(i) = tile.rows[i];
    call(tile, out, block_, rows);
  }
  void diagonal(const Tile& tile, T* out) const override {
    const py::gil_scoped_acquire acquire;
    call(tile, out, diagonal_);
  }

 private:
  template <class... Arguments>
  static void call(const Tile& tile, T* out, py::handle function, const Arguments&... arguments) {
    const FloatMode mode(Subnormals::keep);
    const py::array values =
        function(arguments..., py::slice(tile.first_col, tile.first_col + tile.cols, 1));
    const Operand<T> block = operand<T>(values);
    require(block.rows() == tile.rows.count && block.cols() == tile.cols);
    copy(block, {out, tile.rows.count, tile.cols, kBlock});
  }

  const py::handle block_, diagonal_;
};

template <class T>
SparseRows<T> sparse_rows(const py::tuple& arrays, Index rows) {
  const Index* starts = vector_of<Index>(rows + 1, arrays[0]);
  return {starts, vector_of<Index>(starts[rows], arrays[1]), vector_of<T>(starts[rows], arrays[2]),
          rows};
}

template <class T>
NodePtr<T> build_formula(std::string profile, const py::tuple& plan, Index rows, Index cols) {
  Formula<T> formula{std::move(profile),
                     {},
                     plan[4].cast<std::vector<double>>(),
                     plan[5].cast<std::vector<double>>(),
                     plan.size() > 6 ? plan[6].cast<int>() : -1};
  if (py::isinstance<py::float_>(plan[3])) {
    formula.weights = {plan[3].cast<T>()};
  } else {
    const Matrix<const T> weights = input<T>(plan[3]);
    formula.weights.assign(weights.data, weights.data + weights.cols);
  }
  const auto make = [&](auto x, auto y) {
    return released([&] { return make_formula(formula, x, y); });
  };
  if (py::isinstance<py::tuple>(plan[1])) {
    return make(sparse_rows<T>(plan[1], rows), sparse_rows<T>(plan[2], cols));
  }
  const Matrix<const T> x = input<T>(plan[1]), y = input<T>(plan[2]);
  require(x.rows == rows && y.rows == cols && x.cols == y.cols && x.cols > 0);
  return make(x, y);
}

// Joins parts begin, ..., end - 1 as a balanced tree, which needs few spare tiles.
template <class Operation, class T, class Part>
NodePtr<T> join(const Part& part, std::size_t begin, std::size_t end) {
  if (end - begin == 1) return part(begin);
  NodePtr<T> left = join<Operation, T>(part, begin, (begin + end + 1) / 2);
  NodePtr<T> right = join<Operation, T>(part, (begin + end + 1) / 2, end);
  return std::make_unique<PairNode<Operation, T>>(std::move(left), std::move(right));
}

// The nodes refer to the plan's arrays and functions, so it must outlive them.
template <class T>
NodePtr<T> build(const py::tuple& plan, Index rows, Index cols) {
  std::string kind = plan[0].cast<std::string>();
  const auto part = [&](std::size_t i) { return build<T>(plan[i], rows, cols); };
  if (kind == "sum") return join<std::plus<>, T>(part, 1, plan.size());
  if (kind == "product") return join<std::multiplies<>, T>(part, 1, plan.size());
  if (kind == "constant") return std::make_unique<ConstantNode<T>>(plan[1].cast<T>());
  if (kind == "callback") return std::make_unique<CallbackNode<T>>(plan[1], plan[2]);
  if (kind == "tanimoto") {
    return std::make_unique<TanimotoNode<T>>(part(1), vector_of<T>(rows, plan[2]),
                                             vector_of<T>(cols, plan[3]));
  }
  if (kind == "stored") {
    const Matrix<const T> values = input<T>(plan[1]);
    const Index* picked = plan.size() > 2 ? vector_of<Index>(rows, plan[2]) : nullptr;
    const auto inside = [&](Index i) { return i >= 0 && i < std::min(values.rows, values.cols); };
    require(picked ? rows == cols && std::all_of(picked, picked + rows, inside)
                   : values.rows == rows && values.cols == cols);
    return std::make_unique<StoredNode<T>>(values, picked);
  }
  return build_formula<T>(std::move(kind), plan, rows, cols);
}

}  // namespace kernelcore
