// Bindings for the tree, and for Vecchia's approximation.
#pragma once

#include "bindings/matrix.h"
#include "neighbours/neighbours.h"

namespace kernelcore {

using OptionalArray = std::optional<py::array>;

// Empty for None.
inline std::span<const double> optional_vector(Index size, const OptionalArray& array) {
  return array ? std::span(vector_of<double>(size, *array), size) : std::span<const double>();
}

template <class T>
Matrix<T> output_of(Index rows, Index cols, const py::array& array) {
  const Matrix<T> out = output<T>(array);
  require(out.rows == rows && out.cols == cols);
  return out;
}

// Without data for None.
inline Matrix<double> optional_like(Matrix<double> shape, const OptionalArray& array) {
  return array ? output_of<double>(shape.rows, shape.cols, *array) : Matrix<double>();
}

// The core checks the range of each neighbour as it reads it.
inline Pattern pattern_of(const py::array& rows, const py::array& neighbours) {
  const Pattern pattern{span_of<Row>(rows), input<Row>(neighbours)};
  require(neighbours.ndim() == 2 && pattern.neighbours.rows == rows.size());
  return pattern;
}

inline Regressions regressions_of(const py::array& rows, const py::array& neighbours,
                                  const py::array& coefficients) {
  const Regressions all{pattern_of(rows, neighbours), input<double>(coefficients)};
  require(all.coefficients.rows == rows.size() && all.coefficients.cols == neighbours.shape(1));
  return all;
}

inline void bind_tree(py::module_& module) {
  py::class_<Tree> type(module, "Tree", py::module_local());
  type.def(py::init([](const py::array& array) {
    const Matrix<const double> points = input<double>(array);
    require(points.rows > 0 && points.rows <= std::numeric_limits<Row>::max() && points.cols > 0);
    return released([&] { return std::make_unique<Tree>(points); });
  }));
  type.def("rows", [](const Tree& self) { return array_of(self.rows()); });
  type.def("maximin", [](const Tree& self, const OptionalArray& given) {
    const std::span<const double> clearances = optional_vector(self.size(), given);
    py::array_t<double> priorities(self.size());
    double* out = priorities.mutable_data();
    released([&] { maximin(self, clearances, out); });
    return priorities;
  });
  type.def(
      "nearest",
      [](const Tree& self, const py::array& array, const py::array& out,
         const OptionalArray& priorities, const OptionalArray& tree_priorities,
         const OptionalArray& radii, bool is_exhaustive) {
        const Matrix<const double> points = input<double>(array);
        const Matrix<Row> found = output<Row>(out);
        require(points.cols == self.features() && found.rows == points.rows && found.cols > 0 &&
                priorities.has_value() == tree_priorities.has_value());
        const Queries queries{points, optional_vector(points.rows, priorities),
                              optional_vector(self.size(), tree_priorities),
                              optional_vector(points.rows, radii), is_exhaustive};
        const py::array_t<double> distances({points.rows, Index(2)});
        const Matrix<double> reach = output<double>(distances);
        released([&] { nearest(self, queries, found, reach); });
        return distances;
      },
      py::arg("points"), py::arg("found"), py::kw_only(), py::arg("priorities") = py::none(),
      py::arg("tree_priorities") = py::none(), py::arg("radii") = py::none(),
      py::arg("is_exhaustive") = false);
}

inline Remainder remainder_of(const OwningMatrix<double>& matrix, const OptionalArray& basis) {
  const Remainder kernel{matrix, basis ? input<double>(*basis) : Matrix<const double>()};
  require(matrix.symmetric && (!basis || kernel.basis.rows == matrix.rows));
  return kernel;
}

inline void bind_links(py::module_& module) {
  using Given = const py::array&;
  const auto table_of = [](Given neighbours, Given weights, Given of_rows, Given of_points) {
    const Matrix<const Row> table = input<Row>(neighbours);
    require(weights.shape(0) == table.rows && weights.shape(1) == table.cols);
    require(of_rows.shape(0) == table.rows && of_rows.shape(1) == of_points.shape(1));
    return table;
  };
  module.def("gather_links", [=](double factor, Given links, Given array, Given from, Given to) {
    const Matrix<const Row> table = table_of(links, array, to, from);
    const Matrix<const double> weights = input<double>(array), of_points = input<double>(from);
    const Matrix<double> of_rows = output<double>(to);
    released([&] { gather_links(factor, table, weights, of_points, of_rows); });
  });
  module.def("scatter_links", [=](double factor, Given links, Given array, Given from, Given to) {
    const Matrix<const Row> table = table_of(links, array, from, to);
    const Matrix<const double> weights = input<double>(array), of_rows = input<double>(from);
    const Matrix<double> of_points = output<double>(to);
    released([&] { scatter_links(factor, table, weights, of_rows, of_points); });
  });
  module.def("add_link_dots", [=](Given links, Given left, Given right, Given array) {
    const Matrix<const Row> table = table_of(links, array, left, right);
    const Matrix<const double> of_rows = input<double>(left), of_points = input<double>(right);
    const Matrix<double> weights = output<double>(array);
    released([&] { add_link_dots(table, of_rows, of_points, weights); });
  });
}

inline void bind_vecchia(py::module_& module) {
  using Self = OwningMatrix<double>;
  using Given = const py::array&;
  module.def("most_correlated", [](const Self& matrix, const OptionalArray& basis, Given diagonal,
                                   Given rows, Given neighbours, Given out) {
    const Remainder kernel = remainder_of(matrix, basis);
    const Pattern candidates = pattern_of(rows, neighbours);
    const double* variances = vector_of<double>(matrix.rows, diagonal);
    const Matrix<Row> chosen = output<Row>(out);
    require(chosen.rows == rows.size());
    released([&] { most_correlated(kernel, variances, candidates, chosen); });
  });
  module.def("regress", [](const Self& matrix, const OptionalArray& basis, Given diagonal,
                           Given rows, Given neighbours, Given coefficients_out,
                           Given variances_out) {
    const Remainder kernel = remainder_of(matrix, basis);
    const Pattern pattern = pattern_of(rows, neighbours);
    const double* noise = vector_of<double>(matrix.rows, diagonal);
    const auto coefficients = output_of<double>(rows.size(), neighbours.shape(1), coefficients_out);
    double* variances = output_of<double>(1, rows.size(), variances_out).data;
    return released([&] { return regress(kernel, noise, pattern, coefficients, variances); });
  });
  module.def(
      "differentiate_regressions", [](const Self& matrix, const OptionalArray& basis,
                                      Given diagonal, Given rows, Given neighbours, Given links,
                                      Given of_variances, Index slots, const GivenGroups& groups) {
        const Remainder kernel = remainder_of(matrix, basis);
        const Pattern pattern = pattern_of(rows, neighbours);
        const double* noise = vector_of<double>(matrix.rows, diagonal);
        const RegressionSlopes given{output_of<double>(rows.size(), neighbours.shape(1), links),
                                     vector_of<double>(rows.size(), of_variances)};
        const Parameters parameters{slots, groups_of(groups, matrix.rows)};
        return array_of<double>(released(
            [&] { return differentiate_regressions(kernel, noise, pattern, given, parameters); }));
      });
  module.def("rows_of_run", &rows_of_run);
  module.def("likelihood", [](const Self& matrix, const OptionalArray& basis, Given diagonal,
                              Given rows, Given neighbours, Given array, Given out, Index slots,
                              const GivenGroups& groups, Index columns) {
    const Remainder kernel = remainder_of(matrix, basis);
    const Pattern pattern = pattern_of(rows, neighbours);
    const double* noise = vector_of<double>(matrix.rows, diagonal);
    const Matrix<const double> values = input<double>(array);
    const Matrix<double> whitened = output_of<double>(rows.size(), values.cols, out);
    require(values.rows == matrix.rows && columns <= values.cols);
    const Parameters parameters{slots, groups_of(groups, matrix.rows)};
    const auto wanted = columns > 0 ? std::optional(Slopes{parameters, columns}) : std::nullopt;
    const Likelihood result =
        released([&] { return likelihood(kernel, noise, pattern, values, whitened, wanted); });
    return py::make_tuple(result.definite, result.log_determinant, array_of<double>(result.slopes));
  });
  module.def("substitute", [](const py::array& rows, const py::array& neighbours,
                              const py::array& coefficients, const py::array& array) {
    const Regressions regressions = regressions_of(rows, neighbours, coefficients);
    const Matrix<double> values = output<double>(array);
    require(values.rows >= rows.size());
    released([&] { substitute(regressions, values); });
  });
  module.def("precision_pieces", &precision_pieces);
  module.def("multiply_by_precision",
             [](const py::array& rows, const py::array& neighbours, const py::array& coefficients,
                const py::array& diagonal, const py::array& array, const py::array& space,
                const py::array& target) {
               const Regressions regressions = regressions_of(rows, neighbours, coefficients);
               const double* variances = vector_of<double>(rows.size(), diagonal);
               const Matrix<const double> vectors = input<double>(array);
               const Matrix<double> out = output_of<double>(vectors.rows, rows.size(), target);
               require(vectors.cols == rows.size() && vectors.cols > 0);
               const Index pieces = precision_pieces(regressions.pattern.neighbours.cols);
               const Matrix<double> sums = output_of<double>(pieces, rows.size(), space);
               released([&] { multiply_by_precision(regressions, variances, vectors, sums, out); });
             });
  module.def("accumulate_variances", [](const py::array& rows, const py::array& neighbours,
                                        const py::array& coefficients, const py::array& array) {
    const Regressions regressions = regressions_of(rows, neighbours, coefficients);
    const double* own = vector_of<double>(rows.size(), array);
    py::array_t<double> totals(rows.size());
    double* out = totals.mutable_data();
    released([&] { accumulate_variances(regressions, own, out); });
    return totals;
  });
}

}  // namespace kernelcore
