#include "hierarchy/coupling.h"

#include <numbers>
#include <random>

namespace kernelcore::hierarchy {
namespace {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
// As shares of the term's largest value between the cells: the least error that is asked of a
// coupling, and the size of a coefficient that is no more than rounding error.
constexpr double kLeastError = 48 * kEpsilon, kNoise = 2 * kEpsilon;
// A coupling aims lower than that, since its error decides how small a solve's residual can be.
constexpr double kLeastAim = kLeastError / 4;
// As a share of the largest entry that a coupling replaces, the most that passes for rounding.
constexpr double kMostError = 4 * kLeastError;
// The test points may miss the peak of the error, so they must keep this share of the tolerance.
constexpr double kTestedShare = 0.5;
// The shares of that which are given to the interpolation along an axis, to the rank, and to the
// coefficients that are cut off. They bound errors that seldom peak together.
constexpr double kOrderShare = 0.25, kRankShare = 0.4, kCutShare = 1;
// A coupling that fails its test is made once more, with errors that are smaller by this factor.
constexpr double kSecondTry = 0.25;

// The smoothness along an axis is probed on lines. Their other cell's point is at one of the first
// places along that axis, and they pass it at one of the second distances, in widths beyond the
// least.
constexpr double kProbedPlaces[] = {-1, -0.5, 0};
constexpr double kProbedDistances[] = {0, 1. / 64, 1. / 16, 0.25, 0.5, 1};
constexpr Index kLines = std::size(kProbedPlaces) * std::size(kProbedDistances);

// The test points are a grid of so many nodes along each of one, two or three axes, which has the
// corners and points that coincide in touching cells, and then some at random.
constexpr Index kTestNodes[kMostAxes] = {32, 6, 4}, kRandomTestPoints = 32;
constexpr double kTestShift = 0.3;  // The largest angle by which a test node is moved.
constexpr Index kLeastSample = 256;
// For each term, cross approximation costs as much as reading this many rows.
constexpr double kRowsOfTerm = 4;

// The standard fixes this generator's numbers, and not those of its distributions.
class Draws {
 public:
  Index below(Index end) { return Index(generator_() % end); }
  double share() { return double(generator_()) / double(generator_.max()); }

 private:
  std::minstd_rand generator_;
};

// The cost of a cross approximation on so many nodes is linear r + quadratic r^2 at rank r.
struct CrossCost {
  double linear, quadratic;

  CrossCost(const Shape& grid, double entry_cost)
      : linear(grid.size() * (kRowsOfTerm * (entry_cost + kCopyWork) +
                              kCoefficientWork * grid.axes * grid.sizes[0])),
        quadratic(grid.size() * kRowsOfTerm * kThinWork / 2) {}

  double at(double rank) const { return rank * (linear + rank * quadratic); }
  double rank_for(double cost) const {
    return (std::sqrt(linear * linear + 4 * quadratic * cost) - linear) / (2 * quadratic);
  }
};

// The nodes of a tensor, with a row of places for each.
Table nodes_of(const Shape& grid, double (*node)(Index i, Index count)) {
  Table nodes(grid.size(), grid.axes);
  for (Index axis = 0; axis < grid.axes; ++axis) {
    const Index count = grid.sizes[axis], inner = grid.product(axis + 1, grid.axes);
    std::vector<double> along(count);
    for (Index i = 0; i < count; ++i) along[i] = node(i, count);
    for (Index i = 0; i < grid.size(); ++i) nodes.row(i)[axis] = along[i / inner % count];
  }
  return nodes;
}

// A Chebyshev node, moved towards the nearer end. At the node itself an interpolant has no error.
double test_node(Index i, Index count) {
  const double angle = std::numbers::pi * double(i) / double(count - 1);
  return std::cos(angle - kTestShift * std::sin(2 * angle));
}

Table test_points(Index axes) {
  const Index side = kTestNodes[axes - 1];
  const Table grid = nodes_of({axes, {side, side, side}}, test_node);
  Table points(kRandomTestPoints + grid.view().rows, axes);
  Draws draws;
  // Errors peak at the side that faces the other cell, so a third of the places lie there.
  std::generate_n(points.row(0), kRandomTestPoints * axes,
                  [&] { return std::cos(std::numbers::pi * std::min(1., 1.5 * draws.share())); });
  std::copy_n(grid.row(0), grid.view().rows * axes, points.row(kRandomTestPoints));
  return points;
}

}  // namespace

// Two cells, with the second one reversed.
struct Coupler::Cells {
  const Term& term;
  Place widths, offset;
  double peak = 0, tolerance = 0;

  double difference(Index axis, double s, double t) const {
    return offset[axis] + (s + t) * (widths[axis] / 2);
  }
  double gap(Index axis) const { return std::max(0., offset[axis] - widths[axis]); }

