// Divides a matrix into pairs of boxes, and decides how each pair is multiplied.
//
// It starts from the pair of the roots and goes down level by level. A pair is dropped if its
// entries are all within the tolerance of zero. It is far if they are that close to a constant, or
// if it has a coupling that is cheaper than its entries. It is near, and computed entry by entry,
// if it is small. Any other pair gives way to the pairs of its halves. So the trees adapt to the
// kernel as well as to the points, and the two boxes of a pair always have one shape.
//
// Under a term that grows, no pair is dropped or taken for a constant.
#pragma once

#include "hierarchy/coupling.h"
#include "hierarchy/hierarchy.h"

namespace kernelcore::hierarchy {

// In a symmetric matrix a pair stands for its mirror image too.
struct Pair {
  BoxId row, col;
};

struct FarPair {
  Pair boxes;
  std::int32_t coupling;
  int reversed;  // A bit for each axis along which the row's box is the lower one.
  double weight;
};

// The first coupling of a plan. It is 1 throughout.
inline constexpr std::int32_t kConstant = 0;

// What products keep of the planning. The trees are one object if the matrix is symmetric.
struct Layout {
  Term term;
  std::shared_ptr<const BoxTree> rows, columns;
  std::vector<Level> levels;  // Their widths are zero if there is no grid.
  Basis basis;
  std::vector<Coupling> couplings;

  bool is_symmetric() const { return rows == columns; }
};

struct Plan {
  Layout layout;
  std::vector<Pair> near;
  std::vector<FarPair> far;
};

// Between two sets of coordinates, or within one.
Plan make_plan(const Term& term, Matrix<const double> x, std::optional<Matrix<const double>> y,
               const Goal& goal);

// The cost of computing every entry between so many rows and columns, in a product with so many
// vectors.
inline double near_cost(double rows, double cols, double entry_cost, double vectors) {
  return rows * cols * (entry_cost + kVectorEntryWork * vectors) + kGatherWork * (rows + cols);
}

// Sorts items by a group below `groups`, keeping their order within each, and returns where each
// group starts. each_item(take) calls take(group, item) for all of them, and is called twice.
template <class Item, class EachItem>
std::vector<Index> sort_into_groups(Index groups, const EachItem& each_item,
                                    std::vector<Item>& sorted) {
  std::vector<Index> starts(groups + 2);
  each_item([&](Index group, const Item&) { ++starts[group + 2]; });
  for (Index group = 0; group < groups; ++group) starts[group + 2] += starts[group + 1];
  sorted.resize(starts.back());
  each_item([&](Index group, const Item& item) { sorted[starts[group + 1]++] = item; });
  starts.pop_back();
  return starts;
}

}  // namespace kernelcore::hierarchy
