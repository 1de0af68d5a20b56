// Bindings for processes on one axis.
#pragma once

#include "bindings/neighbours.h"
#include "series/series.h"

namespace kernelcore {

using series::NewTimes, series::Series, series::SeriesTerm, series::Smoother;

// Each term is its order, rate, period and variances.
using TermFields = std::tuple<Index, double, double, std::vector<double>>;

inline Series series_of(const std::vector<TermFields>& terms, const py::array& times,
                        const py::array& noise, const py::array& values) {
  Series series{
      {}, span_of<double>(times), vector_of<double>(times.size(), noise), input<double>(values)};
  require(!terms.empty() && times.size() > 0 && series.values.cols == times.size());
  for (const auto& [order, rate, period, variances] : terms) {
    require(order >= 1 && order <= 3 && !variances.empty());
    series.terms.push_back({order, rate, period, variances});
  }
  return series;
}

// A smoother, with the length and the rows of its series.
struct BoundSmoother {
  std::unique_ptr<Smoother> smoother;
  Index times, columns;

  NewTimes at(const py::array& new_times, const py::array& places) const {
    const NewTimes found{span_of<double>(new_times), indices_of(places, times + 1)};
    require(smoother && places.size() == new_times.size() && std::ranges::is_sorted(found.places));
    return found;
  }
};

inline void bind_smoother(py::module_& module) {
  using Given = const py::array&;
  using Self = BoundSmoother;
  py::class_<Self> type(module, "Smoother", py::module_local());
  type.def(py::init([](const Series& series, Given out, const OptionalArray& diagonal_out) {
             const Index times = series.values.cols, columns = series.values.rows;
             const Matrix<double> solved = output_of<double>(columns, times, out);
             double* diagonal =
                 diagonal_out ? output_of<double>(1, times, *diagonal_out).data : nullptr;
             return Self{released([&] { return Smoother::of(series, solved, diagonal); }), times,
                         columns};
           }),
           py::keep_alive<1, 2>());
  type.def("is_definite", [](const Self& self) { return bool(self.smoother); });
  type.def("forecast", [](const Self& self, Given times, Given places, Given out,
                          const OptionalArray& slopes_out) {
    const NewTimes at = self.at(times, places);
    const Matrix<double> moments = output_of<double>(times.size(), self.columns + 1, out);
    const Matrix<double> slopes = optional_like(moments, slopes_out);
    released([&] { self.smoother->forecast(at, moments, slopes); });
  });
  type.def("covariance", [](const Self& self, Given times, Given places, Given array) {
    const NewTimes at = self.at(times, places);
    const Matrix<double> out = output_of<double>(times.size(), times.size(), array);
    released([&] { self.smoother->covariance(at, out); });
  });
  type.def("deviations", [](const Self& self, Given times, Given places, Given array) {
    const NewTimes at = self.at(times, places);
    const Matrix<double> normals = output_of<double>(times.size(), array.shape(1), array);
    released([&] { self.smoother->deviations(at, normals); });
  });
}

inline void bind_series(py::module_& module) {
  using Given = const py::array&;
  py::class_<Series> type(module, "Series", py::module_local());
  type.def(py::init(&series_of), py::keep_alive<1, 3>(), py::keep_alive<1, 4>(),
           py::keep_alive<1, 5>());
  type.def("whiten", [](const Series& self, Given out) {
    const Matrix<double> errors = output_of<double>(self.values.rows, self.values.cols, out);
    return released([&] { return whiten(self, errors); });
  });
  type.def("differentiate", [](const Series& self, Given array, Index rows_of_run, Given slopes_out,
                               Given misfits_out) {
    const Matrix<const double> directions = input<double>(array);
    Index numbers = 2;
    for (const SeriesTerm& term : self.terms) numbers += 2 + std::ssize(term.variances);
    require(directions.rows > 0 && directions.cols == numbers && rows_of_run > 0);
    const Index runs = ceil_div(self.values.cols, rows_of_run);
    const Matrix<double> slopes = output_of<double>(runs, directions.rows, slopes_out);
    double* misfits = output_of<double>(1, self.values.rows, misfits_out).data;
    return released([&] { return differentiate(self, directions, rows_of_run, slopes, misfits); });
  });
  bind_smoother(module);
}

}  // namespace kernelcore
