// Nearest neighbours, and the ordering, which is found by the same search.
//
// Exact maximin is serial: each choice depends on all before it. Here each cell of a few hundred
// points orders itself exactly, and the cells are merged by distance. Points of different cells may
// then lie close together and both come early. So each point's priority is lowered to its true
// distance from its predecessors, after which no point is nearer to a predecessor than that.
// A search only compares priorities, so the points are never sorted by them.
#include "neighbours/search.h"

#include <utility>

#include "neighbours/neighbours.h"

namespace kernelcore {
namespace {

using V = Vec<double>;

// A cell, whose points are ordered exactly, has at most this many leaves of the tree.
constexpr Index kCellLeaves = 16;
constexpr Index kQueriesOfTask = 128;
// The leaves that a search for neighbours may read, and one for the ordering.
constexpr Index kSpareLeaves = 512, kOrderingLeaves = 32;
// Two stand-ins for a squared distance: one that exceeds every real one, and one that marks a point
// as already chosen.
constexpr double kBeyondAll = 1e305, kTaken = -1;

// Equal distances, as on a grid, come in a scrambled order.
double priority_of(double distance, Index place) {
  constexpr std::uint64_t kOddMultiplier = 0x4F1BBCDD;  // 2^31 over the golden ratio.
  return Tagged::make(std::clamp(distance, Tagged::kFloor, kBeyondAll), place * kOddMultiplier);
}

std::vector<Index> cells_of(const Tree& tree) {
  std::vector<Index> cells;
  for (Index id = 0; id < std::ssize(tree.nodes());) {
    const Index leaves = tree.nodes()[id].leaves;
    if (leaves <= kCellLeaves) cells.push_back(id);
    id += leaves <= kCellLeaves ? 2 * leaves - 1 : 1;
  }
  return cells;
}

// Gives each place of a cell its distance to the points of the cell that are chosen before it.
void order_cell(const Tree& tree, Index id, std::span<const double> clearances, double* chosen_at) {
  const auto [first_leaf, leaves] = tree.nodes()[id];
  const Index first = first_leaf * Tree::kLeaf;
  const Index count = std::min(leaves * Tree::kLeaf, tree.size() - first);
  std::vector<double> gaps(leaves * Tree::kLeaf, kTaken), widest(leaves), point(tree.features());
  const auto narrow_gaps = [&] {
    for (Index leaf = 0; leaf < leaves; ++leaf) {
      double* gap = &gaps[leaf * Tree::kLeaf];
      V most = kTaken;
      for (const V distance : to_leaf(tree, point.data(), first_leaf + leaf)) {
        const V narrowed = min(V::load(gap), distance);
        narrowed.store(std::exchange(gap, gap + V::size));
        most = max(most, narrowed);
      }
      widest[leaf] = -smallest(-most);
    }
  };

  Index next = 0;
  if (clearances.empty()) {  // Begin at the centre.
    std::fill_n(gaps.begin(), count, kBeyondAll);
    tree.read_centre(id, point.data());
    narrow_gaps();
    next = std::min_element(gaps.begin(), gaps.begin() + count) - gaps.begin();
    std::fill_n(gaps.begin(), count, kBeyondAll);
  } else {
    for (Index j = 0; j < count; ++j) gaps[j] = clearances[tree.rows()[first + j]];
    next = std::ranges::max_element(gaps) - gaps.begin();
  }
  for (Index step = 0; step < count; ++step) {
    chosen_at[first + next] = std::exchange(gaps[next], kTaken);
    tree.read_point(first + next, point.data());
    narrow_gaps();
    const auto leaf = std::ranges::max_element(widest);
    const auto from = gaps.begin() + (leaf - widest.begin()) * Tree::kLeaf;
    next = std::find(from, from + Tree::kLeaf - 1, *leaf) - gaps.begin();
  }
}

double search_work(const Tree& tree, Index queries) {
  return double(queries) * (kQueryWork + kCellLeaves * Tree::kLeaf * tree.features());
}

}  // namespace

void maximin(const Tree& tree, std::span<const double> clearances, double* priorities) {
  const std::vector<Index> cells = cells_of(tree);
  const double work = search_work(tree, tree.size());
  std::vector<double> within_cells(tree.size());
  Team(work).run(std::ssize(cells), [&](Index cell, int) {
    order_cell(tree, cells[cell], clearances, within_cells.data());
  });
  for (Index place = 0; place < tree.size(); ++place) {
    within_cells[place] = priority_of(within_cells[place], place);
  }
  const Precedence merged(tree, std::move(within_cells));
  for_ranges(tree.size(), kQueriesOfTask, work, [&](Index first, Index count) {
    Search search(tree, &merged, 1, kOrderingLeaves);
    std::vector<double> point(tree.features());
    for (Index place = first; place < first + count; ++place) {
      const double priority = merged.of_places[place], radius = Tagged::distance(priority);
      tree.read_point(place, point.data());
      search.find(point.data(), priority, radius);
      priorities[tree.rows()[place]] = priority_of(std::min(radius, search.distance(0)), place);
    }
  });
}

void nearest(const Tree& tree, const Queries& queries, Matrix<Row> found, Matrix<double> reach) {
  std::optional<Precedence> precedence;
  if (!queries.priorities.empty()) {
    std::vector<double> by_place(tree.size());
    std::ranges::transform(tree.rows(), by_place.begin(),
                           [&](Row row) { return queries.tree_priorities[row]; });
    precedence.emplace(tree, std::move(by_place));
  }
  const Index most_leaves = queries.is_exhaustive ? tree.leaves() : kSpareLeaves;
  const auto task = [&](Index first, Index count) {
    std::vector<Search> searches(
        count, {tree, precedence ? &*precedence : nullptr, found.cols, most_leaves});
    std::vector<Visit> own;
    std::vector<std::pair<Visit, Index>> postponed;
    for (Index i = 0; i < count; ++i) {
      searches[i].find(queries.points.row(first + i),
                       precedence ? queries.priorities[first + i] : 0,
                       queries.radii.empty() ? kInfinity : queries.radii[first + i], &own);
      for (const Visit visit : own) postponed.emplace_back(visit, i);
      own.clear();
    }
    std::ranges::stable_sort(postponed, {}, [](const auto& pair) { return pair.first.node; });
    for (const auto& [visit, i] : postponed) searches[i].read(visit);
    for (Index i = 0; i < count; ++i) {
      for (Index k = 0; k < found.cols; ++k) found(first + i, k) = searches[i].row(k);
      reach(first + i, 0) = searches[i].distance(0);
      reach(first + i, 1) = searches[i].distance(found.cols - 1);
    }
  };
  for_ranges(found.rows, kQueriesOfTask, search_work(tree, found.rows), task);
}

}  // namespace kernelcore
