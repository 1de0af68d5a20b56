// Mehrotra's predictor and corrector (1992). Each bound has a slack and a multiplier, and Newton's
// method drives their products to zero together. A row's variables are eliminated from its
// equations, so the factor has a row for each row of the kernel.
//
// No iterate touches a bound. So each is rounded to a feasible point that does, and is judged
// there.
#include "qp/interior.h"

#include "linalg/linalg.h"
#include "qp/extremes.h"
#include "tile/sizes.h"
#include "tile/thin.h"

namespace kernelcore::qp {
namespace {

using Vector = std::vector<double>;
using ByGroup = std::array<double, kGroups>;

constexpr int kMostIterations = 60;
// A step goes this share of the way to the nearest slack or multiplier of zero.
constexpr double kShareOfRoom = 0.995;
// Added to each curvature, as a share of the largest diagonal entry. It outweighs the rounding
// errors of a singular block.
constexpr double kLeastCurvature = 1e-11;
// The way in which the slack of the lower bound, and that of the upper, moves with the variable.
constexpr std::array<double, 2> kSigns = {1, -1};

struct Bound {
  double slack, multiplier;
};
using Bounds = std::vector<std::array<Bound, 2>>;

struct Step {
  Vector values;
  Bounds bounds;
  ByGroup levels;
};

ByGroup group_sums(const Variables& variables, const Vector& values) {
  ByGroup sums{};
  for (std::size_t i = 0; i < values.size(); ++i) sums[variables[i].group] += values[i];
  return sums;
}

// The equations (Q + diag(curvatures)) x = sides, where Q has the kernel's entry for each pair of
// variables. The curvatures of a row's variables combine as springs in series do.
class NewtonSystem {
 public:
  NewtonSystem(const Variables& variables, Matrix<const double> block)
      : variables_(variables), block_(block), memory_(block.rows * block.rows) {}

  // False if the matrix is not positive definite.
  bool factor(Vector curvatures) {
    const Index n = block_.rows;
    curvatures_ = std::move(curvatures);
    compliances_.assign(n, 0);
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      compliances_[variables_[i].row] += 1 / curvatures_[i];
    }
    for_ranges(n, kStrip, kCopyWork * n * n / 2, [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) {
        std::copy_n(block_.row(i), i + 1, lower().row(i));
        lower()(i, i) += 1 / compliances_[i];
      }
    });
    return cholesky(lower(), Vector(n).data()) < 0;
  }

  Vector solve(Vector sides) const {
    const Index n = block_.rows;
    Vector means(n);
    for (std::size_t i = 0; i < sides.size(); ++i) means[variables_[i].row] += share(i) * sides[i];
    Vector totals = means;
    solve_cholesky(lower().view(), Matrix<double>{totals.data(), 1, n, n});
    for (std::size_t i = 0; i < sides.size(); ++i) {
      const Index row = variables_[i].row;
      sides[i] = (sides[i] - means[row]) / curvatures_[i] + share(i) * totals[row];
    }
    return sides;
  }

 private:
  Matrix<double> lower() const { return {memory_.data(), block_.rows, block_.rows, block_.rows}; }
  // Of its row's compliance. It is exactly 1 for a variable that has its row to itself.
  double share(Index i) const { return (1 / curvatures_[i]) / compliances_[variables_[i].row]; }

  const Variables& variables_;
  const Matrix<const double> block_;
  const Buffer<double> memory_;
  Vector curvatures_, compliances_;
};

class InteriorPoint {
 public:
  InteriorPoint(const Variables& start, Matrix<const double> block)
      : start_(start), block_(block), system_(start, block), bounds_(start.size()) {
    for (Index i = 0; i < block.rows; ++i) scale_ = std::max(scale_, block(i, i));
    const double gap = Extremes(start).gap();
    double typical = gap / scale_;
    for (const Variable& v : start) typical += std::abs(v.value) / size();
    for (Index i = 0; i < size(); ++i) {
      const Variable& v = start[i];
      const double inset = std::min(typical, (v.upper - v.lower) / 2);
      values_.push_back(std::clamp(v.value, v.lower + inset, v.upper - inset));
      bounds_[i][0].slack = std::max(inset, values_[i] - v.lower);
      bounds_[i][1].slack = std::max(inset, v.upper - values_[i]);
    }
    // The multipliers start as large as the gradients that they will have to balance.
    const Variables moved = at(values_);
    const Extremes extremes(moved);
    levels_ = {extremes.middle(0), extremes.middle(1)};
    const double spread = std::max(gap, extremes.gap());
    for (auto& pair : bounds_) {
      const double nearer = std::min(pair[0].slack, pair[1].slack);
      for (Bound& bound : pair) bound.multiplier = spread * nearer / bound.slack;
    }
  }

