#include "hierarchy/plan.h"

#include <map>
#include <utility>

namespace kernelcore::hierarchy {
namespace {

// The most nodes along an axis, for one, two and three axes: a start, and more for each digit of
// the tolerance. Higher orders couple closer cells, and make every box's coefficients dearer.
constexpr double kFirstOrders[kMostAxes] = {12, 7, 4}, kOrdersPerDigit[kMostAxes] = {2, 1.4, 1.2};
constexpr double kMostDigits = 14;

// A pair is not halved if its boxes hold fewer points than this, by their geometric mean: with a
// grid, and without one. Nor is it with fewer than a point for every few polynomials of the basis.
constexpr double kLeastSide = 64, kLeastSideWithoutGrid = 96, kPolynomialsOfPoint = 20;
// Halving a pair pays only if its entries cost as much as this many couplings.
constexpr double kCouplingsOfSplit = 4;
// There are at most this many pairs for each point, which bounds the memory where halving finds
// little.
constexpr double kPairsOfPoint = 8;
// Making a coupling may cost this share of the entries that it would replace, and this share of
// the planner's funds.
constexpr double kMakingShare = 0.5, kShareOfFunds = 0.3;
// This share of what the plan saves in one product goes to those funds.
constexpr double kReinvestedShare = 0.35;

constexpr Index kPairsOfTask = 1024;
constexpr double kNarrowestCell = 0x1p-1000;
// A pair in a plan, and then in a product, where it is kept for both directions.
constexpr double kBytesOfPair = 3 * sizeof(FarPair);

// Of all entries between two trees.
double largest_entry(const Term& term, const BoxTree& rows, const BoxTree& columns) {
  if (!term.grows) return 1;
  const Table greatest(1, term.axes());
  for (Index axis = 0; axis < term.axes(); ++axis) {
    greatest.row(0)[axis] = std::max(rows.highs(0)[axis] - columns.lows(0)[axis],
                                     columns.highs(0)[axis] - rows.lows(0)[axis]);
  }
  return term.size_within(greatest.view())[0];
}

Basis basis_for(const Term& term, double tolerance, double peak) {
  if (term.axes() > kMostAxes) return Basis(1, 1);
  const double digits = peak > tolerance ? std::min(-std::log10(tolerance / peak), kMostDigits) : 0;
  const Index last = term.axes() - 1;
  return Basis(term.axes(), Index(kFirstOrders[last] + kOrdersPerDigit[last] * digits));
}

template <class Item>
void append(std::vector<Item>& all, const std::vector<Item>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

// The pairs of one level whose cells are apart by the same sizes.
struct Offset {
  double pairs = 0, near_cost = 0, dearest_pair = 0, largest_entry = 0;
  std::optional<std::int32_t> coupling = {};

  void add(const Offset& more) {
    pairs += more.pairs, near_cost += more.near_cost;
    dearest_pair = std::max(dearest_pair, more.dearest_pair);
    largest_entry = std::max(largest_entry, more.largest_entry);
  }
};
using Offsets = std::map<Place, Offset>;

// A pair that has neither been dropped nor found constant.
struct OpenPair {
  Pair boxes;
  bool may_drop_part;
};

// What one task has decided for its share of a level's pairs.
struct Decisions {
  std::vector<OpenPair> open;
  Offsets offsets;
  std::vector<FarPair> far;
  std::vector<Pair> near, halved;
  double saved = 0;
};

class Planner {
 public:
  Planner(const Term& term, Matrix<const double> x, std::optional<Matrix<const double>> y,
          const Goal& goal)
      : term_(term),
        goal_(goal),
        has_grid_(term.axes() <= kMostAxes),
        rows_(std::make_shared<BoxTree>(x)),
        columns_(y ? std::make_shared<BoxTree>(*y) : rows_),
        plan_{{term,
               rows_,
               columns_,
               {},
               basis_for(term, goal.tolerance, largest_entry(term, *rows_, *columns_)),
               {{1, {1}, {1}}}},
              {},
              {}},
        directions_(y ? 1 : 2),
        funds_(goal.patience) {
    const Basis& basis = plan_.layout.basis;
    if (has_grid_) coupler_.emplace(term, basis, goal.tolerance, goal.entry_cost);
    least_side_ = has_grid_ ? std::max(kLeastSide, basis.degrees().size() / kPolynomialsOfPoint)
                            : kLeastSideWithoutGrid;
  }

  Plan plan() && {
    std::vector<Level>& levels = plan_.layout.levels;
    levels.push_back(has_grid_ ? root_level(term_, *rows_, *columns_) : Level{});
    for (std::vector<Pair> pairs{{0, 0}}; !pairs.empty();) {
      pairs = halves_of(decide(pairs));
      levels.push_back(has_grid_ ? next_level(term_, levels.back()) : Level{});
    }
    return std::move(plan_);
  }

 private:
  const Level& level() const { return plan_.layout.levels.back(); }
  const Box& row_box(Pair pair) const { return rows_->boxes()[pair.row]; }
  const Box& col_box(Pair pair) const { return columns_->boxes()[pair.col]; }
  bool is_diagonal(Pair pair) const { return rows_ == columns_ && pair.row == pair.col; }

  double entries(Pair pair) const {
    return double(row_box(pair).points.count) * col_box(pair).points.count;
  }
  double cost_if_near(Pair pair) const {
    const double whole = near_cost(row_box(pair).points.count, col_box(pair).points.count,
                                   goal_.entry_cost, directions_ * goal_.vectors);
    return is_diagonal(pair) ? whole / 2 : whole;
  }
  double cost_if_far(std::int32_t index) const {
    const Coupling& coupling = plan_.layout.couplings[index];
    return directions_ * goal_.vectors * coupling_cost(coupling.rank(), coupling.length);
  }

  // The sizes of the offset between the cells, and the bits of the axes along which it is negative.
  std::pair<Place, int> offset_of(Pair pair) const {
    Place sizes = {};
    int reversed = 0;
    for (Index axis = 0; axis < term_.axes(); ++axis) {
      double offset = row_box(pair).corner[axis] - col_box(pair).corner[axis];
      if (axis < term_.cyclic) offset -= std::rint(offset);
      sizes[axis] = std::abs(offset);
      reversed |= int(offset < 0) << axis;
    }
    return {sizes, reversed};
  }

  // Whether the cells touch, and their next halves will not divide either box. On the way down from
  // an outlier that holds for many levels, at which no coupling need be tried.
  bool is_lost_in_its_cells(Pair pair) const {
    const Place offset = offset_of(pair).first;
    return std::ranges::equal(offset, level().widths, std::less_equal{}) &&
           !rows_->is_divided(pair.row, level()) && !columns_->is_divided(pair.col, level()) &&
           entries(pair) > least_side_ * least_side_;
  }

  // Settles what it can of one level's pairs, and returns those that are to be halved.
  std::vector<Pair> decide(std::span<const Pair> pairs) {
    const Index count = std::ssize(pairs);
    const double work = count * (kPairWork + kCopyWork * term_.axes());
    std::vector<Decisions> tasks(ceil_div(count, kPairsOfTask));
    for_ranges(count, kPairsOfTask, work, [&](Index first, Index size) {
      bound(pairs.subspan(first, size), tasks[first / kPairsOfTask]);
    });

    Offsets offsets;
    for (Decisions& task : tasks) {
      funds_ += kReinvestedShare * task.saved;
      for (const auto& [place, part] : task.offsets) offsets[place].add(part);
    }
    make_couplings(offsets);

    Team(work).run(std::ssize(tasks), [&](Index task, int) { choose(offsets, tasks[task]); });
    std::vector<Pair> halved;
    for (const Decisions& task : tasks) {
      append(plan_.far, task.far), append(plan_.near, task.near), append(halved, task.halved);
    }
    const double settled = double(plan_.near.size() + plan_.far.size());
    const double expected = settled + 4. * halved.size();
    if (expected > kPairsOfPoint * (rows_->size() + columns_->size()) ||
        (has_grid_ && level().widths[level().axis] < kNarrowestCell)) {
      append(plan_.near, std::exchange(halved, {}));
    }
    if (kBytesOfPair * expected + coupling_bytes_ > goal_.room) throw std::bad_alloc();
    return halved;
  }

  // The largest and the smallest entry of a pair are bounded by the term at the least and the
  // greatest differences between its points. A term that grows has only a size at the greatest.
  void bound(std::span<const Pair> pairs, Decisions& task) const {
    Table differences(2 * std::ssize(pairs), term_.axes());
    for (Index i = 0; i < std::ssize(pairs); ++i) {
      const auto [row, col] = pairs[i];
      for (Index axis = 0; axis < term_.axes(); ++axis) {
        const double lowest = rows_->lows(row)[axis] - columns_->highs(col)[axis];
        const double highest = rows_->highs(row)[axis] - columns_->lows(col)[axis];
        double least = std::max({lowest, -highest, 0.}), greatest = std::max(highest, -lowest);
        if (axis < term_.cyclic) {
          const double way_round = 1 - greatest;
          greatest = std::min({greatest, 1 - least, 0.5}), least = std::min(least, way_round);
        }
        differences.row(2 * i)[axis] = least, differences.row(2 * i + 1)[axis] = greatest;
      }
    }
    const std::vector<double> values =
        term_.grows ? term_.size_within(differences.view()) : term_.at(std::move(differences));

    for (Index i = 0; i < std::ssize(pairs); ++i) {
      const bool falls = !term_.grows;
      const double largest = values[falls ? 2 * i : 2 * i + 1], smallest = values[2 * i + 1];
      const double cost = cost_if_near(pairs[i]);
      const bool is_constant = falls && largest - smallest <= 2 * goal_.tolerance;
      if (falls && largest <= goal_.tolerance) {
        task.saved += cost;
      } else if (is_constant && 4 * entries(pairs[i]) > least_side_ * least_side_) {
        task.far.push_back({pairs[i], kConstant, 0, (largest + smallest) / 2});
        task.saved += cost;
      } else if (has_grid_ && is_lost_in_its_cells(pairs[i])) {
        task.halved.push_back(pairs[i]);
      } else {
        task.open.push_back({pairs[i], falls && smallest <= goal_.tolerance});
        if (has_grid_) task.offsets[offset_of(pairs[i]).first].add({1, cost, cost, largest});
      }
    }
  }

  // The farthest offsets come first, since they are the cheapest. What they save pays for the next.
  void make_couplings(Offsets& offsets) {
    std::vector<Offsets::value_type*> wanted;
    for (auto& item : offsets) {
      if (kMakingShare * item.second.near_cost > 2 * coupler_->least_cost())
        wanted.push_back(&item);
    }
    std::ranges::stable_sort(wanted, std::greater{}, [&](const Offsets::value_type* item) {
      double widths_apart = 0;
      for (Index axis = 0; axis < term_.axes(); ++axis) {
        widths_apart += item->first[axis] / level().widths[axis];
      }
      return widths_apart;
    });
    for (std::span rest(wanted); !rest.empty() && funds_ > 0;) {
      const double before = funds_;
      rest = rest.subspan(try_couplings(rest));
      if (funds_ < (1 - kShareOfFunds / 2) * before) break;
    }

    double coupled = 0, weighted_costs = 0;
    for (const auto& [place, offset] : offsets) {
      if (!offset.coupling) continue;
      coupled += offset.near_cost;
      weighted_costs += offset.near_cost * cost_if_far(*offset.coupling);
    }
    if (coupled > 0) typical_far_cost_ = weighted_costs / coupled;
  }

  // Tries as many of the first offsets as the funds cover, and returns their number.
  Index try_couplings(std::span<Offsets::value_type*> wanted) {
    const auto limit = [&](const Offset& offset) {
      return std::min(kMakingShare * offset.near_cost, kShareOfFunds * funds_);
    };
    Index count = 0;
    double work = 0;
    do {
      work += limit(wanted[count++]->second);
    } while (count < std::ssize(wanted) && work + limit(wanted[count]->second) <= funds_);

    std::vector<Coupler::Attempt> attempts(count);
    Team(work).run_long(count, [&](Index i, int) {
      const auto& [place, offset] = *wanted[i];
      const double dearest_use = offset.dearest_pair / (directions_ * goal_.vectors);
      const Coupler::Limits limits{limit(offset), dearest_use, offset.largest_entry};
      attempts[i] = coupler_->couple(level().widths, place, limits);
    });

    std::vector<Coupling>& couplings = plan_.layout.couplings;
    for (Index i = 0; i < count; ++i) {
      funds_ -= attempts[i].cost;
      if (!attempts[i].coupling) continue;
      Offset& offset = wanted[i]->second;
      offset.coupling = std::int32_t(couplings.size());
      couplings.push_back(std::move(*attempts[i].coupling));
      coupling_bytes_ += sizeof(double) * couplings.back().vectors.size();
      const double saved = offset.near_cost - offset.pairs * cost_if_far(*offset.coupling);
      funds_ += kReinvestedShare * std::max(0., saved);
    }
    return count;
  }

  void choose(const Offsets& offsets, Decisions& task) const {
    for (const auto& [pair, may_drop_part] : task.open) {
      const double cost = cost_if_near(pair);
      if (has_grid_) {
        const auto [place, reversed] = offset_of(pair);
        const auto coupling = offsets.at(place).coupling;
        if (coupling && cost_if_far(*coupling) < cost) {
          task.far.push_back({pair, *coupling, reversed, 1});
          continue;
        }
      }
      const bool may_couple_part = has_grid_ && cost > kCouplingsOfSplit * typical_far_cost_;
      const bool is_large = entries(pair) > least_side_ * least_side_;
      (is_large && (may_drop_part || may_couple_part) ? task.halved : task.near).push_back(pair);
    }
  }

  void split_boxes(BoxTree& tree, std::span<const Pair> pairs) const {
    std::vector<bool> is_wanted(tree.boxes().size());
    for (const Pair pair : pairs) {
      if (&tree == rows_.get()) is_wanted[pair.row] = true;
      if (&tree == columns_.get()) is_wanted[pair.col] = true;
    }
    std::vector<BoxId> leaves;
    for (BoxId box = 0; box < std::ssize(is_wanted); ++box) {
      if (is_wanted[box]) leaves.push_back(box);
    }
    has_grid_ ? tree.split_on_grid(leaves, level()) : tree.split_where_widest(leaves, term_.scales);
  }

  std::vector<Pair> halves_of(const std::vector<Pair>& pairs) {
    split_boxes(*rows_, pairs);
    if (columns_ != rows_) split_boxes(*columns_, pairs);
    std::vector<Pair> halves;
    for (const Pair pair : pairs) {
      for (const BoxId row : row_box(pair).children) {
        for (const BoxId col : col_box(pair).children) {
          if (row == kNoBox || col == kNoBox || (is_diagonal(pair) && col > row)) continue;
          halves.push_back({row, col});
        }
      }
    }
    return halves;
  }

  const Term& term_;
  const Goal goal_;
  const bool has_grid_;
  const std::shared_ptr<BoxTree> rows_, columns_;
  Plan plan_;
  const double directions_;  // That a pair serves.
  std::optional<Coupler> coupler_;
  double least_side_;
  double funds_;                 // What further couplings may cost to make.
  double typical_far_cost_ = 0;  // At the last level that had couplings.
  double coupling_bytes_ = 0;
};

}  // namespace

Plan make_plan(const Term& term, Matrix<const double> x, std::optional<Matrix<const double>> y,
               const Goal& goal) {
  return Planner(term, x, y, goal).plan();
}

}  // namespace kernelcore::hierarchy
