// Bindings for the terms of a formula, which engines/cpu/_lowering.py puts together.
//
// Python sees each node as the matrix that it gives.
#pragma once

#include "bindings/matrix.h"
#include "kernels/formula.h"
#include "linalg/passes.h"

namespace kernelcore {

inline void bind_terms(py::module_& module) {
  py::enum_<Ratio>(module, "Ratio", py::module_local())
      .value("cosine", Ratio::cosine)
      .value("tanimoto", Ratio::tanimoto);
  py::class_<ProfileSlots>(module, "ProfileSlots", py::module_local())
      .def(py::init([](Slot scales, bool per_feature, std::vector<Slot> parameters, Slot motion,
                       std::shared_ptr<DensePoints<double>> velocities) {
             require(motion.has_value() == bool(velocities));
             return ProfileSlots{scales, per_feature, std::move(parameters),
                                 motion, velocities,  {}};
           }),
           py::arg("scales"), py::arg("per_feature"), py::arg("parameters"), py::arg("motion"),
           py::arg("velocities"), py::keep_alive<1, 6>())
      .def_static(
          "of_rows",
          [](const py::array& slopes) {
            ProfileSlots slots;
            slots.rows = output<double>(slopes);
            return slots;
          },
          py::keep_alive<0, 1>());
}

template <class T>
Supplier<T> python_supplier(py::handle block, py::handle diagonal) {
  const auto call = [](py::handle function, Matrix<T> out, auto... places) {
    const py::gil_scoped_acquire acquire;
    const FloatMode mode(Subnormals::keep);
    const py::array result = function(array_of(places)...);
    const Operand<T> values = operand<T>(result);
    require(values.rows() == out.rows && values.cols() == out.cols);
    copy_all(values, out);
  };
  return {[=](auto rows, auto cols, Matrix<T> out) { call(block, out, rows, cols); },
          [=](auto rows, Matrix<T> out) { call(diagonal, out, rows); }};
}

// The matrix of the node that make(sides, slots) gives for two sets of points of one layout.
template <class T, class Make>
OwningMatrix<T> on_points(const py::object& x, const py::object& y, const py::object& slots,
                          const Make& make) {
  const ProfileSlots own = slots.is_none() ? ProfileSlots{} : slots.cast<ProfileSlots>();
  const auto as = [&]<class Points>(std::type_identity<Points>) -> OwningMatrix<T> {
    const Sides<Points> sides{x.cast<std::shared_ptr<Points>>(), y.cast<std::shared_ptr<Points>>()};
    require(sides.x && sides.y && sides.x->features() == sides.y->features());
    require(!own.rows.data ||
            (own.rows.rows == sides.x->size() && own.rows.cols == sides.x->features()));
    return {{make(sides, own), sides.x->size(), sides.y->size(), sides.same()},
            py::make_tuple(x, y, slots)};
  };
  return py::isinstance<DensePoints<T>>(x) ? as(std::type_identity<DensePoints<T>>{})
                                           : as(std::type_identity<SparsePoints<T>>{});
}

template <class T>
void bind_nodes(py::module_& module) {
  module.def("profile", [](const py::object& x, const py::object& y, std::string name,
                           std::vector<double> scales, std::vector<double> parameters,
                           const Doubles& settings, const py::object& slots) {
    const ProfileTerm term{std::move(name), std::move(scales), std::move(parameters),
                           Settings(span_of<double>(settings))};
    return on_points<T>(x, y, slots, [&](const auto& sides, const ProfileSlots& own) {
      require(term.scales.size() == 1 || std::ssize(term.scales) == sides.x->features());
      return Nodes<T>::profile(term, sides, own);
    });
  });
  module.def("squared_distance", [](const py::object& x, const py::object& y, double scale) {
    return on_points<T>(x, y, py::none(), [&](const auto& sides, const ProfileSlots&) {
      return Nodes<T>::squared_distance(sides, scale, Summation::fastest);
    });
  });
  module.def("ratio",
             [](const py::object& x, const py::object& y, Ratio kind, const py::object& slots) {
               return on_points<T>(x, y, slots, [&](const auto& sides, const ProfileSlots& own) {
                 return Nodes<T>::ratio(kind, sides, own.rows);
               });
             });
  module.def("lookup",
             [](const py::object& x, const py::object& y, const py::array& array,
                Slot slot) -> OwningMatrix<T> {
               using Shared = std::shared_ptr<DensePoints<T>>;
               const Sides<DensePoints<T>> sides{x.cast<Shared>(), y.cast<Shared>()};
               const Matrix<const double> table = input<double>(array);
               require(sides.x && sides.y && sides.x->features() == 2 && sides.y->features() == 2);
               require(table.rows > 0 && table.rows == table.cols);
               return {{Nodes<T>::lookup(table, sides, slot), sides.x->size(), sides.y->size(),
                        sides.same()},
                       py::make_tuple(x, y)};
             });

  const auto shaped = [](NodePtr<T> node, Index rows, Index cols, bool symmetric,
                         py::object owned) {
    require(!symmetric || rows == cols);
    return OwningMatrix<T>{{std::move(node), rows, cols, symmetric}, std::move(owned)};
  };
  module.def("constant", [=](double value, Slot slot, Index rows, Index cols, bool symmetric) {
    return shaped(Nodes<T>::constant(value, slot), rows, cols, symmetric, py::none());
  });
  module.def("identity", [=](Index rows) {
    return shaped(Nodes<T>::identity(), rows, rows, true, py::none());
  });
  module.def("power", [=](const OwningMatrix<T>& base, double exponent) {
    require(exponent >= 0);
    return shaped(Nodes<T>::power(base.root, exponent), base.rows, base.cols, base.symmetric,
                  base.owned);
  });
  module.def("stored", [=](const py::array& array, bool symmetric) {
    require(array.ndim() == 2);
    NodePtr<T> node = has_type<T>(array) ? Nodes<T>::stored(input<T>(array))
                                         : Nodes<T>::stored_floats(input<float>(array));
    return shaped(std::move(node), array.shape(0), array.shape(1), symmetric, array);
  });
  module.def("supplied",
             [=](py::handle block, py::handle diagonal, Index rows, Index cols, bool symmetric) {
               return shaped(Nodes<T>::supplied(python_supplier<T>(block, diagonal)), rows, cols,
                             symmetric, py::make_tuple(block, diagonal));
             });

  const auto joined = [=](NodePtr<T> (*operation)(std::span<const NodePtr<T>>)) {
    return [=](const py::sequence& given) {
      const py::tuple parts(given);
      const py::handle head = parts[0];
      const auto& first = head.cast<const OwningMatrix<T>&>();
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
