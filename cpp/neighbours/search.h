// The search of a tree for a query's nearest points.
//
// It visits leaves nearest first, and stops after a fixed number. In a few dimensions it has found
// the exact answer long before. In many, where an exact search would read most of the points, that
// keeps the cost of a query from growing with their number.
#pragma once

#include <bit>
#include <limits>
#include <optional>

#include "points/tree_distances.h"
#include "tile/micro_kernel.h"

namespace kernelcore {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A squared distance with a tag in its lowest bits, so that one comparison of numbers sorts both.
// The distance keeps six digits.
struct Tagged {
  static constexpr std::uint64_t kMask = std::numeric_limits<Row>::max();
  // Added to every distance, so that a tagged zero is not subnormal.
  static constexpr double kFloor = 0x1p-1000;

  static double make(double distance, std::uint64_t tag) {
    return std::bit_cast<double>((std::bit_cast<std::uint64_t>(distance) & ~kMask) | (tag & kMask));
  }
  static double distance(double tagged) { return make(tagged, 0); }
  static Index tag(double tagged) { return std::bit_cast<std::uint64_t>(tagged) & kMask; }
};

// The priority at each place of a tree, and the highest under each node.
struct Precedence {
  std::vector<double> of_places, of_nodes;

  // `priorities` is by place, and all are positive.
  Precedence(const Tree& tree, std::vector<double> priorities)
      : of_places(std::move(priorities)), of_nodes(tree.nodes().size()) {
    of_places.resize(tree.leaves() * Tree::kLeaf);
    for (Index id = std::ssize(of_nodes) - 1; id >= 0; --id) {
      const Tree::Node node = tree.nodes()[id];
      of_nodes[id] =
          node.leaves > 1
              ? std::max(of_nodes[tree.left(id)], of_nodes[tree.right(id)])
              : std::ranges::max(std::span(&of_places[node.first_leaf * Tree::kLeaf], Tree::kLeaf));
    }
  }
};

// A node whose leaves a query has still to read, and the squared distance to its box.
struct Visit {
  Index node;
  double distance;
};

// The state of one query.
class Search {
  using V = Vec<double>;
  // A node of up to kMostScannedWhole leaves may be read without measuring the boxes within it. A
  // query reads kPromptLeaves leaves before it postpones any.
  static constexpr Index kMostScannedWhole = 8, kPromptLeaves = 24;
  static constexpr int kInsertedAtOnce = 4;

 public:
  // Without a precedence, every query sees every point. It may read `most_leaves` beyond those
  // that it could take to find `count` points at all.
  Search(const Tree& tree, const Precedence* precedence, Index count, Index most_leaves)
      : tree_(tree),
        precedence_(precedence),
        count_(count),
        most_leaves_(most_leaves),
        scanned_whole_(std::clamp<Index>(tree.features() / 2, 1, kMostScannedWhole)),
        best_(round_up(count, V::size)) {}

  // Among the points above this priority and within this squared radius.
  //
  // In many dimensions, reading leaves is bound by memory. So given `postponed`, it reads only the
  // first few and lists the others there. Queries can then take turns at a leaf while it is in
  // cache.
  void find(const double* point, double priority, double radius,
            std::vector<Visit>* postponed = nullptr) {
    point_ = point, priority_ = priority;
    std::ranges::fill(best_, kInfinity);
    filled_ = 0;
    bound_ = radius;
    waiting_.assign(1, Tagged::make(Tagged::kFloor, 0));
    for (Index visited = 0;
         !waiting_.empty() && visited < most_leaves_ + count_ * scanned_whole_;) {
      std::ranges::pop_heap(waiting_, std::greater{});
      const double next = waiting_.back();
      waiting_.pop_back();
      if (Tagged::distance(next) >= bound_) break;
      const std::optional<Visit> found = descend(next);
      if (!found) continue;
      const bool waits =
          postponed && scanned_whole_ > 1 && visited >= kPromptLeaves && bound_ < kInfinity;
      waits ? postponed->push_back(*found) : read(*found);
      visited += tree_.nodes()[found->node].leaves;
    }
  }

