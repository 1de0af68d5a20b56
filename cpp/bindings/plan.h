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
  Needs needs() const override { return {.tall = true, .serial = true, .may_overflow = true}; }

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
NodePtr<T> build_formula(std::string profile, const py::tuple& plan, Index rows, Index cols) {
  const Matrix<const T> x = input<T>(plan[1]), y = input<T>(plan[2]);
  require(x.rows == rows && y.rows == cols && x.cols == y.cols && x.cols > 0);
  Formula<T> formula{std::move(profile),
                     {},
                     plan[4].cast<std::vector<double>>(),
                     plan[5].cast<std::vector<double>>()};
  if (py::isinstance<py::float_>(plan[3])) {
    formula.weights.assign(x.cols, plan[3].cast<T>());
  } else {
    const Matrix<const T> weights = input<T>(plan[3]);
    require(weights.cols == x.cols);
    formula.weights.assign(weights.data, weights.data + x.cols);
  }
  return released([&] { return make_formula(formula, x, y); });
}

// The nodes refer to the plan's arrays and functions, so it must outlive them.
template <class T>
NodePtr<T> build(const py::tuple& plan, Index rows, Index cols) {
  std::string kind = plan[0].cast<std::string>();
  const auto part = [&](int i) { return build<T>(plan[i], rows, cols); };
  if (kind == "sum") return std::make_unique<PairNode<std::plus<>, T>>(part(1), part(2));
  if (kind == "product") return std::make_unique<PairNode<std::multiplies<>, T>>(part(1), part(2));
  if (kind == "constant") return std::make_unique<ConstantNode<T>>(plan[1].cast<T>());
  if (kind == "callback") return std::make_unique<CallbackNode<T>>(plan[1], plan[2]);
  if (kind == "stored") {
    const Matrix<const T> values = input<T>(plan[1]);
    require(values.rows == rows && values.cols == cols);
    return std::make_unique<StoredNode<T>>(values);
  }
  return build_formula<T>(std::move(kind), plan, rows, cols);
}

}  // namespace kernelcore
