// kernelcore._cpu: safe to import on any CPU, and says which of the other modules are.
//
// It uses Python's own interface, since pybind11 would take seconds to compile for this one string.
#include <Python.h>
// Python.h has to come first.
#include "runtime/cpu.h"

namespace {

int add_instruction_sets(PyObject* module) {
  return PyModule_AddStringConstant(module, "INSTRUCTION_SETS", kernelcore::instruction_sets());
}

PyModuleDef_Slot slots[] = {{Py_mod_exec, reinterpret_cast<void*>(add_instruction_sets)},
#ifdef Py_GIL_DISABLED
                            {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
                            {0, nullptr}};

PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_cpu", nullptr, 0, nullptr, slots, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit__cpu() { return PyModuleDef_Init(&definition); }
