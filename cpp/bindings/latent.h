// Bindings for the incomplete factor of a posterior.
#pragma once

#include "bindings/neighbours.h"
#include "neighbours/latent.h"

namespace kernelcore {

inline std::unique_ptr<Graph> graph_of(const py::array& starts_array, const py::array& table,
                                       const py::array& cells_array) {
  const std::span<const Row> neighbours = span_of<Row>(table);
  const std::span<const Index> starts = indices_of(starts_array, table.size() + 1);
  const std::span<const Index> cells = indices_of(cells_array, std::ssize(starts));
  require(cells.size() > 1 && cells.front() == 0 && cells.back() == std::ssize(starts) - 1);
  require(std::ranges::is_sorted(starts) && std::ranges::is_sorted(cells));
  return released([&] { return std::make_unique<Graph>(starts, neighbours, cells); });
}

inline const double* links_of(const Graph& graph, const py::array& array) {
  return vector_of<double>(graph.links(), array);
}

inline Prior prior_of(const Graph& graph, const py::array& coefficients,
                      const py::array& variances) {
  return {graph, links_of(graph, coefficients), vector_of<double>(graph.size(), variances)};
}

inline void bind_latent(py::module_& module) {
  using Given = const py::array&;
  py::class_<Graph> type(module, "Graph", py::module_local());
  type.def(py::init(&graph_of), py::keep_alive<1, 2>(), py::keep_alive<1, 3>());
  type.def("mark_ancestors", [](const Graph& self, Given mask) {
    bool* is_marked = output_of<bool>(1, self.size(), mask).data;
    released([&] { self.mark_ancestors(is_marked); });
  });
  type.def("absorb", [](const Graph& self, Given coefficients, Given variances, Given weights,
                        Given pulls_out, Given informations_out) {
    const Prior prior = prior_of(self, coefficients, variances);
    const double* precisions = vector_of<double>(self.size(), weights);
    double* pulls = output_of<double>(1, self.links(), pulls_out).data;
    double* informations = output_of<double>(1, self.size(), informations_out).data;
    return released([&] { return absorb(prior, precisions, pulls, informations); });
  });
  type.def("spread", [](const Graph& self, Given coefficients, Given variances, Given links,
                        Given array, Given mask) {
    const Prior prior = prior_of(self, coefficients, variances);
    const double* pulls = links_of(self, links);
    const Matrix<double> values = output_of<double>(self.size(), array.shape(1), array);
    const bool* is_wanted = vector_of<bool>(self.size(), mask);
    released([&] { spread(prior, pulls, values, {}, is_wanted); });
  });
  type.def("collect", [](const Graph& self, Given coefficients, Given variances, Given links,
                         Given array, Given mask) {
    const Prior prior = prior_of(self, coefficients, variances);
    const double* pulls = links_of(self, links);
    const Matrix<double> values = output_of<double>(self.size(), array.shape(1), array);
    const bool* is_wanted = vector_of<bool>(self.size(), mask);
    released([&] { collect(prior, pulls, values, {}, is_wanted); });
  });
  type.def("posterior_mean", [](const Graph& self, Given coefficients, Given variances, Given links,
                                Given diagonal, Given weights, Given array, double tolerance,
                                Given means_out, Given errors_out) {
    const Prior prior = prior_of(self, coefficients, variances);
    const Absorbed absorbed{vector_of<double>(self.size(), weights), links_of(self, links),
                            vector_of<double>(self.size(), diagonal)};
    const Matrix<const double> observed = input<double>(array);
    require(observed.rows == self.size());
    const Matrix<double> means = output_of<double>(observed.rows, observed.cols, means_out);
    const Matrix<double> errors = output_of<double>(observed.rows, observed.cols, errors_out);
    return released(
        [&] { return posterior_mean(prior, absorbed, observed, tolerance, means, errors); });
  });
  type.def("posterior_step", [](const Graph& self, Given coefficients, Given variances, Given links,
                                Given diagonal, Given start, Given values_out, Given errors_out) {
    const Prior prior = prior_of(self, coefficients, variances);
    const double* pulls = links_of(self, links);
    const double* informations = vector_of<double>(self.size(), diagonal);
    const double* start_errors = vector_of<double>(self.size(), start);
    double* values = output_of<double>(1, self.size(), values_out).data;
    double* errors = output_of<double>(1, self.size(), errors_out).data;
    released([&] { posterior_step(prior, pulls, informations, start_errors, values, errors); });
  });
  type.def("differentiate", [](const Graph& self, Given coefficients, Given variances, Given links,
                               Given diagonal, Given out) {
    const Prior prior = prior_of(self, coefficients, variances);
    double* pulls = output_of<double>(1, self.links(), links).data;
    const double* informations = vector_of<double>(self.size(), diagonal);
    const Matrix<double> slopes = output_of<double>(2, self.size(), out);
    released([&] {
      differentiate_absorption(prior, informations, pulls, slopes.row(0), slopes.row(1));
    });
  });
  type.def("variances_of_sums", [](const Graph& self, Given coefficients, Given variances,
                                   Given links, Given diagonal, Given table, Given factors,
                                   Given rows) {
    const Prior prior = prior_of(self, coefficients, variances);
    const double *pulls = links_of(self, links), *own = vector_of<double>(self.size(), diagonal);
    const Sums sums{input<Row>(table), input<double>(factors)};
    require(sums.weights.rows == sums.points.rows && sums.weights.cols == sums.points.cols);
    const std::span<const Index> wanted = indices_of(rows, sums.points.rows);
    py::array_t<double> totals(rows.size());
    double* out = totals.mutable_data();
    released([&] { variances_of_sums(prior, pulls, own, sums, wanted, out); });
    return totals;
  });
}

}  // namespace kernelcore
