// Bindings for the tests' sweeps of the vector functions whose result no kernel hands on unchanged.
#pragma once

#include "bindings/arrays.h"
#include "simd/math.h"

namespace kernelcore {

// Replaces each entry of `array` by function(entry, the entry of `other` in the same place).
template <class T, class Function>
void map_lanes(const py::array& array, const py::array& other, const Function& function) {
  using V = Vec<T>;
  const Matrix<T> values = output<T>(array);
  const T* others = vector_of<T>(values.cols, other);
  require(values.rows == 1 && values.cols % V::size == 0);
  const FloatMode mode(Subnormals::flush);
  for (Index i = 0; i < values.cols; i += V::size) {
    function(V::load(values.data + i), V::load(others + i)).store(values.data + i);
  }
}

inline void bind_math(py::module_& module) {
  module.def("vector_math", [](const std::string& name, const py::array& a, const py::array& b) {
    with_type(a, [&]<class T>(T) {
      using V = Vec<T>;
      if (name == "quotient") return map_lanes<T>(a, b, [](V x, V y) { return quotient(x, y); });
      if (name == "log") return map_lanes<T>(a, b, [](V x, V) { return log(x); });
      require(name == "sin_pi");
      map_lanes<T>(a, b, [](V x, V) { return sin_pi(x); });
    });
  });
  module.def("raise_two_to", [](const py::array& array) {
    const Matrix<double> values = output<double>(array);
    require(values.rows == 1 && values.cols % Vec<double>::size == 0);
    for (Index i = 0; i < values.cols; i += Vec<double>::size) raise_two_to<1>(values.data + i);
  });
}

}  // namespace kernelcore
