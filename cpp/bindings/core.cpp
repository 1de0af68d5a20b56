// kernelcore._core_<instruction set>. Its interface is typed in kernelcore/_core.pyi.
#include "bindings/kernels.h"
#include "bindings/linalg.h"
#include "bindings/qp.h"
#include "tile/peak.h"

namespace kernelcore {
namespace {

unsigned long main_thread;

// Python delivers signals to its main thread alone, so the others need not queue for the GIL.
void raise_signals() {
  if (PyThread_get_thread_ident() != main_thread) return;
  const py::gil_scoped_acquire acquire;
  const FloatMode mode(Subnormals::keep);
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

void bind_runtime(py::module_& module) {
  main_thread =
      py::module_::import("threading").attr("main_thread")().attr("ident").cast<unsigned long>();
  check_interrupt = raise_signals;
  module.def("set_cpu_quota", set_cpu_quota);
  module.def("max_threads", max_threads);
  module.def("eigen_version", [] {
    return py::make_tuple(EIGEN_WORLD_VERSION, EIGEN_MAJOR_VERSION, EIGEN_MINOR_VERSION);
  });
  module.def("spin_multiply_adds", [](double count, bool single) {
    return released(
        [&] { return (single ? spin_multiply_adds<float> : spin_multiply_adds<double>)(count); });
  });
  module.def("fill", [](const py::array& array) {
    with_type(array, [&]<class T>(T) {
      const Matrix<T> out = output<T>(array);
      released([&] { fill(out); });
    });
  });
}

}  // namespace
}  // namespace kernelcore

PYBIND11_MODULE(KERNELCORE_MODULE, module) {
  kernelcore::bind_runtime(module);
  kernelcore::bind_linalg(module);
  kernelcore::bind_kernel_matrix<float>(module, "Matrix32");
  kernelcore::bind_kernel_matrix<double>(module, "Matrix64");
  kernelcore::bind_qp(module);
}
