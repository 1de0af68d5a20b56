// Bindings for the sums behind densities and tests.
#pragma once

#include "bindings/neighbours.h"
#include "stats/cross_norms.h"
#include "stats/mixture.h"

namespace kernelcore {

template <class Points>
double log_sums_at(const Mixture& mixture, std::shared_ptr<Points> queries,
                   const SumOptions& options, const py::array& array) {
  require(queries && queries->features() == mixture.features() &&
          mixture.is_sparse() == std::is_same_v<Points, SparsePoints<double>>);
  double* out = output_of<double>(1, queries->size(), array).data;
  return released([&] { return mixture.log_sums(queries, options, out); });
}

inline void bind_stats(py::module_& module) {
  py::enum_<Window>(module, "Window", py::module_local())
      .value("gaussian", Window::gaussian)
      .value("tophat", Window::tophat)
      .value("epanechnikov", Window::epanechnikov)
      .value("exponential", Window::exponential)
      .value("linear", Window::linear)
      .value("cosine", Window::cosine);
  py::class_<SumOptions>(module, "SumOptions", py::module_local())
      .def(py::init([](Window window, double bandwidth, double relative, double log_absolute,
                       bool without_copies) {
             require(std::isnormal(bandwidth) && std::isnormal(1 / bandwidth) && bandwidth > 0);
             return SumOptions{window, bandwidth, relative, log_absolute, without_copies};
           }),
           py::kw_only(), py::arg("window"), py::arg("bandwidth"), py::arg("relative"),
           py::arg("log_absolute"), py::arg("without_copies"));

  py::class_<Mixture> type(module, "Mixture", py::module_local());
  type.def(py::init([](const DensePoints<double>& points, const py::array& array) {
    const double* weights = vector_of<double>(points.size(), array);
    require(points.size() > 0 && points.size() <= std::numeric_limits<Row>::max());
    return released([&] { return std::make_unique<Mixture>(points, weights); });
  }));
  type.def(py::init([](std::shared_ptr<SparsePoints<double>> points, const py::array& array) {
             require(points && points->size() > 0);
             const double* weights = vector_of<double>(points->size(), array);
             return released([&] { return std::make_unique<Mixture>(points, weights); });
           }),
           py::keep_alive<1, 2>());
  type.def("log_sums", log_sums_at<DensePoints<double>>);
  type.def("log_sums", log_sums_at<SparsePoints<double>>);

  module.def("permuted_cross_norms", [](const py::array& fixed_array, const py::array& moving_array,
                                        const py::array& flat_orders) {
    const Matrix<const double> fixed = input<double>(fixed_array),
                               moving = input<double>(moving_array);
    require(fixed.rows == moving.rows);
    const Matrix<const Index> orders = orders_of(flat_orders, fixed.rows);
    py::array_t<double> norms(orders.rows);
    released([&, out = norms.mutable_data()] { permuted_cross_norms(fixed, moving, orders, out); });
    return norms;
  });
}

}  // namespace kernelcore
