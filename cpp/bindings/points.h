// Bindings for points. Each keeps alive the arrays that it refers to.
#pragma once

#include "bindings/arrays.h"
#include "points/points.h"

namespace kernelcore {

template <class Points>
auto bind_points_class(py::module_& module, const char* name) {
  return py::class_<Points, std::shared_ptr<Points>>(module, name, py::module_local())
      .def("squared_norms", [](const Points& self) {
        return array_of<double>(*released([&] { return &self.squared_norms(); }));
      });
}

inline std::unique_ptr<const BytePoints> byte_points(const py::array& rows) {
  if (!has_type<std::int8_t>(rows)) {
    return std::make_unique<BytePoints>(input<std::uint8_t>(rows), Signedness::is_unsigned);
  }
  const Matrix<const std::int8_t> values = input<std::int8_t>(rows);
  const Matrix<const std::uint8_t> bytes{reinterpret_cast<const std::uint8_t*>(values.data),
                                         values.rows, values.cols, values.stride};
  return std::make_unique<BytePoints>(bytes, Signedness::is_signed);
}

inline void bind_words(py::module_& module) {
  module.def("allow_extensions", allow_extensions);
  const auto name_of = [](WordSum sum) {
    return [sum] { return word_kernel(sum) ? word_kernel(sum)->name : "none"; };
  };
  module.def("byte_instructions", name_of(WordSum::products));
  module.def("bit_instructions", name_of(WordSum::products_of_bits));
}

template <class T>
void bind_points(py::module_& module) {
  const auto dense = [](const py::array& rows) {
    require(rows.ndim() == 2 && rows.shape(1) > 0);
    if (rows.itemsize() == 1) return std::make_shared<DensePoints<T>>(byte_points(rows));
    return std::make_shared<DensePoints<T>>(input<T>(rows));
  };
  bind_points_class<DensePoints<T>>(module, "DensePoints")
      .def(py::init(dense), py::keep_alive<1, 2>());

  const auto sparse = [](const py::array& starts, const py::array& features,
                         const py::array& values, Index cols) {
    const std::span<const Index> bounds = span_of<Index>(starts);
    require(!bounds.empty());
    return std::make_shared<SparsePoints<T>>(
        SparseRows<T>{bounds.data(), vector_of<Index>(bounds.back(), features),
                      vector_of<T>(bounds.back(), values), std::ssize(bounds) - 1, cols});
  };
  bind_points_class<SparsePoints<T>>(module, "SparsePoints")
      .def(py::init(sparse), py::arg("starts"), py::arg("features"), py::arg("values"),
           py::arg("cols"), py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>());
}

}  // namespace kernelcore
