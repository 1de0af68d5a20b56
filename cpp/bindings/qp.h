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
      .value("no_margin", qp::Ending::no_margin)
      .value("out_of_steps", qp::Ending::out_of_steps)
      .value("stalled", qp::Ending::stalled);

  py::class_<qp::Outcome>(module, "Outcome", py::module_local())
      .def_readonly("ending", &qp::Outcome::ending)
      .def_readonly("steps", &qp::Outcome::steps)
      .def_readonly("gap", &qp::Outcome::gap)
      .def_readonly("levels", &qp::Outcome::levels)
      .def_property_readonly("values", [](const qp::Outcome& self) {
        return array_of_each(self.variables, &qp::Variable::value);
      });

  py::class_<qp::Options>(module, "QuadraticOptions", py::module_local())
      .def(py::init([](double tolerance, double cache_bytes, std::function<double()> spare_bytes,
                       Index most_steps, bool shrinking) {
             // Threads copy the options, and a copy of a Python function would wait for the GIL.
             const auto shared = std::make_shared<std::function<double()>>(std::move(spare_bytes));
             return qp::Options{tolerance,  cache_bytes, [shared] { return (*shared)(); },
                                most_steps, shrinking,   {}};
           }),
           py::kw_only(), arg("tolerance"), arg("cache_bytes"), arg("spare_bytes"),
           arg("most_steps"), arg("shrinking"));

  module.def(
      "solve_quadratic",
      [](const OwningMatrix<double>& matrix, qp::Options options,
         std::function<void(double)> report, const py::array& groups, const py::array& limits,
         const py::array& start, const py::array& linear, bool relative_to_margin) {
        const Index count = limits.size();
        require(matrix.symmetric && matrix.rows > 0 && groups.size() == count);
        const std::span<const Index> group = indices_of(groups, qp::kGroups);
        const double *limit = vector_of<double>(count, limits),
                     *value = vector_of<double>(count, start),
                     *gradient = vector_of<double>(count, linear);
        qp::Programme programme{{}, relative_to_margin ? qp::Unit::margin : qp::Unit::one};
        for (Index i = 0; i < count; ++i) {
          programme.variables.push_back({.row = i % matrix.rows,
                                         .group = group[i],
                                         .lower = std::min(limit[i], 0.),
                                         .upper = std::max(limit[i], 0.),
                                         .value = value[i],
                                         .gradient = gradient[i]});
        }
        options.report = std::move(report);
        return released([&] { return qp::solve(matrix, std::move(programme), options); });
      },
      arg("matrix"), arg("options"), arg("report"), py::kw_only(), arg("groups"), arg("limits"),
      arg("start"), arg("linear"), arg("relative_to_margin"));
}

}  // namespace kernelcore
