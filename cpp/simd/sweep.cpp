#include "simd/sweep.h"

#include <stdexcept>

#include "simd/math.h"

namespace kernelcore {

namespace {

template <class T, class Step>
void for_vectors(std::span<T> values, const Step& step) {
  if (values.size() % Vec<T>::size != 0) throw std::logic_error("A sweep takes whole vectors.");
  for (Index i = 0; i < std::ssize(values); i += Vec<T>::size) step(i);
}

}  // namespace

template <class T>
void sweep(std::string_view name, std::span<T> values, const T* others) {
  using V = Vec<T>;
  const auto replace = [&](const auto& function) {
    for_vectors(values, [&](Index i) {
      function(V::load(&values[i]), V::load(others + i)).store(&values[i]);
    });
  };
  if (name == "quotient") return replace([](V x, V y) { return quotient(x, y); });
  if (name == "log") return replace([](V x, V) { return log(x); });
  if (name == "log_of_normal") return replace([](V x, V) { return log_of_normal(x); });
  if (name == "sin_pi") return replace([](V x, V) { return sin_pi(x); });
  throw std::logic_error("No vector function has this name.");
}

void sweep_powers_of_two(std::span<double> values) {
  for_vectors(values, [&](Index i) { raise_two_to<1>(&values[i]); });
}

std::array<int, 3> eigen_version() {
  return {EIGEN_WORLD_VERSION, EIGEN_MAJOR_VERSION, EIGEN_MINOR_VERSION};
}

template void sweep(std::string_view, std::span<float>, const float*);
template void sweep(std::string_view, std::span<double>, const double*);

}  // namespace kernelcore
