// Bindings for hierarchical matrices.
#pragma once

#include "bindings/neighbours.h"
#include "hierarchy/hierarchy.h"
#include "linalg/passes.h"

namespace kernelcore {

inline void bind_hierarchy(py::module_& module) {
  using namespace hierarchy;
  using Numbers = std::vector<double>;
  py::class_<ProfileTerm>(module, "ProfileTerm", py::module_local())
      .def(py::init(
               [](std::string name, Numbers scales, Numbers parameters, const Doubles& settings) {
                 return ProfileTerm{std::move(name), std::move(scales), std::move(parameters),
                                    Settings(span_of<double>(settings))};
               }),
           py::arg("name"), py::arg("scales"), py::arg("parameters"), py::arg("settings"));

  py::class_<Term>(module, "Term", py::module_local())
      .def(py::init([](std::vector<ProfileTerm> factors, Numbers scales, Index cyclic, bool grows) {
             const Term term{std::move(factors), std::move(scales), cyclic, grows};
             require(!term.factors.empty() && term.axes() > 0 && cyclic >= 0 &&
                     cyclic <= (grows ? 0 : term.axes()));
             for (const ProfileTerm& factor : term.factors) {
               require(std::ssize(factor.scales) == term.features());
             }
             return term;
           }),
           py::arg("factors"), py::arg("scales"), py::arg("cyclic"), py::arg("grows"))
      .def("at", [](const Term& self, const py::array& array) {
        const Matrix<const double> given = input<double>(array);
        require(given.cols == self.axes());
        Table differences(given.rows, given.cols);
        copy_all<double>({given}, differences.matrix());
        return array_of<double>(released([&] { return self.at(std::move(differences)); }));
      });
  module.attr("MOST_GRID_AXES") = kMostAxes;

  py::class_<Hierarchy> type(module, "Hierarchy", py::module_local());
  type.def(py::init([](const Term& term, const py::array& rows, const OptionalArray& columns,
                       double tolerance, double entry_cost, Index vectors, double patience,
                       double room, bool keeps_memory) {
             const Matrix<const double> x = input<double>(rows);
             const auto y = columns ? std::optional(input<double>(*columns)) : std::nullopt;
             for (const Matrix<const double> side : {x, y.value_or(x)}) {
               require(side.rows > 0 && side.cols == term.axes());
             }
             return released([&] {
               const Goal goal{tolerance, entry_cost, vectors, patience, room, keeps_memory};
               return make_hierarchy(term, x, y, goal);
             });
           }),
           py::arg("term"), py::arg("rows"), py::arg("columns"), py::kw_only(),
           py::arg("tolerance"), py::arg("entry_cost"), py::arg("vectors"), py::arg("patience"),
           py::arg("room"), py::arg("keeps_memory") = false);
  type.def("cost", &Hierarchy::cost);
  type.def("bytes", &Hierarchy::bytes);
  type.def("multiply", [](const Hierarchy& self, double scale, const py::array& vectors,
                          const py::array& array) {
    const Operand<double> v = operand<double>(vectors);
    const Matrix<double> out = output_of<double>(v.rows(), self.rows(), array);
    require(v.cols() == self.cols());
    released([&] { self.multiply(scale, v, out); });
  });
  type.def("differentiate",
           [](const Hierarchy& self, const py::array& given, const py::array& array) {
             const double* vector = vector_of<double>(self.cols(), given);
             const Matrix<double> out = output_of<double>(self.axes(), self.rows(), array);
             released([&] { self.differentiate(vector, out); });
           });
}

}  // namespace kernelcore
