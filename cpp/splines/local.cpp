#include "splines/local.h"

#include <deque>
#include <numeric>

#include "splines/lane_solvers.h"

namespace kernelcore::splines {
namespace {

// Only the queries of one task can share a system.
constexpr Index kMostQueriesOfTask = 1024;
// A solution is refined, at most so many times, while its misfit is above this.
constexpr int kMostRefinements = 2;
constexpr double kRefinedMisfit = 1e-12;

// The queries that have one neighbourhood.
using Sharers = std::span<const Index>;

void join(LocalOutcome& all, const LocalOutcome& part) {
  all.misfit = std::isnan(part.misfit) ? kUnbounded : std::max(all.misfit, part.misfit);
  all.least_pivot = std::min(all.least_pivot, part.least_pivot);
  if (std::pair(part.rank, part.query) < std::pair(all.rank, all.query)) {
    all.rank = part.rank, all.query = part.query;
  }
}

// Each of some distinct numbers goes to the place that counts the smaller ones. That takes vector
// comparisons and no branch, and is little beside the factorisation that follows.
void sort_by_counting(std::span<Row> members, std::vector<Row>& padded) {
  constexpr Index kRun = 16;
  padded.assign(round_up(std::ssize(members), kRun), std::numeric_limits<Row>::max());
  std::ranges::copy(members, padded.begin());
  const Row* given = padded.data();
  const Index count = std::ssize(members);
  for (Index first = 0; first < count; first += kRun) {
    Row places[kRun] = {};
    for (Index j = 0; j < count; ++j) {
      for (Index i = 0; i < kRun; ++i) places[i] += given[j] < given[first + i];
    }
    for (Index i = 0; i < std::min(kRun, count - first); ++i) members[places[i]] = given[first + i];
  }
}

// Puts equal rows side by side in `order`, and returns their runs.
std::vector<Sharers> group_by_neighbours(Matrix<Row> neighbours, Index points,
                                         std::span<Index> order) {
  const auto members = [&](Index query) {
    return std::span(neighbours.row(query), neighbours.cols);
  };
  std::vector<Row> space;
  for (const Index query : order) {
    const Row least = std::ranges::min(members(query)), greatest = std::ranges::max(members(query));
    if (least < 0 || greatest >= points) throw std::logic_error("A neighbour is out of range.");
    sort_by_counting(members(query), space);
  }
  std::ranges::stable_sort(order, [&](Index a, Index b) {
    return std::ranges::lexicographical_compare(members(a), members(b));
  });
  std::vector<Sharers> groups;
  for (Index first = 0, end = 0; first < std::ssize(order); first = end) {
    while (end < std::ssize(order) &&
           std::ranges::equal(members(order[end]), members(order[first])))
      ++end;
    groups.push_back(order.subspan(first, end - first));
  }
  return groups;
}

// One thread's working space.
class LocalWorker {
 public:
  LocalWorker(const LocalSplines& splines, const AnyProfileLoops<double>& profile, Index size)
      : splines_(splines),
        system_(splines, profile, size),
        anchors_(system_),
        targets_(size, 1),
        rest_(size, 1),
        trial_(size, system_.term_count()) {
    if (splines.is_definite) {
      solver_ = std::make_unique<AnchoredSolver>(system_, anchors_);
    } else {
      solver_ = std::make_unique<PivotingSolver>(system_);
    }
    for (Index k = 0; k < splines.values.cols; ++k) fits_.emplace_back(size, system_.term_count());
  }

  // There is a group for some first lanes. The others repeat the last.
  void fit(std::span<const Sharers> groups, Matrix<const Row> neighbours, const Team& team,
           LocalOutcome& outcome) {
    std::array<const Row*, kLanes> members;
    for (Index lane = 0; lane < kLanes; ++lane) {
      groups_[lane] = groups[std::min(lane, std::ssize(groups) - 1)];
      members[lane] = neighbours.row(groups_[lane][0]);
    }
    system_.load(members);
    anchors_.choose();
    solver_->factor(team);

    Lanes least_pivot = 1;
    for (Index t = 1; t < std::min(system_.term_count(), 1 + splines_.points.cols); ++t) {
      least_pivot = min(least_pivot, anchors_.pivot(t));
    }
    const auto pivots = numbers_of(least_pivot), ranks = numbers_of(anchors_.rank());
    for (Index output = 0; output < std::ssize(fits_); ++output) {
      const auto misfits = numbers_of(fit_output(output));
      for (Index lane = 0; lane < kLanes; ++lane) {
        join(outcome, {misfits[lane], pivots[lane], Index(ranks[lane]), groups_[lane][0]});
      }
      if (output % kBlock == kBlock - 1) team.poll();
    }
  }

