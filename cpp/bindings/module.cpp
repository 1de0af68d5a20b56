// kernelcore._core_<instruction set>: the one interface of core.cpp, under this module's own name.
#include <Python.h>

PyMODINIT_FUNC PyInit__core();

PyMODINIT_FUNC KERNELCORE_INIT() { return PyInit__core(); }
