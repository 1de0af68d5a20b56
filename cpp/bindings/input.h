// Bindings for the passes that check input.
#pragma once

#include "bindings/arrays.h"
#include "linalg/passes.h"
#include "points/sparse_rows.h"
#include "runtime/fingerprint.h"

namespace kernelcore {

// Whether an array is C-contiguous, aligned and of exactly this type.
template <class T>
bool is_plain(const py::array& array) {
  return py::array_t<T, py::array::c_style>::check_(array) && has_type<T>(array) &&
         std::uintptr_t(array.data()) % sizeof(T) == 0;
}

template <class T, class Integer>
bool is_clean_sparse(const py::array& starts, const py::array& features, const py::array& values,
                     Index rows, Index cols) {
  if (!is_plain<Integer>(starts) || !is_plain<Integer>(features) || !is_plain<T>(values) ||
      starts.size() != rows + 1 || features.size() != values.size() || starts.ndim() != 1 ||
      features.ndim() != 1 || values.ndim() != 1) {
    return false;
  }
  const Index stored = values.size();
  const SparseRows<T, Integer> a{span_of<Integer>(starts).data(), span_of<Integer>(features).data(),
                                 span_of<T>(values).data(), rows, cols};
  return released([&] { return is_canonical(a, stored); });
}

inline void bind_input(py::module_& module) {
  // Whether validation has nothing to do: one call, since small Gram matrices take microseconds.
  module.def("is_clean", [](py::handle value) {
    if (Py_TYPE(value.ptr()) != py::detail::npy_api::get().PyArray_Type_) return false;
    const auto array = py::reinterpret_borrow<py::array>(value);
    return with_type(array, [&]<class T>(T) {
      if (!is_plain<T>(array) || array.ndim() != 2 || array.shape(1) == 0) return false;
      const Matrix<const T> a = input<T>(array);
      if (a.rows * a.cols > 1 << 16) return released([&] { return is_finite(a, Part::all); });
      const FloatMode mode(Subnormals::flush);
      return are_finite(a.data, a.rows * a.cols);
    });
  });
  module.def("is_finite", [](const py::array& array, bool lower) {
    return with_type(array, [&]<class T>(T) {
      const Matrix<const T> a = lower ? input<T>(array) : operand<T>(array).stored;
      return released([&] { return is_finite(a, lower ? Part::lower : Part::all); });
    });
  });
  module.def("is_clean_sparse", [](const py::array& starts, const py::array& features,
                                   const py::array& values, Index rows, Index cols) {
    return with_type(values, [&]<class T>(T) {
      return is_clean_sparse<T, std::int32_t>(starts, features, values, rows, cols) ||
             is_clean_sparse<T, std::int64_t>(starts, features, values, rows, cols);
    });
  });
  module.def("fingerprint", [](const py::array& array) {
    require(array.flags() & (py::array::c_style | py::array::f_style));
    const auto* bytes = static_cast<const std::byte*>(array.data());
    return released([=, size = array.nbytes()] { return fingerprint(bytes, size); });
  });
}

}  // namespace kernelcore
