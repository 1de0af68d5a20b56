// Bindings for the quadratic solver.
#pragma once

#include <pybind11/functional.h>

#include "bindings/matrix.h"
#include "qp/qp.h"

namespace kernelcore {

inline void bind_qp(py::module_& module) {
  using py::arg;
  py::enum_<qp::Ending>(module, "Ending", py::module_local())
      .value("converged", qp::Ending::converged)
      .value("out_of_steps", qp::Ending::out_of_steps)
      .value("stalled", qp::Ending::stalled);

  py::class_<qp::Outcome>(module, "Outcome", py::module_local())
      .def_readonly("ending", &qp::Outcome::ending)
      .def_readonly("steps", &qp::Outcome::steps)
      .def_readonly("gap", &qp::Outcome::gap)
      .def_property_readonly("values",
                             [](const qp::Outcome& self) { return array_of<double>(self.values); })
      .def_property_readonly(
          "gradients", [](const qp::Outcome& self) { return array_of<double>(self.gradients); });

  py::class_<qp::Options>(module, "QuadraticOptions", py::module_local())
      .def(py::init([](double tolerance, double cache_bytes, Index most_steps, bool shrinking,
                       std::function<void(double)> report) {
             return qp::Options{tolerance, cache_bytes, most_steps, shrinking, std::move(report)};
           }),
           py::kw_only(), arg("tolerance"), arg("cache_bytes"), arg("most_steps"), arg("shrinking"),
           arg("report"));

  module.def(
      "solve_quadratic",
      [](const OwningMatrix<double>& matrix, const qp::Options& options, const py::array& rows,
         const py::array& groups, const py::array& lower, const py::array& upper,
         const py::array& start, const py::array& linear) {
        for (const py::array* array : {&groups, &lower, &upper, &start, &linear}) {
          require(array->size() == rows.size());
        }
        require(matrix.symmetric);
        const qp::Programme programme{.rows = indices_of(rows, matrix.rows),
                                      .groups = indices_of(groups, 2),
                                      .lower = span_of<double>(lower),
                                      .upper = span_of<double>(upper),
                                      .start = span_of<double>(start),
                                      .linear = span_of<double>(linear)};
        return released([&] { return qp::solve(matrix, programme, options); });
      },
      arg("matrix"), arg("options"), py::kw_only(), arg("rows"), arg("groups"), arg("lower"),
      arg("upper"), arg("start"), arg("linear"));
}

}  // namespace kernelcore
