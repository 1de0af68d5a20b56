// Bindings for the quadratic solver.
#pragma once

#include <pybind11/functional.h>

#include "bindings/kernels.h"
#include "qp/qp.h"

namespace kernelcore {

inline void bind_qp(py::module_& module) {
  // `table` has a column for each variable: its row, group, bounds, value and linear term.
  module.def("solve_qp", [](const py::array& array, Index rows, const py::function& submatrix,
                            double tolerance, double cache_bytes, Index most_steps, bool shrinking,
                            const std::function<void(double)>& report) {
    const Matrix<double> table = output<double>(array);
    require(table.rows == 6);
    qp::Variables variables;
    for (Index i = 0; i < table.cols; ++i) {
      require(table(0, i) >= 0 && table(0, i) < rows && (table(1, i) == 0 || table(1, i) == 1));
      variables.push_back({Index(table(0, i)), Index(table(1, i)), table(2, i), table(3, i),
                           table(4, i), table(5, i)});
    }
    const auto matrix = [&](const std::vector<Index>& picked) {
      const py::gil_scoped_acquire acquire;
      const FloatMode mode(Subnormals::keep);
      py::object owner = submatrix(py::array_t<Index>(picked.size(), picked.data()));
      const auto* result = owner.cast<const PlannedMatrix<double>*>();
      require(result->symmetric && result->rows == std::ssize(picked));
      return std::shared_ptr<const KernelMatrix<double>>(result, [handle = owner.release()](auto*) {
        const py::gil_scoped_acquire again;
        handle.dec_ref();
      });
    };
    const qp::Options options{tolerance, cache_bytes, most_steps, shrinking, report};
    const qp::Outcome outcome =
        released([&] { return qp::solve(variables, rows, matrix, options); });
    for (Index i = 0; i < table.cols; ++i) {
      table(4, i) = variables[i].value;
      table(5, i) = variables[i].gradient;
    }
    return py::make_tuple(int(outcome.ending), outcome.steps, outcome.gap);
  });
}

}  // namespace kernelcore
