// The interface of the core, which is typed in kernelcore/_core.pyi.
//
// It is compiled once, and linked into the module of every instruction set. So the headers that it
// reads only declare whatever depends on the width of a vector. The build gives it no path to
// Eigen, which keeps them so.
#include "bindings/band.h"
#include "bindings/formula.h"
#include "bindings/hierarchy.h"
#include "bindings/input.h"
#include "bindings/latent.h"
#include "bindings/linalg.h"
#include "bindings/math.h"
#include "bindings/matrix.h"
#include "bindings/models.h"
#include "bindings/neighbours.h"
#include "bindings/points.h"
#include "bindings/qp.h"
#include "bindings/series.h"
#include "bindings/splines.h"
#include "bindings/stats.h"
#include "runtime/tally.h"
#include "simd/pieces.h"
#include "tile/peak.h"

namespace kernelcore {
namespace {

std::atomic<unsigned long> main_thread;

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
  holds_gil = [] { return PyGILState_Check() != 0; };
  module.def("adopt_main_thread", [] { main_thread = PyThread_get_thread_ident(); });
  module.def("limit_default_threads", limit_default_threads);
  module.def("max_threads", max_threads);
  module.def("pin_threads", pin_threads);
  module.def("unpin_threads", unpin_threads);
  module.def("is_quicker_side_by_side", is_quicker_side_by_side);
  module.def("run_side_by_side", [](Index count, const py::function& task) {
    released([&] {
      Team(kUnbounded).run_long(count, [&](Index number, int) {
        const py::gil_scoped_acquire acquire;
        const FloatMode mode(Subnormals::keep);
        task(number);
      });
    });
  });
  module.def("tally_for_threads", tally_for_threads);
  module.def("take_tally", take_tally);
  py::class_<Tally>(module, "Tally", py::module_local())
      .def_readonly("tasks", &Tally::tasks)
      .def_readonly("barriers", &Tally::barriers)
      .def_readonly("task_seconds", &Tally::task_seconds)
      .def_readonly("path_seconds", &Tally::path_seconds)
      .def_readonly("elapsed_seconds", &Tally::elapsed_seconds);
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

template <class T>
void bind_engine(py::module_& parent, const char* dtype) {
  py::module_ module = parent.def_submodule(dtype);
  bind_points<T>(module);
  bind_matrix<T>(module);
  bind_nodes<T>(module);
}

// Large arrays are checked before they are made. This is for whatever else finds no room.
void translate_failed_allocation(std::exception_ptr error) {
  try {
    if (error) std::rethrow_exception(error);
  } catch (const std::bad_alloc&) {
    py::set_error(PyExc_MemoryError,
                  "There is not enough memory for this call's working space. Pass fewer rows, or "
                  "lower a count such as neighbors or n_components.");
  }
}

}  // namespace
}  // namespace kernelcore

PYBIND11_MODULE(_core, module, pybind11::mod_gil_not_used()) {
  kernelcore::bind_runtime(module);
  // The core throws a range error for an overflow, and for nothing else.
  pybind11::register_local_exception<std::range_error>(module, "Infeasible", PyExc_ValueError);
  pybind11::register_local_exception_translator(kernelcore::translate_failed_allocation);
  module.attr("PIECES_PER_OCTAVE") = kernelcore::kPiecesPerOctave;
  module.attr("PIECE_TERMS") = kernelcore::kPieceTerms;
  module.attr("FEW_ROWS") = kernelcore::kFewRows;
  kernelcore::bind_input(module);
  kernelcore::bind_linalg(module);
  kernelcore::bind_band(module);
  kernelcore::bind_math(module);
  kernelcore::bind_words(module);
  kernelcore::bind_terms(module);
  kernelcore::bind_engine<float>(module, "float32");
  kernelcore::bind_engine<double>(module, "float64");
  kernelcore::bind_tree(module);
  kernelcore::bind_vecchia(module);
  kernelcore::bind_links(module);
  kernelcore::bind_latent(module);
  kernelcore::bind_series(module);
  kernelcore::bind_hierarchy(module);
  kernelcore::bind_splines(module);
  kernelcore::bind_stats(module);
  kernelcore::bind_qp(module);
  kernelcore::bind_models(module);
}
