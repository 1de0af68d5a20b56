// Prints the instruction sets of the CPU that builds, as a CMake list.
#include <cstdio>

#include "runtime/cpu.h"

int main() { std::fputs(kernelcore::instruction_sets(), stdout); }
