// kernelcore._cpu: safe to import on any CPU, and says which of the other modules are.
#include "runtime/cpu.h"

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

PYBIND11_MODULE(_cpu, module) { module.def("instruction_sets", kernelcore::instruction_sets); }
