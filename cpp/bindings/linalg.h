// Bindings for dense linear algebra.
#pragma once

#include "bindings/arrays.h"
#include "linalg/passes.h"

namespace kernelcore {

inline void bind_linalg(py::module_& module) {
  module.def("copy", [](const py::array& source, const py::array& target, bool lower) {
    with_type(target, [&]<class T>(T) {
      const Operand<T> from = operand<T>(source);
      const Matrix<T> to = output<T>(target);
      require((!lower || to.rows == to.cols) && from.rows() == to.rows && from.cols() == to.cols);
      released([&] { lower ? copy_lower(from, to) : copy_all(from, to); });
    });
  });
  module.def("gather_columns",
             [](const py::array& source, const py::array& indices, const py::array& target) {
               with_type(target, [&]<class T>(T) {
                 const Matrix<const T> from = input<T>(source);
                 const Matrix<T> to = output<T>(target);
                 const std::span<const Index> chosen = indices_of(indices, from.cols);
                 require(to.rows == std::ssize(chosen) && to.cols == from.rows);
                 released([&] { gather_columns(from, chosen.data(), to); });
               });
             });
  module.def("subtract_squares", [](const py::array& array, const py::array& sums) {
    with_type(array, [&]<class T>(T) {
      const Matrix<const T> a = input<T>(array);
      const Matrix<double> totals = output<double>(sums);
      require(totals.rows == 1 && totals.cols == a.cols);
      released([&] { subtract_squares(a, totals.data); });
    });
  });
  module.def("copy_single", [](double scale, const py::array& source, const py::array& target) {
    const Matrix<const double> from = input<double>(source);
    const Matrix<float> to = output<float>(target);
    require(from.rows == to.rows && from.cols == to.cols);
    released([&] { copy_single(scale, from, to); });
  });
  module.def("add_lower", [](const py::array& source, const py::array& target) {
    const Matrix<const float> from = input<float>(source);
    const Matrix<double> to = output<double>(target);
    require(to.rows == to.cols && from.rows == to.rows && from.cols == to.cols);
    released([&] { add_lower(from, to); });
  });
  module.def("row_squares", [](const py::array& array) {
    const Matrix<const double> a = input<double>(array);
    py::array_t<double> sums(a.rows);
    released([&, out = sums.mutable_data()] { row_squares(a, out); });
    return sums;
  });
  module.def("column_moments", [](const py::array& array, const py::array& target) {
    const auto of = [&]<class T>(T) {
      const Matrix<const T> a = input<T>(array);
      const Matrix<double> means = output<double>(target);
      require(a.rows > 0 && means.rows == 1 && means.cols == a.cols);
      return released([&] { return column_moments(a, means.data); });
    };
    if (array.itemsize() > 1) return with_type(array, of);
    return has_type<std::int8_t>(array) ? of(std::int8_t{}) : of(std::uint8_t{});
  });
  module.def("scale_columns", [](const py::array& source, const py::array& origins,
                                 const py::array& scales, const py::array& target) {
    const Matrix<const double> from = input<double>(source);
    const Matrix<double> to = output<double>(target);
    const double* offsets = vector_of<double>(to.rows, origins);
    const double* factors = vector_of<double>(to.cols, scales);
    require(from.rows == to.rows && from.cols == to.cols);
    released([&] { scale_columns(from, offsets, factors, to); });
  });
  module.def("zero_upper", [](const py::array& array) {
    with_type(array, [&]<class T>(T) {
      const Matrix<T> a = output<T>(array);
      require(a.rows == a.cols);
      released([&] { zero_upper(a); });
    });
  });
  module.def("scale_lower", [](double alpha, const py::array& scales, const py::array& source,
                               const py::array& target) {
    const Matrix<const double> from = input<double>(source);
    const Matrix<double> to = output<double>(target);
    const double* factors = vector_of<double>(to.rows, scales);
    require(to.rows == to.cols && from.rows == to.rows && from.cols == to.cols);
    released([&] { scale_lower(alpha, factors, from, to); });
  });
  module.def("cholesky", [](const py::array& array, const py::array& pivot_floors) {
    return with_type(array, [&]<class T>(T) {
      const Matrix<T> a = output<T>(array);
      const T* floors = vector_of<T>(a.rows, pivot_floors);
      require(a.rows == a.cols);
      return released([&] { return cholesky(a, floors); });
    });
  });
  module.def("invert", [](const py::array& array) {
    const Matrix<double> a = output<double>(array);
    require(a.rows == a.cols);
    released([&] { invert(a); });
  });
  module.def("solve_triangular", [](const py::array& factor, bool transposed, const py::array& b) {
    with_type(factor, [&]<class T>(T) {
      const Matrix<const T> l = input<T>(factor);
      const Matrix<T> rows = output<T>(b);
      require(l.rows == l.cols && rows.cols == l.rows);
      released([&] { solve_triangular(l, transposed, rows); });
    });
  });
  module.def("solve_cholesky", [](const py::array& factor, const py::array& b) {
    with_type(factor, [&]<class T>(T) {
      const Matrix<const T> l = input<T>(factor);
      const Matrix<T> rows = output<T>(b);
      require(l.rows == l.cols && rows.cols == l.rows);
      released([&] { solve_cholesky(l, rows); });
    });
  });
  module.def("choose_pivots", [](const py::array& array, const py::array& floors, Index most) {
    return with_type(array, [&]<class T>(T) {
      const Matrix<T> a = output<T>(array);
      const T* least = vector_of<T>(a.rows, floors);
      require(a.rows == a.cols);
      return released([&] { return choose_pivots(a, least, most); });
    });
  });
  module.def("eliminate", [](const py::array& factor, const py::array& columns) {
    with_type(factor, [&]<class T>(T) {
      const Matrix<const T> l = input<T>(factor);
      const Matrix<T> b = output<T>(columns);
      require(l.rows >= l.cols && b.rows == l.rows);
      released([&] { eliminate(l, b); });
    });
  });
  module.def("multiply_lower",
             [](const py::array& array, const py::array& rows, const py::array& target) {
               const auto of = [&]<class Stored, class T>(Stored, T) {
                 const Matrix<const Stored> a = input<Stored>(array);
                 const Matrix<const T> vectors = input<T>(rows);
                 const Matrix<T> out = output<T>(target);
                 require(a.rows > 0 && a.rows == a.cols && vectors.cols == a.rows &&
                         out.cols == a.rows && out.rows > 0 && out.rows == vectors.rows);
                 released([&] { multiply_lower(a, vectors, out); });
               };
               if (has_type<double>(array)) return of(double{}, double{});
               with_type(target, [&](auto type) { of(float{}, type); });
             });
  module.def("extend_basis", [](const py::array& array, Index newest, const py::array& block,
                                const py::array& target) {
    const Matrix<const double> basis = input<double>(array);
    const Matrix<double> rows = output<double>(block), coordinates = output<double>(target);
    require(0 <= newest && newest <= basis.rows && basis.rows <= basis.cols && rows.rows > 0 &&
            rows.cols == basis.cols && coordinates.rows == rows.rows &&
            coordinates.cols == basis.rows);
    return released([&] { return extend_basis(basis, newest, rows, coordinates); });
  });
  module.def("multiply_add", [](double alpha, const py::array& left, const py::array& right,
                                const py::array& target, bool lower) {
    with_type(target, [&]<class T>(T) {
      const Operand<T> a = operand<T>(left), b = operand<T>(right);
      const Matrix<T> c = output<T>(target);
      require(a.rows() == c.rows && b.rows() == c.cols && a.cols() == b.cols());
      released([&] { multiply_add(T(alpha), a, b, c, lower ? Part::lower : Part::all); });
    });
  });
}

}  // namespace kernelcore
