#include "kernels/settings.h"

#include "simd/piecewise.h"

namespace kernelcore {

Settings::Settings(std::span<const double> numbers) {
  if (numbers.size() == 1) number_ = numbers[0];
  if (numbers.size() <= 1) return;
  single_ = std::make_shared<Piecewise<float>>(int(numbers[0]), numbers.subspan(1));
  double_ = std::make_shared<Piecewise<double>>(int(numbers[0]), numbers.subspan(1));
}

}  // namespace kernelcore
