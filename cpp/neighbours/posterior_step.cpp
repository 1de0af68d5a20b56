// One solve with the incomplete factor, in the standardised innovations of `posterior_mean.cpp`.
#include <cmath>

#include "neighbours/latent.h"

namespace kernelcore {

void posterior_step(const Prior& prior, const double* pulls, const double* informations,
                    const double* start_errors, double* values, double* errors) {
  constexpr Index kPointsOfTask = 4096;
  const Index size = prior.graph.size();
  const Buffer<double> roots(2 * size), pulled(size);
  const auto column = [&](double* data) { return Matrix<double>{data, size, 1, 1}; };
  const auto each_point = [&](const auto& visit) {
    for_ranges(size, kPointsOfTask, 4 * kCopyWork * size, [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) visit(i, roots[2 * i], roots[2 * i + 1]);
    });
  };

  each_point([&](Index i, double& root_of_shrinkage, double& root_of_variance) {
    root_of_shrinkage = 1 / std::sqrt(1 + prior.variances[i] * informations[i]);
    root_of_variance = std::sqrt(prior.variances[i]);
    pulled[i] = -root_of_variance * start_errors[i];
  });
  collect(prior, pulls, column(values), column(pulled.data()).view(), nullptr);
  each_point([&](Index i, double root_of_shrinkage, double root_of_variance) {
    const double innovation = root_of_shrinkage * (root_of_variance * values[i] - start_errors[i]);
    errors[i] = root_of_shrinkage * innovation;
    values[i] = root_of_variance * errors[i];
  });
  spread(prior, pulls, column(values), column(pulled.data()), nullptr);
  each_point(
      [&](Index i, double, double root_of_variance) { errors[i] -= root_of_variance * pulled[i]; });
}

}  // namespace kernelcore
