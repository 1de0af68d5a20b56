// The incomplete factorisation, and its derivatives.
//
// From the last point to the first, each hands what is known of it on to its neighbours. Let m be
// the information on the point itself, and let x link it to its neighbours. Then
//
//   g = s (m b + x),   c = b - d g,   and the neighbours' information gains b g^T + x c^T.
//
// An entry of that matrix is dropped unless the later of its two points depends on the earlier.
// Backwards, the same steps give the posterior's covariances along the links.
#include <cstdint>
#include <numeric>
#include <optional>

#include "neighbours/latent.h"
#include "simd/vec.h"
#include "tile/sizes.h"

namespace kernelcore {
namespace {

using V = Vec<double>;

constexpr Index kAhead = 3;  // The neighbours whose links are on their way.

// One thread's view of a point's neighbours. Place 0 stands for all other points, and the
// neighbours follow it.
class Neighbourhood {
 public:
  explicit Neighbourhood(const Graph& graph)
      : graph_(graph),
        places_(graph.size()),
        stride_(round_up(graph.widest() + 1, V::size)),
        numbers_(kVectors * stride_) {}

  void move_to(Index point) {
    for (const Row neighbour : members_) places_[neighbour] = 0;
    members_ = graph_.neighbours(point);
    for (Index p = 0; p < std::ssize(members_); ++p) places_[members_[p]] = std::uint16_t(p + 1);
    std::ranges::fill(numbers_, 0);
  }

  // Asks for a neighbour's own neighbours and links, which would otherwise be waited for.
  KERNELCORE_INLINE void fetch(Index member, const double* links) const {
    if (member >= std::ssize(members_)) return;
    const std::span<const Row> others = graph_.neighbours(members_[member]);
    links += graph_.first_link(members_[member]);
    for (Index q = 0; q < std::ssize(others) + kLine<double>; q += kLine<double>) {
      prefetch_near(links + q);
      prefetch_near(others.data() + q);
    }
  }

  std::span<const Row> members() const { return members_; }
  const std::uint16_t* places() const { return places_.data(); }
  // Arrays by place, which a move clears. They are padded to whole vectors.
  double* vector(Index which) { return &numbers_[which * stride_]; }

 private:
  static constexpr Index kVectors = 5;

  const Graph& graph_;
  std::vector<std::uint16_t> places_;
  const Index stride_;
  std::vector<double> numbers_;
  std::span<const Row> members_;
};

// Calls visit(point, its neighbourhood, thread) for each point.
template <class Visit>
void each_neighbourhood(const Graph& graph, Team& team, Graph::Direction direction,
                        const Visit& visit) {
  std::vector<std::optional<Neighbourhood>> spaces(team.size());
  graph.sweep(team, direction, [&](Index first, Index end, int thread) {
    if (!spaces[thread]) spaces[thread].emplace(graph);
    for (Index step = 0; step < end - first; ++step) {
      const Index point = direction == Graph::Direction::rising ? first + step : end - 1 - step;
      spaces[thread]->move_to(point);
      visit(point, *spaces[thread], thread);
    }
  });
}

double work_of_pairs(const Graph& graph) {
  return kCopyWork * graph.links() * graph.links() / graph.size();
}

}  // namespace

double absorb(const Prior& prior, const double* precisions, double* pulls, double* informations) {
  const Graph& graph = prior.graph;
  for_ranges(graph.links(), kBlock * kBlock, kCopyWork * graph.links(),
             [&](Index first, Index count) { std::fill_n(pulls + first, count, 0.); });
  std::copy_n(precisions, graph.size(), informations);
  Team team(work_of_pairs(graph));
  std::vector<double> raises(team.size());

  const auto hand_on = [&](Index point, Neighbourhood& near, int thread) {
    const double d = prior.variances[point];
    const double lack = precisions[point] - informations[point];
    if (lack > 0) {
      informations[point] = precisions[point];
      raises[thread] = std::max(raises[thread], d * lack / (1 + d * precisions[point]));
    }
    const double m = informations[point], s = 1 / (1 + d * m);
    const Index count = std::ssize(near.members());
    double *b = near.vector(0), *x = near.vector(1), *gains = near.vector(2);
    double* g = pulls + graph.first_link(point);  // Until now, it has held x.
    std::copy_n(prior.coefficients + graph.first_link(point), count, b + 1);
    std::copy_n(g, count, x + 1);
    for (Index p = 0; p < count; ++p) g[p] = s * (m * b[p + 1] + x[p + 1]);

    const std::uint16_t* places = near.places();
    for (Index p = 0; p < count; ++p) {
      near.fetch(p + kAhead, pulls);
      const V pull = g[p], coefficient = b[p + 1] - d * g[p];
      for (Index q = 0; q <= count; q += V::size) {
        fma(pull, V::load(b + q), coefficient * V::load(x + q)).store(gains + q);
      }
      const Row neighbour = near.members()[p];
      informations[neighbour] += gains[p + 1];
      double* to = pulls + graph.first_link(neighbour);
      KERNELCORE_UNROLL_4
      for (const Row other : graph.neighbours(neighbour)) *to++ += gains[places[other]];
    }
  };
  each_neighbourhood(graph, team, Graph::Direction::falling, hand_on);
  return std::ranges::max(raises);
}

void differentiate_absorption(const Prior& prior, const double* informations, double* pulls,
                              double* of_variances, double* of_precisions) {
  const Graph& graph = prior.graph;
  const Buffer<double> covariances(graph.links());
  Team team(2 * work_of_pairs(graph));

  const auto take_back = [&](Index point, Neighbourhood& near, int) {
    const double d = prior.variances[point], s = 1 / (1 + d * informations[point]);
    const Index count = std::ssize(near.members()), first = graph.first_link(point);
    double *g = near.vector(0), *c = near.vector(1), *row = near.vector(2);
    double *times_g = near.vector(3), *times_c = near.vector(4);  // By the neighbours' covariance.
    for (Index p = 0; p < count; ++p) {
      g[p + 1] = pulls[first + p];
      c[p + 1] = prior.coefficients[first + p] - d * g[p + 1];
    }

    const std::uint16_t* places = near.places();
    for (Index p = 1; p <= count; ++p) {
      near.fetch(p - 1 + kAhead, covariances.data());
      const Row neighbour = near.members()[p - 1];
      const double* from = &covariances[graph.first_link(neighbour)];
      KERNELCORE_UNROLL_4
      for (const Row other : graph.neighbours(neighbour)) row[places[other]] = *from++;
      row[p] = of_precisions[neighbour] / 2;  // The row also serves as a column.
      V with_g = 0, with_c = 0;
      for (Index q = 0; q <= count; q += V::size) {
        const V entries = V::load(row + q);
        V(0).store(row + q);
        with_g = fma(entries, V::load(g + q), with_g);
        with_c = fma(entries, V::load(c + q), with_c);
        fma(entries, g[p], V::load(times_g + q)).store(times_g + q);
        fma(entries, c[p], V::load(times_c + q)).store(times_c + q);
      }
      times_g[p] += sum(with_g);
      times_c[p] += sum(with_c);
    }

    const auto dot = [&](const double* a, const double* b) {
      return std::inner_product(a + 1, a + 1 + count, b + 1, 0.);
    };
    of_precisions[point] = s * d + dot(c, times_c);
    of_variances[point] = s * informations[point] - dot(g, times_g);
    for (Index p = 0; p < count; ++p) {
      covariances[first + p] = times_c[p + 1];
      pulls[first + p] = 2 * times_g[p + 1];
    }
  };
  each_neighbourhood(graph, team, Graph::Direction::rising, take_back);
}

}  // namespace kernelcore
