#include "stats/variogram.h"

#include <limits>
#include <vector>

#include "points/tree_distances.h"

namespace kernelcore {
namespace {

// Adds up the pairs between one leaf and those before it.
class LeafPairs {
  using V = Vec<double>;
  static constexpr Index kLeaf = Tree::kLeaf, kEntries = kLeaf * kLeaf;
  static constexpr double kLeftOut = std::numeric_limits<double>::infinity();
  // With more bins in one tile, it is quicker to look up the bin of each pair.
  static constexpr Index kMostMaskedBins = 4 * V::size;

 public:
  // The values follow the tree's places, and fill its last leaf.
  LeafPairs(const Tree& tree, const double* values, const VariogramOptions& options, double* sums)
      : tree_(tree), values_(values), options_(options), sums_(sums), point_(tree.features()) {}

  // For the leaf that is node `own`, against the leaves under node `other`.
  void add(Index own, Index other) {
    const Index leaf = tree_.nodes()[own].first_leaf, first = tree_.nodes()[other].first_leaf;
    if (first > leaf || !is_within_reach(own, other)) return;
    if (!tree_.is_leaf(other)) return add(own, tree_.left(other)), add(own, tree_.right(other));
    fill_tile(leaf, first);
    add_tile(tree_.points_in(leaf) * kLeaf);
  }

 private:
  bool is_within_reach(Index a, Index b) const {
    double nearest = 0, farthest = 0;
    for (Index k = 0; k < tree_.features(); ++k) {
      const double up = tree_.low(b)[k] - tree_.high(a)[k];
      const double down = tree_.low(a)[k] - tree_.high(b)[k];
      const double gap = std::max({up, down, 0.}), span = std::min(up, down);
      nearest += gap * gap, farthest += span * span;
    }
    constexpr double kMargin = 1 + 1e-9;  // The tiles round their distances in another way.
    return nearest <= kMargin * options_.squared_edges.back() &&
           kMargin * farthest >= options_.squared_edges.front();
  }

  // Of `point_` with some points of a leaf: how far their squared cosines exceed the least, up to a
  // factor that is not negative.
  V alignment(const double* others, V squared_distance) const {
    const auto other = [&](Index k) { return V::load(others + k * kLeaf); };
    const double* direction = options_.direction.data();
    V along = 0, squared_length = squared_distance;
    if (options_.on_sphere) {
      const V east = 2 * (other(1) * point_[0] - other(0) * point_[1]);
      const V north = (other(2) - point_[2]) * sqrt(max(4 - squared_distance, 0));
      along = east * direction[0] + north * direction[1];
      squared_length = east * east + north * north;
    } else {
      for (Index k = 0; k < tree_.features(); ++k) {
        along = fma(other(k) - point_[k], direction[k], along);
      }
    }
    return along * along - squared_length * options_.least_squared_cosine;
  }

  // Only the last leaf is padded, and a leaf meets itself or earlier ones.
  void fill_tile(Index leaf, Index other) {
    V least = kLeftOut, most = 0;
    for (Index i = 0; i < tree_.points_in(leaf); ++i) {
      tree_.read_point(leaf * kLeaf + i, point_.data());
      const LeafDistances found = to_leaf(tree_, point_.data(), other);
      for (Index j = 0; j < kLeaf; j += V::size) {
        V squared = found[j / V::size];
        least = min(least, squared), most = max(most, squared);
        sqrt(squared).store(&distances_[i * kLeaf + j]);
        const V change = V::load(values_ + other * kLeaf + j) - values_[leaf * kLeaf + i];
        const V difference = options_.takes_roots ? sqrt(abs(change)) : change * change;
        difference.store(&differences_[i * kLeaf + j]);
        if (!options_.direction.empty()) {
          squared = if_less(alignment(tree_.leaf_values(other) + j, squared), 0, kLeftOut, squared);
        }
        squared.store(&squares_[i * kLeaf + j]);
      }
      if (other == leaf) std::fill_n(&squares_[i * kLeaf + i], kLeaf - i, kLeftOut);
    }
    first_bin_ = std::max<Index>(bin_of(smallest(least)), 0);
    last_bin_ = std::min(bin_of(largest(most)), bins() - 1);
  }