  // At all queries of those groups.
  void evaluate(Matrix<const double> queries, Wanted wanted, Matrix<double> out) {
    const Index rounds = std::ssize(std::ranges::max(groups_, {}, &Sharers::size));
    for (Index round = 0; round < rounds; ++round) {
      RowOfLane rows;
      std::array<const double*, kLanes> places;
      for (Index lane = 0; lane < kLanes; ++lane) {
        rows[lane] = groups_[lane][std::min(round, std::ssize(groups_[lane]) - 1)];
        places[lane] = queries.row(rows[lane]);
      }
      system_.move_to(places, wanted);
      const Index each = wanted == Wanted::values ? 1 : queries.cols;
      for (Index column = 0; column < out.cols; ++column) {
        const LaneSpline& fit = fits_[column / each];
        const Lanes found =
            wanted == Wanted::values ? system_.value(fit) : system_.slope(fit, column % each);
        const auto numbers = numbers_of(found * splines_.spreads[column / each]);
        for (Index lane = 0; lane < kLanes; ++lane) out(rows[lane], column) = numbers[lane];
      }
    }
  }

 private:
  // Returns the misfit.
  Lanes fit_output(Index output) {
    const LaneSpline& fit = fits_[output];
    const Index size = system_.size(), terms = system_.term_count();
    system_.read_values(output, targets_);
    solver_->solve(targets_, fit);
    Lanes misfit = system_.misfit(targets_, fit, rest_);
    // A lane that has stopped has a bar of zero, which no later trial gets below.
    Lanes bar = if_less(kRefinedMisfit, misfit, misfit, 0);
    for (int round = 0; round < kMostRefinements && largest(bar) > 0; ++round) {
      solver_->solve(rest_, trial_);
      for (Index i = 0; i < size; ++i)
        trial_.weights.set(i, 0, trial_.weights(i, 0) + fit.weights(i, 0));
      for (Index t = 0; t < terms; ++t)
        trial_.trend.set(t, 0, trial_.trend(t, 0) + fit.trend(t, 0));
      const Lanes reached = system_.misfit(targets_, trial_, rest_);
      const auto take_if_better = [&](const LaneTable& from, const LaneTable& to, Index count) {
        for (Index i = 0; i < count; ++i) to.set(i, 0, if_less(reached, bar, from(i, 0), to(i, 0)));
      };
      take_if_better(trial_.weights, fit.weights, size);
      take_if_better(trial_.trend, fit.trend, terms);
      misfit = if_less(reached, bar, reached, misfit);
      bar = if_less(reached, bar, if_less(kRefinedMisfit, reached, reached, 0), 0);
    }
    return misfit;
  }

  const LocalSplines& splines_;
  Neighbourhoods system_;
  LaneAnchors anchors_;
  std::unique_ptr<LaneSolver> solver_;
  const LaneTable targets_, rest_;
  const LaneSpline trial_;
  std::deque<LaneSpline> fits_;  // For each output.
  std::array<Sharers, kLanes> groups_;
};

}  // namespace

LocalOutcome interpolate_locally(const LocalSplines& splines, Matrix<const double> queries,
                                 Matrix<Row> neighbours, Wanted wanted, Matrix<double> out) {
  const auto profile = loops_of(splines.profile);
  const double size = double(neighbours.cols);
  Team team(queries.rows * size * size * (kProfileWork + size / 3 + 2 * splines.values.cols));
  const Index step = even_step(queries.rows, kLanes, kMostQueriesOfTask);
  const LocalOutcome flawless{.rank = splines.powers.rows};
  std::vector<LocalOutcome> outcomes(team.size(), flawless);
  std::vector<std::unique_ptr<LocalWorker>> workers(team.size());
  team.run(ceil_div(queries.rows, step), [&](Index task, int thread) {
    std::unique_ptr<LocalWorker>& worker = workers[thread];
    if (!worker) worker = std::make_unique<LocalWorker>(splines, *profile, neighbours.cols);
    std::vector<Index> order(std::min(step, queries.rows - task * step));
    std::iota(order.begin(), order.end(), task * step);
    const std::vector<Sharers> groups = group_by_neighbours(neighbours, splines.points.rows, order);
    LocalOutcome outcome = flawless;
    for (Index first = 0; first < std::ssize(groups); first += kLanes) {
      const Index count = std::min(kLanes, std::ssize(groups) - first);
      worker->fit(std::span(groups).subspan(first, count), neighbours.view(), team, outcome);
      worker->evaluate(queries, wanted, out);
      team.poll();
    }
    join(outcomes[thread], outcome);
  });
  LocalOutcome all = flawless;
  for (const LocalOutcome& part : outcomes) join(all, part);
  return all;
}

}  // namespace kernelcore::splines
