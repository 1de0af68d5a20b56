// Bindings for kernel matrices and their consumers.
#pragma once

#include "bindings/plan.h"
#include "kernels/consumers.h"

namespace kernelcore {

template <class T>
struct PlannedMatrix : KernelMatrix<T> {
  py::tuple plan;
};

template <class T>
void bind_kernel_matrix(py::module_& module, const char* name) {
  using Self = PlannedMatrix<T>;
  py::class_<Self> type(module, name, py::module_local());
  type.def(py::init([](const py::tuple& plan, Index rows, Index cols, bool symmetric) {
        require(!symmetric || rows == cols);
        return Self{{build<T>(plan, rows, cols), rows, cols, symmetric}, plan};
      }))
      .def("store",
           [](const Self& self, const py::array& array, bool mirror) {
             const Matrix<T> out = output<T>(array);
             require(out.rows == self.rows && out.cols == self.cols);
             released([&] {
               self.symmetric ? store_symmetric(self, out, mirror)
                              : store(self, {0, out.rows}, out);
             });
           })
      .def("store_rows",
           [](const Self& self, const py::array& indices, const py::array& array) {
             const Matrix<const Index> picked = input<Index>(indices);
             const Matrix<T> out = output<T>(array);
             require(out.rows == picked.cols && out.cols == self.cols);
             for (Index i = 0; i < out.rows; ++i)
               require(picked(0, i) >= 0 && picked(0, i) < self.rows);
             released([&] { store(self, {0, out.rows, picked.data}, out); });
           })
      .def("work", [](const Self& self) { return self.root->needs().work; })
      .def("store_narrow",
           [](const Self& self, T scale, const py::array& array) {
             const Matrix<float> out = output<float>(array);
             require(self.symmetric && out.rows == self.rows && out.cols == self.cols);
             released([&] { store_narrow(self, scale, out); });
           })
      .def("store_diagonal",
           [](const Self& self, const py::array& array) {
             const Matrix<T> out = output<T>(array);
             require(out.cols == self.rows && self.symmetric);
             released([&] { store_diagonal(self, out.data); });
           })
      .def("multiply", [](const Self& self, const py::array& vectors, const py::array& array) {
        const Matrix<const T> v = input<T>(vectors);
        const Matrix<T> out = output<T>(array);
        require(v.cols == self.cols && out.cols == self.rows && out.rows == v.rows);
        released([&] { multiply(self, v, out); });
      });
  if constexpr (std::is_same_v<T, double>) {
    const auto sums = [](const Self& self, const py::array& array, const Probes& probes = {}) {
      const Matrix<const T> weights = input<T>(array);
      require(self.symmetric && weights.rows == self.rows && weights.cols == self.cols);
      return released([&] { return contract(self, weights, probes); });
    };
    type.def("contract",
             [=](const Self& self, const py::array& array) { return sums(self, array); });
    type.def("contract", [=](const Self& self, const py::array& array, const py::array& probes,
                             const py::array& weights, bool squared) {
      const Matrix<const T> values = input<T>(probes);
      require(values.cols == self.cols);
      return sums(self, array, {values, vector_of<T>(values.rows, weights), squared});
    });
  }
}

}  // namespace kernelcore