  Index bins() const { return std::ssize(options_.squared_edges) - 1; }

  // It is -1 below the first bin, and bins() beyond the last.
  Index bin_of(double squared_distance) const {
    const double* edges = options_.squared_edges.data();
    Index bin = -1;  // No branch depends on the distance, so several searches overlap.
    for (Index count = bins() + 2; count > 1; count -= count / 2) {
      bin += (edges[bin + count / 2] <= squared_distance) * (count / 2);
    }
    return bin;
  }

  void add_to(Index bin, double pairs, double distances, double differences) {
    double* own = sums_ + bin * kVariogramSums;
    own[kPairs] += pairs, own[kDistances] += distances, own[kDifferences] += differences;
  }

  void add_tile(Index entries) {
    if (last_bin_ - first_bin_ >= kMostMaskedBins) {
      for (Index i = 0; i < entries; ++i) {
        const Index bin = bin_of(squares_[i]);
        if (bin >= 0 && bin < bins()) add_to(bin, 1, distances_[i], differences_[i]);
      }
      return;
    }
    for (Index bin = first_bin_; bin <= last_bin_; ++bin) {
      const V low = options_.squared_edges[bin], high = options_.squared_edges[bin + 1];
      V pairs = 0, distances = 0, differences = 0;
      for (Index i = 0; i < entries; i += V::size) {
        const V squared = V::load(&squares_[i]);
        const V counts = unless_less(squared, low, if_less(squared, high, 1, 0));
        pairs = pairs + counts;
        distances = fma(counts, V::load(&distances_[i]), distances);
        differences = fma(counts, V::load(&differences_[i]), differences);
      }
      add_to(bin, sum(pairs), sum(distances), sum(differences));
    }
  }

  const Tree& tree_;
  const double* const values_;
  const VariogramOptions& options_;
  double* const sums_;
  std::vector<double> point_;
  alignas(64) double squares_[kEntries], distances_[kEntries], differences_[kEntries];
  Index first_bin_ = 0, last_bin_ = 0;
};

}  // namespace

void add_variogram_sums(Matrix<const double> points, const double* values,
                        const VariogramOptions& options, Matrix<double> sums) {
  constexpr Index kMostTasks = 512, kWorkOfPair = 20;
  const Tree tree(points);
  std::vector<double> by_place(tree.leaves() * Tree::kLeaf);
  for (Index place = 0; place < tree.size(); ++place) by_place[place] = values[tree.rows()[place]];
  std::vector<Index> leaves;
  for (Index id = 0; id < std::ssize(tree.nodes()); ++id) {
    if (tree.is_leaf(id)) leaves.push_back(id);
  }

  const Index step = ceil_div(tree.leaves(), kMostTasks), tasks = ceil_div(tree.leaves(), step);
  std::vector<std::vector<double>> of_tasks(tasks);
  Team team(double(tree.size()) * tree.size() / 2 * (kWorkOfPair + points.cols));
  team.run(tasks, [&](Index task, int) {
    of_tasks[task].resize(sums.rows * kVariogramSums);
    LeafPairs pairs(tree, by_place.data(), options, of_tasks[task].data());
    const Index first = (tasks - 1 - task) * step;  // Later leaves have more pairs.
    for (Index leaf = first; leaf < std::min(first + step, tree.leaves()); ++leaf) {
      pairs.add(leaves[leaf], 0);
      team.poll();
    }
  });
  for (const std::vector<double>& own : of_tasks) {
    for (Index i = 0; i < std::ssize(own); ++i) {
      sums(i / kVariogramSums, i % kVariogramSums) += own[i];
    }
  }
}

}  // namespace kernelcore
