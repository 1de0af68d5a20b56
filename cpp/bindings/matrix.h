// Bindings for kernel matrices and their consumers.
#pragma once

#include "bindings/arrays.h"
#include "kernels/consumers.h"

namespace kernelcore {

// A matrix with the points, arrays and functions that its nodes refer to. The nodes hold no Python
// object themselves, so native code can copy and drop them without the GIL.
template <class T>
struct OwningMatrix : KernelMatrix<T> {
  py::object owned;
};

template <class T>
void bind_matrix(py::module_& module) {
  using Self = OwningMatrix<T>;
  py::class_<Self> type(module, "Matrix", py::module_local());
  type.def("work", [](const Self& self) { return released([&] { return self.work(); }); });
  type.def("subset", [](const Self& self, const py::array& indices) {
    const std::span<const Index> chosen = indices_of(indices, self.rows);
    require(self.symmetric);
    return Self{released([&] { return self.subset(chosen); }), self.owned};
  });
  type.def("store", [](const Self& self, const py::array& array, bool mirror) {
    const Matrix<T> out = output<T>(array);
    require(out.rows == self.rows && out.cols == self.cols);
    released([&] {
      self.symmetric ? store_symmetric(self, out, mirror) : store(self, {0, out.rows}, out);
    });
  });
  type.def("store_rows", [](const Self& self, const py::array& indices, const py::array& array) {
    const std::span<const Index> picked = indices_of(indices, self.rows);
    const Matrix<T> out = output<T>(array);
    require(out.rows == std::ssize(picked) && out.cols == self.cols);
    released([&] { store(self, {0, out.rows, picked.data()}, out); });
  });
  type.def("store_single", [](const Self& self, T scale, const py::array& array) {
    const Matrix<float> out = output<float>(array);
    require(self.symmetric && out.rows == self.rows && out.cols == self.cols);
    released([&] { store_single(self, scale, out); });
  });
  type.def("store_diagonal", [](const Self& self, const py::array& array) {
    const Matrix<T> out = output<T>(array);
    require(out.cols == self.rows && self.symmetric);
    released([&] { store_diagonal(self, out.data); });
  });
  type.def("multiply", [](const Self& self, const py::array& vectors, const py::array& array) {
    const Matrix<const T> v = input<T>(vectors);
    const Matrix<T> out = output<T>(array);
    require(v.cols == self.cols && out.cols == self.rows && out.rows == v.rows);
    released([&] { multiply(self, v, out); });
  });
  if constexpr (std::is_same_v<T, double>) {
    type.def("multiply_twice", [](const Self& self, const py::array& vectors,
                                  const py::array& row_weights, const py::array& between,
                                  const py::array& array) {
      const Matrix<const T> v = input<T>(vectors);
      const Matrix<T> images = output<T>(between), out = output<T>(array);
      const T* weights = vector_of<T>(self.rows, row_weights);
      require(self.rows > 0 && v.cols == self.cols && out.cols == v.cols && out.rows == v.rows);
      require(images.rows == v.rows && images.cols == self.rows);
      released([&] { multiply_twice(self, v, weights, images, out); });
    });
    type.def("pair_sums", [](const Self& self, const py::array& array) {
      const Matrix<const T> vectors = input<T>(array);
      require(self.symmetric && self.rows > 0 && vectors.rows > 0 && vectors.cols == self.cols);
      py::array_t<T> sums(vectors.rows);
      released([&, out = sums.mutable_data()] { pair_sums(self, vectors, out); });
      return sums;
    });
    type.def("permuted_pair_sums", [](const Self& self, const py::array& offsets_array,
                                      const Self& other, const py::array& orders_array) {
      const Index n = self.rows;
      require(self.symmetric && other.symmetric && other.rows == n);
      const T* offsets = vector_of<T>(n, offsets_array);
      const Matrix<const Index> orders = orders_of(orders_array, n);
      py::array_t<T> sums(orders.rows);
      released([&, out = sums.mutable_data()] {
        permuted_pair_sums(self, offsets, other, orders, out);
      });
      return sums;
    });
    type.def("gradient", [](const Self& self, const py::array& array, Index slots) {
      const Matrix<const T> weights = input<T>(array);
      require(self.symmetric && weights.rows == self.rows && weights.cols <= self.cols);
      return array_of<double>(released([&] { return gradient(self, weights, slots); }));
    });
    type.def("multiply_derivatives",
             [](const Self& self, const py::array& factors, const py::array& array) {
               const T* vector = vector_of<T>(self.cols, factors);
               const Matrix<T> out = output<T>(array);
               require(self.symmetric && out.cols == self.rows);
               released([&] { multiply_derivatives(self, vector, out); });
             });
    type.def("differentiate_rows", [](const Self& self, const py::array& array) {
      const Matrix<const T> weights = input<T>(array);
      require(weights.rows == self.rows && weights.cols == self.cols);
      released([&] { differentiate_rows(self, weights); });
    });
  }
}

}  // namespace kernelcore
