// The vector functions whose result no kernel hands on unchanged, for the tests' sweeps of their
// range. The arrays are whole vectors long.
#pragma once

#include <array>
#include <span>
#include <string_view>

namespace kernelcore {

// Replaces each value by the named function of it, and of the entry of `others` in the same place.
template <class T>
void sweep(std::string_view name, std::span<T> values, const T* others);

void sweep_powers_of_two(std::span<double> values);

// That of the library whose packet math lies under these functions.
std::array<int, 3> eigen_version();

}  // namespace kernelcore
