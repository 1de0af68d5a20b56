// Prints the instruction sets of the CPU that builds, as a CMake list.
#include <cstdio>

#include "runtime/cpu.h"

int main() {
  const char* separator = "";
  for (const std::string& name : kernelcore::instruction_sets()) {
    std::printf("%s%s", separator, name.c_str());
    separator = ";";
  }
}
