// The triangular solves with a posterior's regressions, on any number of columns.
#include "neighbours/latent.h"
#include "simd/vec.h"

namespace kernelcore {
namespace {

using V = Vec<double>;

// One column in a number, or several in a vector, behind one interface.
struct Single {
  using Number = double;
  double load(const double* from) const { return *from; }
  void store(double value, double* to) const { *to = value; }
};

struct Whole {
  using Number = V;
  V load(const double* from) const { return V::load(from); }
  void store(V value, double* to) const { value.store(to); }
};

// Calls visit(point, column, a Single or a Whole) until all columns of all wanted points are done.
template <class Visit>
void each_entry(const Graph& graph, Graph::Direction direction, Index columns,
                const bool* is_wanted, const Visit& visit) {
  Team team(kCopyWork * graph.links() * (1 + columns / 2));
  graph.sweep(team, direction, [&](Index first, Index end, int) {
    for (Index step = 0; step < end - first; ++step) {
      const Index point = direction == Graph::Direction::rising ? first + step : end - 1 - step;
      if (is_wanted && !is_wanted[point]) continue;
      Index column = 0;
      for (; column + V::size <= columns; column += V::size) visit(point, column, Whole{});
      for (; column < columns; ++column) visit(point, column, Single{});
    }
  });
}

}  // namespace

void spread(const Prior& prior, const double* pulls, Matrix<double> values, Matrix<double> pulled,
            const bool* is_wanted) {
  const Graph& graph = prior.graph;
  const auto add_regression = [&]<class Access>(Index point, Index column, Access access) {
    using Number = typename Access::Number;
    const double* b = prior.coefficients + graph.first_link(point);
    const double* g = pulls + graph.first_link(point);
    Number by_prior = 0, by_pulls = 0;
    KERNELCORE_UNROLL_4
    for (const Row neighbour : graph.neighbours(point)) {
      const Number value = access.load(&values(neighbour, column));
      by_prior = by_prior + value * *b++;
      by_pulls = by_pulls + value * *g++;
    }
    double* own = &values(point, column);
    access.store(access.load(own) + (by_prior - by_pulls * prior.variances[point]), own);
    if (pulled.data) access.store(by_pulls, &pulled(point, column));
  };
  each_entry(graph, Graph::Direction::rising, values.cols, is_wanted, add_regression);
}

void collect(const Prior& prior, const double* pulls, Matrix<double> values,
             Matrix<const double> pushed, const bool* is_wanted) {
  const Graph& graph = prior.graph;
  const auto hand_on = [&]<class Access>(Index point, Index column, Access access) {
    using Number = typename Access::Number;
    const double* b = prior.coefficients + graph.first_link(point);
    const double* g = pulls + graph.first_link(point);
    const Number own = access.load(&values(point, column));
    Number along_pulls = own * prior.variances[point];
    if (pushed.data) along_pulls = along_pulls + access.load(&pushed(point, column));
    KERNELCORE_UNROLL_4
    for (const Row neighbour : graph.neighbours(point)) {
      double* to = &values(neighbour, column);
      access.store(access.load(to) + (own * *b++ - along_pulls * *g++), to);
    }
  };
  each_entry(graph, Graph::Direction::falling, values.cols, is_wanted, hand_on);
}

}  // namespace kernelcore
