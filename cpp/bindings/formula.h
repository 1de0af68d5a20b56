// Bindings for the terms of a formula, which kernels/_lowering.py puts together.
//
// Python sees each node as the matrix that it gives.
#pragma once

#include "bindings/matrix.h"
#include "kernels/formula.h"

namespace kernelcore {

inline void bind_terms(py::module_& module) {
  py::enum_<Ratio>(module, "Ratio", py::module_local())
      .value("cosine", Ratio::cosine)
      .value("tanimoto", Ratio::tanimoto);
  py::class_<ProfileSlots>(module, "ProfileSlots", py::module_local())
      .def(py::init([](Slot scales, bool per_feature, std::vector<Slot> parameters, Slot motion,
                       std::shared_ptr<DensePoints<double>> velocities) {
             require(motion.has_value() == bool(velocities));
             return ProfileSlots{scales, per_feature, std::move(parameters), motion, velocities};
           }),
           py::kw_only(), py::arg("scales"), py::arg("per_feature"), py::arg("parameters"),
           py::arg("motion"), py::arg("velocities"), py::keep_alive<1, 6>());
}

template <class T>
Supplier<T> python_supplier(py::handle block, py::handle diagonal) {
  const auto call = [](py::handle function, Matrix<T> out, auto... places) {
    const py::gil_scoped_acquire acquire;
    const FloatMode mode(Subnormals::keep);
    const py::array result = function(array_of(places)...);
    const Operand<T> values = operand<T>(result);
    require(values.rows() == out.rows && values.cols() == out.cols);
    copy(values, out);
  };
  return {[=](auto rows, auto cols, Matrix<T> out) { call(block, out, rows, cols); },
          [=](auto rows, Matrix<T> out) { call(diagonal, out, rows); }};
}

// The matrix of the node that make(sides) gives for two sets of points of one layout.
template <class T, class Make>
OwningMatrix<T> on_points(const py::object& x, const py::object& y, const Make& make) {
  const auto as = [&]<class Points>(std::type_identity<Points>) -> OwningMatrix<T> {
    const Sides<Points> sides{x.cast<std::shared_ptr<Points>>(), y.cast<std::shared_ptr<Points>>()};
    require(sides.x && sides.y && sides.x->features() == sides.y->features());
    return {{make(sides), sides.x->size(), sides.y->size(), sides.same()}, py::make_tuple(x, y)};
  };
  return py::isinstance<DensePoints<T>>(x) ? as(std::type_identity<DensePoints<T>>{})
                                           : as(std::type_identity<SparsePoints<T>>{});
}

template <class T>
void bind_nodes(py::module_& module) {
  module.def("profile", [](const py::object& x, const py::object& y, std::string name,
                           std::vector<double> scales, std::vector<double> parameters,
                           std::vector<double> settings, const py::object& slots) {
    const ProfileTerm term{std::move(name), std::move(scales), std::move(parameters),
                           std::move(settings)};
    OwningMatrix<T> matrix = on_points<T>(x, y, [&](const auto& sides) {
      require(term.scales.size() == 1 || std::ssize(term.scales) == sides.x->features());
      return Nodes<T>::profile(term, sides,
                               slots.is_none() ? ProfileSlots{} : slots.cast<ProfileSlots>());
    });
    if (!slots.is_none()) matrix.owned = py::make_tuple(matrix.owned, slots);
    return matrix;
  });
  module.def("ratio", [](const py::object& x, const py::object& y, Ratio kind) {
    return on_points<T>(x, y, [&](const auto& sides) { return Nodes<T>::ratio(kind, sides); });
  });

  const auto shaped = [](NodePtr<T> node, Index rows, Index cols, bool symmetric,
                         py::object owned) {
    require(!symmetric || rows == cols);
    return OwningMatrix<T>{{std::move(node), rows, cols, symmetric}, std::move(owned)};
  };
  module.def("constant", [=](double value, Slot slot, Index rows, Index cols, bool symmetric) {
    return shaped(Nodes<T>::constant(value, slot), rows, cols, symmetric, py::none());
  });
  module.def("stored", [=](const py::array& array, bool symmetric) {
    const Matrix<const T> values = input<T>(array);
    return shaped(Nodes<T>::stored(values), values.rows, values.cols, symmetric, array);
  });
  module.def("supplied",
             [=](py::handle block, py::handle diagonal, Index rows, Index cols, bool symmetric) {
               return shaped(Nodes<T>::supplied(python_supplier<T>(block, diagonal)), rows, cols,
                             symmetric, py::make_tuple(block, diagonal));
             });

  const auto joined = [=](NodePtr<T> (*operation)(std::span<const NodePtr<T>>)) {
    return [=](const py::sequence& given) {
      const py::tuple parts(given);
      const auto& first = parts[0].cast<const OwningMatrix<T>&>();
      std::vector<NodePtr<T>> nodes;
      for (const py::handle item : parts) {
        const auto& part = item.cast<const OwningMatrix<T>&>();
        require(part.rows == first.rows && part.cols == first.cols &&
                part.symmetric == first.symmetric);
        nodes.push_back(part.root);
      }
      return shaped(operation(nodes), first.rows, first.cols, first.symmetric, parts);
    };
  };
  module.def("sum", joined(Nodes<T>::sum));
  module.def("product", joined(Nodes<T>::product));
}

}  // namespace kernelcore
