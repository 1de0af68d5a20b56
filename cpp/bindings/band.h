// Bindings for the band form of a symmetric matrix.
#pragma once

#include "bindings/arrays.h"
#include "linalg/band.h"
#include "runtime/team.h"

namespace kernelcore {

inline void bind_band(py::module_& module) {
  module.attr("BAND_ROW") = kBandRow;
  module.def("reduce_to_band",
             [](const py::array& matrix, const py::array& rows, const py::array& turn) {
               const Matrix<double> a = output<double>(matrix), band = output<double>(rows);
               const Matrix<double> rotation = output<double>(turn);
               const Index n = a.rows;
               require(a.cols == n && band.rows == n && band.cols == kBandRow);
               require(rotation.rows == n && rotation.cols == n);
               released([&] { reduce_to_band(a, band, rotation); });
             });
  // The factors follow one another in `out`. Returns whether each exists.
  module.def(
      "factor_bands", [](const py::array& rows, const py::array& numbers, const py::array& out) {
        const Matrix<const double> band = input<double>(rows);
        const Matrix<double> factors = output<double>(out);
        const std::span<const double> shifts = span_of<double>(numbers);
        const Index n = band.rows, count = shifts.size();
        require(band.cols == kBandRow && factors.cols == kBandRow && factors.rows == count * n);
        py::array_t<bool> exist(count);
        released([&, flags = exist.mutable_data()] {
          for_ranges(count, 1, kCopyWork * count * n * kReach * kReach, [&](Index i, Index) {
            flags[i] = factor_band(band, shifts[i], factors.block(i * n, 0, n, kBandRow));
          });
        });
        return exist;
      });
  module.def("solve_band", [](const py::array& lower, const py::array& b) {
    const Matrix<const double> factor = input<double>(lower);
    const Matrix<double> rows = output<double>(b);
    require(factor.cols == kBandRow && rows.cols == factor.rows);
    released([&] { solve_band(factor, rows); });
  });
  module.def("whiten", [](const py::array& lower, const py::array& turn,
                          const std::optional<py::array>& out) {
    const Matrix<const double> factor = input<double>(lower), rotation = input<double>(turn);
    const Matrix<double> columns = out ? output<double>(*out) : Matrix<double>{};
    const Index n = factor.rows;
    require(factor.cols == kBandRow && rotation.rows == n && rotation.cols == n);
    require(!out || (columns.rows == n && columns.cols == n));
    py::array_t<double> squares(n);
    released([&, sums = squares.mutable_data()] { whiten(factor, rotation, sums, columns); });
    return squares;
  });
}

}  // namespace kernelcore
