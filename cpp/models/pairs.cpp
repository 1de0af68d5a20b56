// Fits the machine of each pair of classes. Pairs and folds run side by side, so that their serial
// parts overlap.
#include "models/pairs.h"

#include <numeric>
#include <stdexcept>

#include "runtime/team.h"

namespace kernelcore::svm {
namespace {

// A pair's sigmoid is fitted to the values from a cross-validation with this many folds.
constexpr Index kFolds = 5;
// With fewer rows in a class, a fold's machine leans away from the class that it holds out most.
constexpr Index kLeastRowsForFolds = 2 * kFolds;
// A margin no wider than this counts as none, since the solution is divided by it.
constexpr double kLeastMargin = 1e-290;

// The rows of two classes. A limit is positive in the first class, and negative in the second.
struct Pair {
  KernelMatrix<double> matrix;
  std::vector<double> limits;
  std::optional<double> nu;
};

double sign_of(double limit) { return (limit > 0) - (limit < 0); }
double linear_term(double limit, std::optional<double> nu) { return nu ? 0 : -sign_of(limit); }

struct Machine {
  qp::Outcome outcome;
  double margin;  // What the solution is divided by, so that the margins lie at -1 and 1.

  double coef(Index i) const { return outcome.variables[i].value / margin; }
  double intercept(bool nu) const {
    return -(nu ? (outcome.levels[0] + outcome.levels[1]) / 2 : outcome.levels[0]) / margin;
  }
  // The decision value at row i of the pair that it was fitted to.
  double value(const Pair& pair, Index i) const {
    const double sum = outcome.variables[i].gradient - linear_term(pair.limits[i], pair.nu);
    return sum / margin + intercept(pair.nu.has_value());
  }
};

// The sums of the sizes of the limits, in the first class and in the second.
std::array<double, 2> class_totals(const std::vector<double>& limits) {
  std::array<double, 2> totals{};
  for (const double limit : limits) totals[limit < 0] += std::abs(limit);
  return totals;
}

// A row whose limit is zero takes no part, and its gradient is the machine's sum of kernels there.
qp::Programme programme_of(const std::vector<double>& limits, std::optional<double> nu) {
  qp::Programme programme{{}, nu ? qp::Unit::margin : qp::Unit::one};
  const auto totals = class_totals(limits);
  // Under nu, each class starts with the same sum.
  const double half = nu ? std::min({*nu * (totals[0] + totals[1]) / 2, totals[0], totals[1]}) : 0;
  double unfilled[2] = {half, half};
  for (const double limit : limits) {
    const bool second = limit < 0;
    const double size = std::min(unfilled[second], std::abs(limit));
    unfilled[second] -= size;
    programme.variables.push_back({.row = std::ssize(programme.variables),
                                   .group = nu && second,
                                   .lower = std::min(limit, 0.),
                                   .upper = std::max(limit, 0.),
                                   .value = sign_of(limit) * size,
                                   .gradient = linear_term(limit, nu)});
  }
  return programme;
}

Machine fit_machine(const Pair& pair, const qp::Options& options) {
  qp::Outcome outcome = qp::solve(pair.matrix, programme_of(pair.limits, pair.nu), options);
  const double width = std::abs(outcome.levels[0] - outcome.levels[1]) / 2;
  // A margin that is not made out is as wide as the gap, for all that is known.
  const bool unclear = outcome.ending == qp::Ending::no_margin;
  const double margin = pair.nu ? std::max(width, unclear ? outcome.gap : 0) : 1;
  return {std::move(outcome), margin};
}

bool has_margin(const Machine& machine) { return machine.margin > kLeastMargin; }

// Calls fit(number, options) for each of some machines. They are fitted side by side if that is
// quicker and all their caches fit in memory. Otherwise they take turns, and each has all threads.
// The results are the same either way.
template <class Fit>
void each_machine(const KernelMatrix<double>& matrix, Index count, double largest_rows,
                  double entries, const qp::Options& options, const Fit& fit) {
  Team together(entries * (matrix.work() + kStepWork) + kProblemWork * count), alone(0);
  const Index threads = std::min<Index>(together.size(), count);
  const double all_caches = sizeof(double) * largest_rows * largest_rows * threads;
  const double threads_each =
      std::sqrt(largest_rows * (matrix.work() + kStepWork) / kRowWorkOfThread);
  const bool side_by_side = !matrix.is_serial() && is_quicker_side_by_side(count, threads_each) &&
                            (options.cache_bytes == 0 || all_caches <= options.cache_bytes);
  const Index at_once = side_by_side ? threads : 1;
  (side_by_side ? together : alone).run_long(count, [&](Index number, int thread) {
    qp::Options own = options;
    own.cache_bytes /= at_once;
    own.spare_bytes = [&] { return options.spare_bytes() / at_once; };
    if (thread != 0) own.report = nullptr;
    fit(number, own);
  });
}

// Writes the value of each row of a fold, under a machine that has not seen it. The rows are dealt
// into the folds in `order`, which has one class after the other, so every fold has its share of
// both.
void hold_out(const Pair& pair, std::span<const Index> order, Index fold,
              const qp::Options& options, std::span<double> values) {
  const Index n = order.size();
  Pair rest = pair;
  for (Index k = fold; k < n; k += kFolds) rest.limits[order[k]] = 0;
  const Machine machine = fit_machine(rest, options);
  if (!has_margin(machine)) return;
  for (Index k = fold; k < n; k += kFolds) values[order[k]] = machine.value(rest, order[k]);
}

// The machine's values at its own rows.
std::vector<double> own_values(const Pair& pair, const Machine& machine) {
  std::vector<double> values;
  for (Index i = 0; i < std::ssize(pair.limits); ++i) values.push_back(machine.value(pair, i));
  return values;
}

// If the machine separates the classes, a sigmoid through these values meets both of Platt's
// targets, and so favours each row's own class.
std::vector<double> cut_at_margins(std::vector<double> values) {
  for (double& value : values) value = std::clamp(value, -1., 1.);
  return values;
}

class PairFitter {
 public:
  PairFitter(const KernelMatrix<double>& matrix, const Classes& classes, Matrix<double> coef)
      : matrix_(matrix), classes_(classes), coef_(coef), members_(classes.count) {
    for (Index row = 0; row < matrix.rows; ++row) members_[classes.labels[row]].push_back(row);
  }