  // One iteration. False if the block proves indefinite, or rounding leaves no step.
  bool advance() {
    Vector curvatures(size(), kLeastCurvature * scale_);
    for (Index i = 0; i < size(); ++i) {
      for (const Bound& bound : bounds_[i]) curvatures[i] += bound.multiplier / bound.slack;
    }
    if (!system_.factor(std::move(curvatures))) return false;
    for (Index group = 0; group < kGroups; ++group) {
      Vector members;
      for (const Variable& v : start_) members.push_back(v.group == group);
      responses_[group] = system_.solve(std::move(members));
    }

    const Variables here = at(values_);
    const Step still{{}, Bounds(size()), {}};
    const Step predictor = newton_step(here, 0, still);
    const double product = mean_product(still, 0);
    const double predicted = mean_product(predictor, std::min(1., room_for(predictor)));
    const Step step = newton_step(here, product * std::pow(predicted / product, 3), predictor);
    if (!std::ranges::all_of(step.values, [](double x) { return std::isfinite(x); })) return false;

    const double length = std::min(1., kShareOfRoom * room_for(step));
    for (Index i = 0; i < size(); ++i) {
      values_[i] += length * step.values[i];
      for (const int side : {0, 1}) {
        bounds_[i][side].slack += length * step.bounds[i][side].slack;
        bounds_[i][side].multiplier += length * step.bounds[i][side].multiplier;
      }
    }
    for (Index group = 0; group < kGroups; ++group) levels_[group] += length * step.levels[group];
    return true;
  }

  // A variable goes to a bound if that changes its gradient by less than the bound's multiplier.
  // The others then restore the sums of the groups. There is no such point if they lack the room.
  std::optional<Variables> rounded() const {
    Vector values = values_, rooms(size());
    for (Index i = 0; i < size(); ++i) {
      const auto [lower, upper] = bounds_[i];
      const Bound& nearer = lower.slack < upper.slack ? lower : upper;
      if (nearer.slack * scale_ < nearer.multiplier) {
        values[i] = lower.slack < upper.slack ? start_[i].lower : start_[i].upper;
      } else {
        rooms[i] = nearer.slack;
      }
    }
    const ByGroup lacking = shortfalls(values), room = group_sums(start_, rooms);
    for (Index group = 0; group < kGroups; ++group) {
      if (std::abs(lacking[group]) > room[group]) return std::nullopt;
    }
    for (Index i = 0; i < size(); ++i) {
      const Variable& v = start_[i];
      if (rooms[i] > 0) values[i] += lacking[v.group] * (rooms[i] / room[v.group]);
      values[i] = std::clamp(values[i], v.lower, v.upper);
    }
    return at(values);
  }

  // How much higher the objective is there than at the start.
  double rise(const Variables& there) const {
    double twice = 0;
    for (Index i = 0; i < size(); ++i) {
      const double mean_gradient = there[i].gradient + start_[i].gradient;
      twice += (there[i].value - start_[i].value) * (mean_gradient - 2 * levels_[there[i].group]);
    }
    return twice / 2;
  }

 private:
  Index size() const { return start_.size(); }