  void read(Visit visit) {
    if (visit.distance >= bound_) return;
    const auto [first_leaf, leaves] = tree_.nodes()[visit.node];
    for (Index leaf = first_leaf; leaf < first_leaf + leaves; ++leaf) scan(leaf);
  }

  // Of the k-th nearest, counted from 0.
  double distance(Index k) const { return Tagged::distance(best_[k]); }
  Row row(Index k) const {
    return distance(k) < kInfinity ? tree_.rows()[Tagged::tag(best_[k])] : kNoRow;
  }

 private:
  // Follows the nearer child, and leaves the other waiting.
  std::optional<Visit> descend(double node) {
    const auto tagged = [&](Index child) {
      const bool hidden = precedence_ && precedence_->of_nodes[child] <= priority_;
      return hidden ? kInfinity
                    : Tagged::make(to_box(tree_, point_, child) + Tagged::kFloor, child);
    };
    for (Index id; tree_.nodes()[id = Tagged::tag(node)].leaves > scanned_whole_;) {
      const double left = tagged(tree_.left(id)), right = tagged(tree_.right(id));
      const double nearer = std::min(left, right), farther = std::max(left, right);
      if (nearer >= bound_) return std::nullopt;
      if (farther < bound_) {
        waiting_.push_back(farther);
        std::ranges::push_heap(waiting_, std::greater{});
      }
      node = nearer;
    }
    return Visit{Tagged::tag(node), Tagged::distance(node)};
  }

  void scan(Index leaf) {
    const Index first = leaf * Tree::kLeaf;
    const LeafDistances sums = to_leaf(tree_, point_, leaf);
    double distances[Tree::kLeaf], near[Tree::kLeaf];
    V least = kInfinity;
    for (Index j = 0; j < Tree::kLeaf; j += V::size) {
      V seen = sums[j / V::size] + Tagged::kFloor;
      if (precedence_) {
        seen = if_less(priority_, V::load(&precedence_->of_places[first + j]), seen, kInfinity);
      }
      seen.store(distances + j);
      least = min(least, seen);
    }
    if (smallest(least) >= bound_) return;
    Index count = 0;
    for (Index j = 0, end = tree_.points_in(leaf); j < end; ++j) {
      near[count] = Tagged::make(distances[j], first + j);
      count += distances[j] < bound_;
    }
    in_groups<kInsertedAtOnce>(count, [&]<int Count>(Index j, std::integral_constant<int, Count>) {
      insert<Count>(near + j);
    });
    bound_ = std::min(bound_, distance(count_ - 1));
  }

  // Into the sorted list, without a branch: each entry becomes the median of itself, the one before
  // it and the newcomer. Several newcomers pass through each vector while it is in a register.
  template <int Count>
  void insert(const double* newcomers) {
    filled_ = std::min<Index>(filled_ + Count, std::ssize(best_));
    V own[Count], before[Count];
    for (int k = 0; k < Count; ++k) own[k] = newcomers[k], before[k] = 0;
    for (double *place = best_.data(), *end = place + filled_; place < end; place += V::size) {
      V entries = V::load(place);
      KERNELCORE_UNROLL
      for (int k = 0; k < Count; ++k) {
        const V shifted = shift_in(before[k], entries);
        before[k] = entries;
        entries = max(shifted, min(entries, own[k]));
      }
      entries.store(place);
    }
  }

  const Tree& tree_;
  const Precedence* const precedence_;
  const Index count_, most_leaves_;
  // In many dimensions a small box rules out too little to be worth measuring.
  const Index scanned_whole_;
  std::vector<double> best_;     // Distances tagged with places.
  std::vector<double> waiting_;  // A heap of distances tagged with nodes.
  Index filled_ = 0;             // The entries of `best_` beyond these are infinite.
  const double* point_ = nullptr;
  double priority_ = 0, bound_ = 0;
};

}  // namespace kernelcore
