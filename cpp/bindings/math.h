// Bindings for the tests' sweeps of the vector functions whose result no kernel hands on unchanged.
#pragma once

#include "bindings/arrays.h"
#include "simd/sweep.h"

namespace kernelcore {

template <class T>
std::span<T> swept(const py::array& array) {
  const Matrix<T> values = output<T>(array);
  require(values.rows == 1);
  return {values.data, std::size_t(values.cols)};
}

inline void bind_math(py::module_& module) {
  module.def("vector_math", [](const std::string& name, const py::array& a, const py::array& b) {
    with_type(a, [&]<class T>(T) {
      const FloatMode mode(Subnormals::flush);
      sweep(name, swept<T>(a), vector_of<T>(a.size(), b));
    });
  });
  module.def("raise_two_to",
             [](const py::array& array) { sweep_powers_of_two(swept<double>(array)); });
  module.def("eigen_version", eigen_version);
}

}  // namespace kernelcore
