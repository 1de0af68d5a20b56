// Bindings for splines.
#pragma once

#include "bindings/neighbours.h"
#include "splines/dense.h"
#include "splines/local.h"
#include "splines/spreads.h"

namespace kernelcore {

inline splines::Monomials monomials_of(const py::array& powers, const py::array& frame,
                                       Matrix<const double> points) {
  const splines::Monomials monomials{input<Index>(powers), input<double>(frame)};
  require(monomials.powers.cols == points.cols && monomials.frame.cols == points.cols &&
          monomials.frame.rows == 2);
  return monomials;
}

inline py::array_t<double> copy_of(Matrix<const double> values) {
  py::array_t<double> array({values.rows, values.cols});
  for (Index i = 0; i < values.rows; ++i) {
    std::copy_n(values.row(i), values.cols, array.mutable_data() + i * values.cols);
  }
  return array;
}

inline void bind_anchors(py::module_& module) {
  using splines::Anchors;
  using Given = const py::array&;
  using Kernel = const OwningMatrix<double>&;
  py::class_<Anchors> type(module, "Anchors", py::module_local());
  type.def(py::init(
      [](Kernel kernel, Given array, Given powers, Given frame, Given diagonal, double peak) {
        const Matrix<const double> points = input<double>(array);
        require(kernel.symmetric && kernel.rows == points.rows && points.rows > 0);
        const splines::Monomials monomials = monomials_of(powers, frame, points);
        const double* shift = vector_of<double>(points.rows, diagonal);
        return released(
            [&] { return std::make_unique<Anchors>(kernel, points, monomials, shift, peak); });
      }));
  type.def("rows", [](const Anchors& self) { return array_of(self.rows()); });
  type.def("terms", [](const Anchors& self) { return array_of(self.terms()); });
  type.def("pivots", [](const Anchors& self) {
    return std::vector(self.pivots().begin(), self.pivots().end());
  });
  type.def("nuggets", [](const Anchors& self) { return array_of(self.nuggets()); });
  type.def("in_monomials", [](const Anchors& self) { return copy_of(self.in_monomials()); });
  type.def("halves", [](const Anchors& self) { return copy_of(self.halves()); });
  type.def("lagrange", [](const Anchors& self) { return copy_of(self.lagrange()); });
  type.def("expand", [](const Anchors& self, Given array) {
    const Matrix<double> vectors = output<double>(array);
    require(vectors.cols == self.size());
    released([&] { self.expand(vectors); });
  });
  type.def("reduce", [](const Anchors& self, Given array) {
    const Matrix<double> vectors = output<double>(array);
    require(vectors.cols == self.size());
    const py::array_t<double> taken({vectors.rows, self.count()});
    const Matrix<double> at_anchors = output<double>(taken);
    released([&] { self.reduce(vectors, at_anchors); });
    return taken;
  });
  type.def("solve", [](const Anchors& self, Kernel kernel, Given diagonal, Given array) {
    const Matrix<const double> targets = input<double>(array);
    require(kernel.symmetric && kernel.rows == self.size() && targets.cols == self.size());
    const double* shift = vector_of<double>(self.size(), diagonal);
    const py::array_t<double> coef({targets.rows, targets.cols});
    const py::array_t<double> trend({targets.rows, self.in_monomials().cols});
    const Matrix<double> of_kernel = output<double>(coef), of_trend = output<double>(trend);
    const splines::DenseOutcome outcome =
        released([&] { return solve_dense(kernel, self, shift, targets, of_kernel, of_trend); });
    return py::make_tuple(coef, trend, outcome.misfit, outcome.is_singular);
  });
}

inline void bind_splines(py::module_& module) {
  using namespace splines;
  using Given = const py::array&;
  bind_anchors(module);
  module.def("measure_frame", [](Given array) {
    const Matrix<const double> points = input<double>(array);
    require(points.rows > 0);
    const py::array_t<double> frame({Index(2), points.cols});
    const Matrix<double> out = output<double>(frame);
    return py::make_tuple(frame, released([&] { return measure_frame(points, out); }));
  });
  module.def("add_polynomials", [](Given powers, Given frame, Given array, Given trend, Given to) {
    const Matrix<const double> points = input<double>(array), coefficients = input<double>(trend);
    const Monomials monomials = monomials_of(powers, frame, points);
    require(coefficients.cols == monomials.count());
    const Matrix<double> out = output_of<double>(coefficients.rows, points.rows, to);
    released([&] { monomials.add_polynomials(points, coefficients, out); });
  });
  module.def("evaluate_spline", [](std::string name, double scale, Given sites, Given coef,
                                   Given powers, Given frame, Given trend, Given array, Given to) {
    const Matrix<const double> centres = input<double>(sites), points = input<double>(array);
    const Matrix<const double> of_kernel = input<double>(coef), of_trend = input<double>(trend);
    const Monomials monomials = monomials_of(powers, frame, points);
    require(points.rows > 0 && centres.cols == points.cols && of_kernel.cols == centres.rows);
    require(of_trend.rows == of_kernel.rows && of_trend.cols == monomials.count());
    const Matrix<double> out = output_of<double>(of_kernel.rows, points.rows, to);
    const ProfileTerm profile{std::move(name), {scale}, {}, Settings(std::span<const double>())};
    released(
        [&] { evaluate_dense(profile, centres, of_kernel, monomials, of_trend, points, out); });
  });
  module.def("spreads", [](Given array) {
    const Matrix<const double> rows = input<double>(array);
    py::array_t<double> spreads(rows.rows);
    double* out = spreads.mutable_data();
    released([&] { measure_spreads(rows, out); });
    return spreads;
  });
  module.def("interpolate_locally", [](const ProfileTerm& profile, Given sites, Given data,
                                       Given spreads, Given shift, Given powers, bool is_definite,
                                       Given places, Given table, bool wants_gradients, Given to) {
    const Matrix<const double> points = input<double>(sites), values = input<double>(data);
    const Matrix<const double> queries = input<double>(places);
    const LocalSplines all{profile,
                           points,
                           values,
                           vector_of<double>(values.cols, spreads),
                           vector_of<double>(points.rows, shift),
                           input<Index>(powers),
                           is_definite};
    const Matrix<Row> neighbours = output<Row>(table);
    require(values.rows == points.rows && all.powers.cols == points.cols &&
            queries.cols == points.cols && profile.scales.size() == 1);
    require(neighbours.rows == queries.rows &&
            neighbours.cols >= std::max<Index>(1, all.powers.rows));
    const Index width = values.cols * (wants_gradients ? points.cols : 1);
    const Matrix<double> out = output_of<double>(queries.rows, width, to);
    const Wanted wanted = wants_gradients ? Wanted::gradients : Wanted::values;
    const LocalOutcome worst =
        released([&] { return interpolate_locally(all, queries, neighbours, wanted, out); });
    return py::make_tuple(worst.misfit, worst.least_pivot, worst.rank, worst.query);
  });
}

}  // namespace kernelcore
