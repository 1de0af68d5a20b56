// Bindings for the parts of models that run once for each row or each pair of classes.
#pragma once

#include <numeric>

#include "bindings/qp.h"
#include "models/fourier.h"
#include "models/likelihood.h"
#include "models/pairs.h"

namespace kernelcore {

inline void bind_pair_fits(py::module_& module) {
  using py::arg;
  struct PairFits {
    std::vector<svm::PairFit> fits;
  };
  const auto column = [](auto field) {
    return [field](const PairFits& self) { return array_of_each(self.fits, field); };
  };
  const auto worst = [](const PairFits& self) {
    return std::ranges::max(self.fits, {},
                            [](const auto& fit) { return std::pair(fit.ending, fit.gap); });
  };
  py::class_<PairFits>(module, "PairFits", py::module_local())
      .def_property_readonly("ending", [=](const PairFits& self) { return worst(self).ending; })
      .def_property_readonly("gap", [=](const PairFits& self) { return worst(self).gap; })
      .def_property_readonly("steps", column(&svm::PairFit::steps))
      .def_property_readonly("intercepts", column(&svm::PairFit::intercept))
      .def_property_readonly("slopes", column([](const auto& fit) { return fit.sigmoid.slope; }))
      .def_property_readonly("offsets", column([](const auto& fit) { return fit.sigmoid.offset; }));

  module.def(
      "fit_pairs",
      [](const OwningMatrix<double>& matrix, const qp::Options& options,
         const std::function<void(Index, double)>& report, const py::array& labels,
         const py::array& limits, const py::array& weights, std::optional<double> nu,
         const py::array& shuffle, bool are_counts, const py::array& coef) {
        const Matrix<double> out = output<double>(coef);
        const Index n = matrix.rows;
        require(matrix.symmetric && out.rows == n && labels.size() == n && limits.size() == n &&
                weights.size() == n && (shuffle.size() == n || shuffle.size() == 0) &&
                out.cols > 0);
        const svm::Classes classes{.count = out.cols + 1,
                                   .labels = indices_of(labels, out.cols + 1),
                                   .limits = span_of<double>(limits),
                                   .weights = span_of<double>(weights),
                                   .nu = nu,
                                   .shuffle = span_of<Index>(shuffle),
                                   .are_counts = are_counts};
        return PairFits{
            released([&] { return svm::fit_pairs(matrix, classes, options, report, out); })};
      },
      arg("matrix"), arg("options"), arg("report"), py::kw_only(), arg("labels"), arg("limits"),
      arg("weights"), arg("nu"), arg("shuffle"), arg("are_counts"), arg("coef"));
}

inline void bind_votes(py::module_& module) {
  module.def("add_pair_values", [](const py::array& entries, const py::array& coefficients,
                                   const py::array& sizes, const py::array& target) {
    const Matrix<const double> kernel = input<double>(entries), coef = input<double>(coefficients);
    const std::span<const Index> counts = indices_of(sizes, coef.rows + 1);
    const Matrix<double> values = output<double>(target);
    require(kernel.cols == coef.rows && std::reduce(counts.begin(), counts.end()) == coef.rows &&
            coef.cols + 1 == std::ssize(counts) && values.rows == kernel.rows &&
            values.cols == svm::pair_count(counts.size()));
    released([&] { svm::add_pair_values(kernel, coef, counts, values); });
  });
  module.def("count_votes",
             [](const py::array& source, bool zero_for_first, const py::array& target) {
               const Matrix<const double> values = input<double>(source);
               const Matrix<double> scores = output<double>(target);
               require(values.rows == scores.rows && values.cols == svm::pair_count(scores.cols));
               const svm::Zero zero = zero_for_first ? svm::Zero::first : svm::Zero::second;
               released([&] { svm::count_votes(values, zero, scores); });
             });
  module.def("couple", [](const py::array& source, const py::array& slope_array,
                          const py::array& offset_array, const py::array& target) {
    const Matrix<const double> values = input<double>(source);
    const Matrix<double> out = output<double>(target);
    require(values.rows == out.rows && values.cols == svm::pair_count(out.cols));
    const double* slopes = vector_of<double>(values.cols, slope_array);
    const double* offsets = vector_of<double>(values.cols, offset_array);
    released([&] { svm::couple(values, slopes, offsets, out); });
  });
}

template <class T, class Points>
void bind_fourier(py::module_& module) {
  module.def("fourier_features",
             [](const Points& points, const py::array& frequencies, const py::array& origin,
                double phase, const py::array& target) {
               const FourierMap map{input<double>(frequencies),
                                    vector_of<double>(points.features(), origin), phase};
               const Matrix<T> out = output<T>(target);
               require(map.frequencies.rows == points.features() && out.rows == points.size() &&
                       map.frequencies.cols == (out.cols + 1) / 2);
               released([&] { fourier_features(map, points, out); });
             });
}

inline void bind_process(py::module_& module) {
  module.def("process_likelihood", [](const OwningMatrix<double>& matrix, const py::array& noise,
                                      const GivenGroups& groups, double floor_units,
                                      const OptionalArray& trend_prior, const py::array& values,
                                      const py::array& space, const py::array& misfits,
                                      const py::array& slopes, const py::array& scores) {
    const Index n = matrix.rows;
    const auto prior = trend_prior ? input<double>(*trend_prior) : Matrix<const double>();
    const ProcessData data{input<double>(values), misfits.size(), vector_of<double>(n, noise),
                           floor_units,           prior,          groups_of(groups, n)};
    const Matrix<double> square = output<double>(space);
    const ProcessResults results{output<double>(misfits).data,
                                 {output<double>(slopes).data, std::size_t(slopes.size())},
                                 output<double>(scores)};
    require(matrix.symmetric && data.values.cols == n && data.values.rows >= data.outputs &&
            square.rows == n && square.cols == n && results.scores.cols == n);
    const Index terms = data.values.rows - data.outputs;
    require(!trend_prior || (data.trend_prior.rows == terms && data.trend_prior.cols == terms));
    require(slopes.size() == 0 || slopes.size() >= data.of_noise.count);
    require(slopes.size() ? results.scores.rows % slopes.size() == 0 : results.scores.rows == 0);
    return released([&] { return process_likelihood(matrix, data, square, results); });
  });
}

inline void bind_models(py::module_& module) {
  bind_process(module);
  bind_pair_fits(module);
  bind_votes(module);
  bind_fourier<float, DensePoints<float>>(module);
  bind_fourier<double, DensePoints<double>>(module);
  bind_fourier<float, SparsePoints<float>>(module);
  bind_fourier<double, SparsePoints<double>>(module);
}

}  // namespace kernelcore