  // The variables at these values, with their gradients.
  Variables at(const Vector& values) const {
    const Index n = block_.rows;
    Vector changes(n), sums(n);
    for (Index i = 0; i < size(); ++i) changes[start_[i].row] += values[i] - start_[i].value;
    for_ranges(n, kStrip, kCopyWork * n * n, [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) sums[i] = dot(block_.row(i), changes.data(), n);
    });
    Variables moved = start_;
    for (Index i = 0; i < size(); ++i) {
      moved[i].value = values[i];
      moved[i].gradient += sums[moved[i].row];
    }
    return moved;
  }

  // By how much each group's sum is below that at the start.
  ByGroup shortfalls(Vector values) const {
    for (Index i = 0; i < size(); ++i) values[i] = start_[i].value - values[i];
    return group_sums(start_, values);
  }

  // Towards a point where each slack times its multiplier is `target`. The `predictor` supplies the
  // term of second order.
  Step newton_step(const Variables& here, double target, const Step& predictor) const {
    const auto pull = [&](Index i, int side) {
      const Bound& change = predictor.bounds[i][side];
      return (target - change.slack * change.multiplier) / bounds_[i][side].slack;
    };
    Vector sides(size());
    for (Index i = 0; i < size(); ++i) {
      sides[i] = levels_[here[i].group] - here[i].gradient + pull(i, 0) - pull(i, 1);
    }
    Step step{system_.solve(std::move(sides)), Bounds(size()), {}};
    step.levels = level_changes(step.values);
    for (Index i = 0; i < size(); ++i) {
      for (Index group = 0; group < kGroups; ++group) {
        step.values[i] += step.levels[group] * responses_[group][i];
      }
      for (const int side : {0, 1}) {
        const auto [slack, multiplier] = bounds_[i][side];
        const double change = kSigns[side] * step.values[i];
        step.bounds[i][side] = {change, pull(i, side) - multiplier * (1 + change / slack)};
      }
    }
    return step;
  }

  // Those under which the step restores the sums of the groups.
  ByGroup level_changes(const Vector& step) const {
    static_assert(kGroups == 2);
    const ByGroup lacking = shortfalls(values_), moved = group_sums(start_, step);
    const ByGroup wanted = {lacking[0] - moved[0], lacking[1] - moved[1]};
    ByGroup first = group_sums(start_, responses_[0]), second = group_sums(start_, responses_[1]);
    // A group without variables wants nothing, and its level stays.
    if (first[0] == 0) first[0] = 1;
    if (second[1] == 0) second[1] = 1;
    const double determinant = first[0] * second[1] - second[0] * first[1];
    return {(wanted[0] * second[1] - second[0] * wanted[1]) / determinant,
            (first[0] * wanted[1] - wanted[0] * first[1]) / determinant};
  }

  // The length of the step at which a slack or a multiplier reaches zero.
  double room_for(const Step& step) const {
    double room = kUnbounded;
    for (Index i = 0; i < size(); ++i) {
      for (const int side : {0, 1}) {
        const Bound &bound = bounds_[i][side], &change = step.bounds[i][side];
        if (change.slack < 0) room = std::min(room, -bound.slack / change.slack);
        if (change.multiplier < 0) room = std::min(room, -bound.multiplier / change.multiplier);
      }
    }
    return room;
  }

  // Of a slack and its multiplier, after a step of this length.
  double mean_product(const Step& step, double length) const {
    double sum = 0;
    for (Index i = 0; i < size(); ++i) {
      for (const int side : {0, 1}) {
        const Bound &bound = bounds_[i][side], &change = step.bounds[i][side];
        sum +=
            (bound.slack + length * change.slack) * (bound.multiplier + length * change.multiplier);
      }
    }
    return sum / (2 * size());
  }

  const Variables& start_;
  const Matrix<const double> block_;
  NewtonSystem system_;
  double scale_ = 0;  // The largest diagonal entry.
  Vector values_;
  Bounds bounds_;
  ByGroup levels_;
  std::array<Vector, kGroups> responses_;  // How the values follow the level of each group.
};

}  // namespace

bool minimise_from_interior(Variables& variables, Matrix<const double> block, double tolerance) {
  const Variables start = variables;
  InteriorPoint point(start, block);
  double lowest = 0;
  for (int iteration = 0; iteration < kMostIterations && point.advance(); ++iteration) {
    const std::optional<Variables> candidate = point.rounded();
    if (!candidate) continue;
    if (Extremes(*candidate).gap() <= tolerance) {
      variables = *candidate;
      return true;
    }
    if (const double rise = point.rise(*candidate); rise < lowest) {
      lowest = rise;
      variables = *candidate;
    }
  }
  return lowest < 0;
}

}  // namespace kernelcore::qp
