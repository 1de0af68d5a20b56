// The numbers that a profile needs besides its parameters, such as a degree or a table.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "simd/pieces.h"

namespace kernelcore {

// A hierarchy makes a profile for each of its tasks, so copies share what has been made here.
class Settings {
 public:
  // More than one number is a table: the exponent at which it starts, and then its pieces.
  explicit Settings(std::span<const double> numbers);

  double number() const { return number_.value(); }
  bool has_table() const { return double_ != nullptr; }
  template <class T>
  const Piecewise<T>& table() const {
    if constexpr (std::is_same_v<T, double>) {
      return *double_;
    } else {
      return *single_;
    }
  }

 private:
  std::optional<double> number_;
  std::shared_ptr<const Piecewise<float>> single_;
  std::shared_ptr<const Piecewise<double>> double_;
};

}  // namespace kernelcore
