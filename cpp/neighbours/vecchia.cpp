// What is computed from the blocks of a pattern: correlations, regressions and the likelihood.
//
// Let u be the last row of the inverse of a block's Cholesky factor, and r = u . y. A row adds
// log u_last - r^2 / 2 to the log likelihood. With z the neighbours' C^-1 y, and 0 in the last
// place, the derivative of that is u^T dC ((r^2 - 1) u / 2 + r z). It is linear in z, so all
// columns of y share one solve and one pass over the kernel's derivatives.
#include <numeric>

#include "neighbours/batch.h"
#include "neighbours/lane_cholesky.h"
#include "simd/math.h"

namespace kernelcore {
namespace {

using V = Vec<double>;
using Lanes = std::array<double, kLanes>;

Lanes lanes_of(V vector) {
  Lanes lanes;
  vector.store(lanes.data());
  return lanes;
}

void whiten(const Batch& batch, const V* u, Matrix<const double> values, Matrix<double> whitened) {
  for (Index column = 0; column < values.cols; ++column) {
    V total = 0;
    for (Index i = 0; i < batch.size(); ++i) {
      total = fma(u[i], batch.gather(values.data + column, i, values.stride), total);
    }
    const Lanes errors = lanes_of(total);
    for (Index lane = 0; lane < batch.lanes(); ++lane) {
      whitened(batch.row(lane), column) = errors[lane];
    }
  }
}

// Sets v to the sum over the columns of (r^2 - 1) u / 2 + r z, and to zero in lanes without a row.
void right_weights(const Batch& batch, const LaneCholesky& factor, const V* u,
                   Matrix<const double> values, Matrix<const double> whitened, V* v) {
  const Index last = batch.size() - 1;
  Lanes present{}, first_places{}, errors{};
  for (Index lane = 0; lane < batch.lanes(); ++lane) {
    present[lane] = 1, first_places[lane] = double(batch.first_place(lane));
  }
  std::fill_n(v, batch.size(), 0);
  V excess = 0;
  for (Index column = 0; column < values.cols; ++column) {
    for (Index lane = 0; lane < batch.lanes(); ++lane) {
      errors[lane] = whitened(batch.row(lane), column);
    }
    const V r = V::load(errors.data());
    excess = excess + (r * r - V::load(present.data()));
    for (Index i = 0; i < last; ++i) {
      v[i] = fma(r, batch.gather(values.data + column, i, values.stride), v[i]);
    }
  }
  for (Index i = 0; i < last; ++i) v[i] = if_less(i, V::load(first_places.data()), 0, v[i]);
  factor.solve(v);
  for (Index i = 0; i <= last; ++i) v[i] = fma(0.5 * excess, u[i], v[i]);
}

// Those of u^T C v.
void add_slopes(const Batch& batch, const double* noise, const V* u, const V* v,
                Parameters parameters, double* slopes) {
  double* of_groups = slopes + parameters.slots;
  if (parameters.of_noise.count == 1) {
    V of_noise = 0;
    for (Index i = 0; i < batch.size(); ++i) {
      of_noise = fma(u[i] * batch.gather(noise, i), v[i], of_noise);
    }
    of_groups[0] += sum(of_noise);
  } else {
    for (Index i = 0; i < batch.size(); ++i) {
      const Lanes own = lanes_of(u[i] * batch.gather(noise, i) * v[i]);
      for (Index lane = 0; lane < batch.lanes(); ++lane) {
        of_groups[parameters.of_noise[batch.point(i, lane)]] += own[lane];
      }
    }
  }
  batch.differentiate(u, v, slopes);
}

}  // namespace

void most_correlated(const Remainder& kernel, const double* variances, const Pattern& candidates,
                     Matrix<Row> chosen) {
  BatchLoop(kernel, candidates, BlockPart::last_row).run([&](Index, const Batch& batch) {
    std::vector<std::pair<double, Index>> ranked;
    for (Index lane = 0; lane < batch.lanes(); ++lane) {
      ranked.clear();
      for (Index i = batch.first_place(lane); i < batch.size() - 1; ++i) {
        const double variance = variances[batch.point(i, lane)];
        const double covariance = std::abs(batch.values()[i * kLanes + lane]);
        ranked.emplace_back(variance > 0 ? -covariance / std::sqrt(variance) : 0, i);
      }
      std::ranges::sort(ranked);
      Row *const first = chosen.row(batch.row(lane)), *const end = first + chosen.cols;
      Row* next = first;
      for (auto at = ranked.begin(); at != ranked.end() && next != end; ++at) {
        const Row point = Row(batch.point(at->second, lane));
        if (std::count(first, next, point) == 0) *next++ = point;
      }
      std::fill(next, end, kNoRow);
    }
  });
}

bool regress(const Remainder& kernel, const double* noise, const Pattern& pattern,
             Matrix<double> coefficients, double* variances) {
  std::atomic<bool> definite = true;
  BatchLoop(kernel, pattern, BlockPart::triangle).run([&](Index, Batch& batch) {
    batch.make_covariance(noise);
    const LaneCholesky factor(batch.values(), batch.size());
    if (!factor.definite()) definite = false;
    V* solved = batch.vectors(0);
    factor.regress(solved);
    batch.write_links(solved, coefficients);
    max(factor.last_variance(), 0).store(variances + batch.row(0), batch.lanes());
  });
  return definite;
}

Likelihood likelihood(const Remainder& kernel, const double* noise, const Pattern& pattern,
                      Matrix<const double> values, Matrix<double> whitened,
                      std::optional<Slopes> wanted) {
  const BatchLoop loop(kernel, pattern, BlockPart::triangle);
  const Index width = wanted ? wanted->parameters.count() : 0;
  std::vector<double> log_determinants(loop.tasks()), slopes(loop.tasks() * width);
  std::atomic<bool> definite = true;
  loop.run([&](Index task, Batch& batch) {
    batch.make_covariance(noise);
    const LaneCholesky factor(batch.values(), batch.size());
    if (!factor.definite()) return definite.store(false);
    const Index last = batch.size() - 1;
    V *u = batch.vectors(0), *v = batch.vectors(1);
    factor.regress(u);
    u[last] = factor.last_reciprocal();
    for (Index i = 0; i < last; ++i) u[i] = -u[i] * u[last];
    const Lanes logarithms = lanes_of(log(factor.last_variance()));
    log_determinants[task] += sum(V::load(logarithms.data(), batch.lanes()));
    whiten(batch, u, values, whitened);
    if (!wanted) return;

    right_weights(batch, factor, u, values.block(0, 0, values.rows, wanted->columns),
                  whitened.view(), v);
    add_slopes(batch, noise, u, v, wanted->parameters, &slopes[task * width]);
  });
  return {definite, std::accumulate(log_determinants.begin(), log_determinants.end(), 0.),
          std::move(slopes)};
}

Index rows_of_run(Index rows) {
  constexpr Index kMostRuns = 1024;
  return round_up(ceil_div(rows + 1, kMostRuns), kLanes);
}

// With u = (-b, 1) for the coefficients b, the variance changes by u^T dC u, and b by the
// neighbours' C^-1 dC u.
std::vector<double> differentiate_regressions(const Remainder& kernel, const double* noise,
                                              const Pattern& pattern, RegressionSlopes given,
                                              Parameters parameters) {
  const BatchLoop loop(kernel, pattern, BlockPart::triangle);
  std::vector<double> slopes(loop.tasks() * parameters.count());
  loop.run([&](Index task, Batch& batch) {
    batch.make_covariance(noise);
    const LaneCholesky factor(batch.values(), batch.size());
    const Index last = batch.size() - 1;
    V *u = batch.vectors(0), *v = batch.vectors(1);
    factor.regress(u);
    for (Index i = 0; i < last; ++i) u[i] = -u[i];
    u[last] = 1, v[last] = 0;
    batch.read_links(given.coefficients.view(), v);
    factor.solve(v);
    batch.write_links(v, given.coefficients);
    const V of_variance = V::load(given.variances + batch.row(0), batch.lanes());
    for (Index i = 0; i <= last; ++i) v[i] = fma(of_variance, u[i], v[i]);
    add_slopes(batch, noise, u, v, parameters, &slopes[task * parameters.count()]);
  });
  return slopes;
}

}  // namespace kernelcore
