// Bindings for the sums behind densities and tests.
#pragma once

#include "bindings/neighbours.h"
#include "stats/cross_norms.h"
#include "stats/mixture.h"
#include "stats/variogram.h"

namespace kernelcore {

template <class Points>
double log_sums_at(const Mixture& mixture, std::shared_ptr<Points> queries,
                   const SumOptions& options, const py::array& array) {
  require(queries && queries->features() == mixture.features() &&
          mixture.is_sparse() == std::is_same_v<Points, SparsePoints<double>>);
  double* out = output_of<double>(1, queries->size(), array).data;
  return released([&] { return mixture.log_sums(queries, options, out); });
}

inline Band band_of(const py::array& values_array, const py::array& starts_array) {
  const Matrix<const double> values = input<double>(values_array);
  const auto starts = indices_of(starts_array, std::numeric_limits<Row>::max());
  require(std::ssize(starts) == values.rows && values.cols > 0 && values.cols % kBandStrip == 0);
  return {values, starts};
}

inline void bind_variogram(py::module_& module) {
  using Given = const py::array&;
  module.def("add_variogram_sums", [](Given places, Given array, Given squared_edges,
                                      Given direction, double least_squared_cosine, bool on_sphere,
                                      bool takes_roots, Given out) {
    const Matrix<const double> points = input<double>(places);
    const double* values = vector_of<double>(points.rows, array);
    const VariogramOptions options{span_of<double>(squared_edges), span_of<double>(direction),
                                   least_squared_cosine, on_sphere, takes_roots};
    const Matrix<double> sums = output_of<double>(squared_edges.size() - 1, kVariogramSums, out);
    require(points.rows > 0 && points.rows <= std::numeric_limits<Row>::max() && sums.rows > 0);
    require(!on_sphere || points.cols == 3);
    require(direction.size() == 0 || direction.size() == (on_sphere ? 2 : points.cols));
    released([&] { add_variogram_sums(points, values, options, sums); });
  });
}

inline void bind_stats(py::module_& module) {
  bind_variogram(module);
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

  module.attr("BAND_STRIP") = kBandStrip;
  module.def("permuted_band_norms", [](const py::array& fixed_values, const py::array& fixed_starts,
                                       const py::array& moving_values,
                                       const py::array& moving_starts,
                                       const py::array& flat_orders) {
    const Band fixed = band_of(fixed_values, fixed_starts);
    const Band moving = band_of(moving_values, moving_starts);
    require(fixed.values.rows == moving.values.rows && std::ranges::is_sorted(fixed.starts));
    const Matrix<const Index> orders = orders_of(flat_orders, fixed.values.rows);
    py::array_t<double> norms(orders.rows);
    released([&, out = norms.mutable_data()] { permuted_cross_norms(fixed, moving, orders, out); });
    return norms;
  });
}

}  // namespace kernelcore