  // The term between the places in row(i) and in col(i), for each i below `count`.
  template <class RowOf, class ColOf>
  std::vector<double> values(Index count, const RowOf& row, const ColOf& col) const {
    Table differences(count, term.axes());
    for (Index i = 0; i < count; ++i) {
      const double *s = row(i), *t = col(i);
      for (Index axis = 0; axis < term.axes(); ++axis) {
        differences.row(i)[axis] = difference(axis, s[axis], t[axis]);
      }
    }
    return term.at(std::move(differences));
  }
};

Coupler::Coupler(const Term& term, const Basis& basis, double tolerance, double entry_cost)
    : term_(term),
      basis_(basis),
      tolerance_(tolerance),
      entry_cost_(entry_cost),
      probe_nodes_(2 * basis.order() + 1),
      probe_interpolation_(interpolation(probe_nodes_)),
      test_points_(test_points(term.axes())),
      test_polynomials_(test_points_.view().rows, std::ssize(basis.degrees())) {
  for (Index i = 0; i < test_points_.view().rows; ++i) {
    std::array<std::vector<double>, kMostAxes> polynomials;
    for (Index axis = 0; axis < term.axes(); ++axis) {
      const double place = test_points_.row(i)[axis];
      std::vector<double>& values = polynomials[axis] = {1, place};
      while (std::ssize(values) < basis.order()) {
        values.push_back(2 * place * values.back() - values[values.size() - 2]);
      }
    }
    std::ranges::transform(basis.degrees(), test_polynomials_.row(i), [&](const Degrees& degrees) {
      double value = 1;
      for (Index axis = 0; axis < term.axes(); ++axis) value *= polynomials[axis][degrees[axis]];
      return value;
    });
  }
}

double Coupler::least_cost() const {
  return term_.axes() * kLines * probe_nodes_ * (entry_cost_ + kThinWork * probe_nodes_);
}

Coupler::Attempt Coupler::couple(const Place& widths, const Place& offset,
                                 const Limits& limits) const {
  Cells cells{term_, widths, offset};
  Table at_peak(1, term_.axes());
  for (Index axis = 0; axis < term_.axes(); ++axis) {
    at_peak.row(0)[axis] = term_.grows ? offset[axis] + widths[axis] : cells.gap(axis);
  }
  cells.peak = term_.grows ? term_.size_within(at_peak.view())[0] : term_.at(std::move(at_peak))[0];
  const double allowed = std::max(kTestedShare * tolerance_, kLeastError * cells.peak);

  Attempt attempt;
  // Where the points avoid the sides that face each other, that rounding would drown their entries.
  if (allowed > std::max(tolerance_, kMostError * limits.largest_entry)) return attempt;
  for (const double strictness : {1., kSecondTry}) {
    cells.tolerance = strictness * std::max(kTestedShare * tolerance_, kLeastAim * cells.peak);
    attempt.cost += least_cost();
    Shape grid{term_.axes()};
    for (Index axis = 0; axis < grid.axes; ++axis) {
      const std::optional<Index> order = order_along(cells, axis);
      if (!order) return attempt;
      grid.sizes[axis] = *order;
    }

    const CrossCost cost(grid, entry_cost_);
    const double length = double(grid.size()) / grid.axes;  // About, once the tail is cut off.
    const double most_rank = std::min({cost.rank_for(std::max(0., limits.to_make - attempt.cost)),
                                       limits.to_apply / (2 * length), double(grid.size())});
    if (most_rank < grid.sizes[0] * (grid.axes - 1) / 2. + 1) return attempt;
    CrossApproximation cross = start_cross(cells, grid);
    const double rank_tolerance = std::max(kRankShare * cells.tolerance, 4 * kNoise * cells.peak);
    const bool reached = cross.reach(rank_tolerance, Index(most_rank));
    attempt.cost += cost.at(double(cross.rank()));
    if (!reached) return attempt;

    Coupling coupling = to_coefficients(cross.terms(), grid, kCutShare * cells.tolerance);
    const double tested = double(test_points_.view().rows), rank = double(coupling.rank());
    attempt.cost += tested * (tested * (entry_cost_ + kGatherWork + rank) + rank * coupling.length);
    if (measured_error(cells, coupling) <= allowed) return {std::move(coupling), attempt.cost};
  }
  return attempt;
}

// The number of nodes that interpolate the term along an axis, if the basis has that many.
std::optional<Index> Coupler::order_along(const Cells& cells, Index axis) const {
  Table differences(kLines * probe_nodes_, term_.axes());
  for (Index i = 0; i < probe_nodes_; ++i) {
    const double node = chebyshev_node(i, probe_nodes_);
    Index line = 0;
    for (const double place : kProbedPlaces) {
      for (const double distance : kProbedDistances) {
        double* difference = differences.row(line++ * probe_nodes_ + i);
        for (Index k = 0; k < term_.axes(); ++k) {
          difference[k] = cells.gap(k) + distance * cells.widths[k];
        }
        difference[axis] = cells.difference(axis, node, place);
      }
    }
  }
  const std::vector<double> values = term_.at(std::move(differences));
  std::vector<double> coefficients(values.size());
  probe_interpolation_.add({2, {kLines, probe_nodes_}}, 1, values.data(), coefficients.data());

  Index order = 2;
  for (Index line = 0; line < kLines; ++line) {
    double tail = 0;
    for (Index degree = probe_nodes_ - 1; degree >= order; --degree) {
      const double size = std::abs(coefficients[line * probe_nodes_ + degree]);
      tail += std::max(0., size - kNoise * cells.peak);
      if (tail > kOrderShare * cells.tolerance) order = degree + 1;
    }
  }
  return order <= basis_.order() ? std::optional(order) : std::nullopt;
}

CrossApproximation Coupler::start_cross(const Cells& cells, const Shape& grid) const {
  const Index size = grid.size();
  const Table nodes = nodes_of(grid, chebyshev_node);
  std::vector<CrossApproximation::Entry> sample(std::max(size, kLeastSample));
  Draws draws;
  // Every row is in the sample, and so is the pair of corners that face each other.
  for (Index i = 1; i < std::ssize(sample); ++i) sample[i] = {i % size, draws.below(size), 0};
  const std::vector<double> values = cells.values(
      std::ssize(sample), [&](Index i) { return nodes.row(sample[i].row); },
      [&](Index i) { return nodes.row(sample[i].col); });
  for (Index i = 0; i < std::ssize(sample); ++i) sample[i].value = values[i];

  Table x(size, grid.axes), y(size, grid.axes);
  for (Index i = 0; i < size; ++i) {
    for (Index axis = 0; axis < grid.axes; ++axis) {
      x.row(i)[axis] = cells.difference(axis, nodes.row(i)[axis], 0);
      y.row(i)[axis] = -nodes.row(i)[axis] * (cells.widths[axis] / 2);
    }
  }
  const auto features = std::make_shared<std::array<Table, 2>>(
      std::array{term_.embedded(std::move(x)), term_.embedded(std::move(y))});
  const KernelMatrix<double> matrix = term_.between((*features)[0].view(), (*features)[1].view());
  const auto read_row = [features, matrix](Index row, double* out) {
    store(matrix, {row, 1}, {out, 1, matrix.cols, matrix.cols});
  };
  return CrossApproximation(size, read_row, std::move(sample));
}

// The last coefficients are cut off, for as long as their sizes add up to less than the tolerance.
Coupling Coupler::to_coefficients(const LowRank& at_nodes, const Shape& grid,
                                  double tolerance) const {
  const Index size = grid.size(), rank = at_nodes.rank();
  std::vector<AxisMap> maps;
  for (Index axis = 0; axis < grid.axes; ++axis) maps.push_back(interpolation(grid.sizes[axis]));
  const Table tensors(rank, size);
  std::vector<double> before(size), importance(size);
  for (Index r = 0; r < rank; ++r) {
    double* tensor = tensors.row(r);
    std::copy_n(at_nodes.rows().row(r), size, tensor);
    for (Index axis = 0; axis < grid.axes; ++axis) {
      std::copy_n(tensor, size, before.begin());
      std::fill_n(tensor, size, 0);
      maps[axis].add(grid, axis, before.data(), tensor);
    }
    for (Index i = 0; i < size; ++i) importance[i] += std::abs(at_nodes.weights[r] * tensor[i]);
  }

  const std::vector<Index> places = basis_.places(grid, std::ssize(basis_.degrees()));
  Index length = std::ssize(places);
  for (double cut = 0; length > 1; --length) {
    if (places[length - 1] >= 0) cut += importance[places[length - 1]];
    if (cut > tolerance) break;
  }
  length = std::min(round_up(length, vector_lanes()), std::ssize(places));
  Coupling coupling{length, at_nodes.weights, std::vector<double>(rank * length)};
  for (Index r = 0; r < rank; ++r) {
    for (Index i = 0; i < length; ++i) {
      if (places[i] >= 0) coupling.vectors[r * length + i] = tensors.row(r)[places[i]];
    }
  }
  return coupling;
}

// The largest among the pairs of test points.
double Coupler::measured_error(const Cells& cells, const Coupling& coupling) const {
  const Index rank = coupling.rank(), count = test_points_.view().rows;
  std::vector<double> errors = cells.values(
      count * count, [&](Index i) { return test_points_.row(i / count); },
      [&](Index i) { return test_points_.row(i % count); });
  std::vector<double> plain(count * rank), weighted(plain.size());
  dot_rows<double>(1, coupling.rows(), test_polynomials_.view(), {plain.data(), count, rank, rank});
  for (Index i = 0; i < std::ssize(plain); ++i) weighted[i] = plain[i] * coupling.weights[i % rank];
  dot_rows<double>(-1, {plain.data(), count, rank, rank}, {weighted.data(), count, rank, rank},
                   {errors.data(), count, count, count});
  double largest = 0;
  for (const double error : errors) {
    if (!(std::abs(error) <= largest)) largest = std::isnan(error) ? kUnbounded : std::abs(error);
  }
  return largest;
}

}  // namespace kernelcore::hierarchy