  Index size(Index label) const { return members_[label].size(); }

  PairFit fit(Index first, Index second, const qp::Options& options) const {
    std::vector<Index> rows(size(first) + size(second));
    std::ranges::merge(members_[first], members_[second], rows.begin());
    Pair pair{classes_.count == 2 ? matrix_ : matrix_.subset(rows), {}, classes_.nu};
    std::vector<bool> is_first;
    for (const Index row : rows) {
      is_first.push_back(classes_.labels[row] == first);
      pair.limits.push_back(is_first.back() ? classes_.limits[row] : -classes_.limits[row]);
    }

    const bool has_folds = !classes_.shuffle.empty() && !classes_.are_counts &&
                           std::min(size(first), size(second)) >= kLeastRowsForFolds;
    const std::vector<Index> order = has_folds ? dealing_order(rows) : std::vector<Index>();
    const Index machines = 1 + has_folds * kFolds;
    std::vector<double> values(order.size());
    Machine machine{};
    const double n = rows.size();
    each_machine(pair.matrix, machines, n, machines * n * n, options,
                 [&](Index number, const qp::Options& own) {
                   if (number > 0) return hold_out(pair, order, number - 1, own, values);
                   machine = fit_machine(pair, own);
                   if (has_margin(machine)) return;
                   throw std::range_error(
                       "The classes overlap too much to leave a margin at this nu. Raise it.");
                 });
    for (Index i = 0; i < std::ssize(rows); ++i) {
      coef_(rows[i], is_first[i] ? second - 1 : first) = machine.coef(i);
    }
    const qp::Outcome& outcome = machine.outcome;
    PairFit fit{
        outcome.ending, outcome.steps, outcome.gap, machine.intercept(pair.nu.has_value()), {}};
    if (classes_.shuffle.empty()) return fit;

    if (!has_folds) values = own_values(pair, machine);
    if (!has_folds && !classes_.are_counts) values = cut_at_margins(std::move(values));
    std::vector<Example> examples;
    for (Index i = 0; i < std::ssize(rows); ++i) {
      examples.push_back({values[i], classes_.weights[rows[i]], is_first[i]});
    }
    fit.sigmoid = fit_sigmoid(examples);
    return fit;
  }

 private:
  // The places of the rows, by class and at random within each.
  std::vector<Index> dealing_order(const std::vector<Index>& rows) const {
    std::vector<Index> order(rows.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](Index i) {
      return std::pair(classes_.labels[rows[i]], classes_.shuffle[rows[i]]);
    });
    return order;
  }

  const KernelMatrix<double>& matrix_;
  const Classes& classes_;
  const Matrix<double> coef_;
  std::vector<std::vector<Index>> members_;
};

}  // namespace

std::vector<PairFit> fit_pairs(const KernelMatrix<double>& matrix, const Classes& classes,
                               const qp::Options& options,
                               const std::function<void(Index, double)>& report,
                               Matrix<double> coef) {
  const PairFitter fitter(matrix, classes, coef);
  std::vector<std::pair<Index, Index>> pairs;
  double entries = 0, largest = 0;
  for (Index first = 0; first < classes.count; ++first) {
    for (Index second = first + 1; second < classes.count; ++second) {
      pairs.emplace_back(first, second);
      const double rows = fitter.size(first) + fitter.size(second);
      entries += rows * rows, largest = std::max(largest, rows);
    }
  }

  std::vector<PairFit> fits(pairs.size());
  std::atomic<Index> done = 0;
  qp::Options reporting = options;
  if (report) reporting.report = [&](double gap) { report(done, gap); };
  each_machine(matrix, pairs.size(), largest, entries, reporting,
               [&](Index number, const qp::Options& own) {
                 fits[number] = fitter.fit(pairs[number].first, pairs[number].second, own);
                 ++done;
               });
  return fits;
}

}  // namespace kernelcore::svm
