// NumPy arrays as native views. Nothing is converted here: Python has validated what it passes, and
// these checks only keep a mistake there from becoming a wild pointer.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <span>

#include "runtime/groups.h"
#include "runtime/matrix.h"
#include "simd/float_mode.h"

namespace kernelcore {

namespace py = pybind11;

inline void require(bool condition) {
  if (!condition) throw std::logic_error("kernelcore passed its core an array that does not fit.");
}

// NumPy's own comparison would take a long double for a double where the two have one size.
template <class T>
bool has_type(const py::array& array) {
  return array.dtype().normalized_num() == py::dtype::num_of<T>();
}

// A 1-D array is one row.
template <class T>
Operand<T> operand(const py::array& array) {
  require(has_type<T>(array) && (array.ndim() == 1 || array.ndim() == 2));
  constexpr Index item = sizeof(T);
  const bool flat = array.ndim() == 1;
  const Index rows = flat ? 1 : array.shape(0), cols = array.shape(!flat);
  const Index down = array.strides(0), across = array.strides(!flat);
  const T* data = static_cast<const T*>(array.data());
  if (across == item || cols <= 1 || rows == 0) return {{data, rows, cols, down / item}};
  require(!flat && (down == item || rows == 1));
  return {{data, cols, rows, across / item}, true};
}

template <class T>
Matrix<const T> input(const py::array& array) {
  const Operand<T> result = operand<T>(array);
  require(!result.transposed);
  return result.stored;
}

template <class T>
Matrix<T> output(const py::array& array) {
  require(array.writeable());
  const Matrix<const T> view = input<T>(array);
  return {const_cast<T*>(view.data), view.rows, view.cols, view.stride};
}

template <class T>
const T* vector_of(Index size, const py::array& array) {
  const Matrix<const T> view = input<T>(array);
  require(view.rows == 1 && view.cols == size);
  return view.data;
}

template <class T>
std::span<const T> span_of(const py::array& array) {
  return {vector_of<T>(array.size(), array), std::size_t(array.size())};
}

// Any sequence of numbers. Unlike a std::vector, it takes a long array without a call for each.
using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast |
                                        py::detail::npy_api::NPY_ARRAY_ALIGNED_>;

// Indices that are all below `end`.
inline std::span<const Index> indices_of(const py::array& array, Index end) {
  const std::span<const Index> indices = span_of<Index>(array);
  require(std::ranges::all_of(indices, [=](Index i) { return i >= 0 && i < end; }));
  return indices;
}

// The group of each of n rows and the number of groups, or nothing if there is only one.
using GivenGroups = std::optional<std::pair<py::array, Index>>;

inline Groups groups_of(const GivenGroups& given, Index n) {
  if (!given) return {};
  const auto& [array, count] = *given;
  require(array.size() == n);
  return {indices_of(array, count).data(), count};
}

// Orders of n rows, which follow each other in a 1-D array.
inline Matrix<const Index> orders_of(const py::array& array, Index n) {
  require(n > 0 && array.size() % n == 0);
  return {indices_of(array, n).data(), array.size() / n, n, n};
}

template <class T>
py::array_t<T> array_of(std::span<const T> values) {
  return py::array_t<T>(values.size(), values.data());
}

// One field of each record.
template <class Record, class Field>
auto array_of_each(const std::vector<Record>& records, const Field& field) {
  py::array_t<std::decay_t<std::invoke_result_t<Field, const Record&>>> array(records.size());
  std::ranges::transform(records, array.mutable_data(), field);
  return array;
}

// Calls body(T{}) for the array's float type.
template <class Body>
auto with_type(const py::array& array, const Body& body) {
  return array.itemsize() == 4 ? body(float{}) : body(double{});
}

// Runs native work without the GIL, and leaves the caller's floating-point state as it was.
template <class Work>
auto released(const Work& work) {
  const py::gil_scoped_release release;
  const FloatMode mode(Subnormals::flush);
  return work();
}

}  // namespace kernelcore
