// The two floors that the benchmark measures: arithmetic with no memory, and memory with none.
#pragma once

#include "runtime/matrix.h"

namespace kernelcore {

// Performs at least this many multiply-adds on registers, on every thread. Returns their number.
template <class T>
double spin_multiply_adds(double count);

// Writes every entry, each thread in a long run of its own.
template <class T>
void fill(Matrix<T> out);

}  // namespace kernelcore
