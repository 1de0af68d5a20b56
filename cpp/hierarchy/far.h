// The far pairs of a plan: up the tree of the columns, across the couplings, and down that of the
// rows.
#pragma once

#include "hierarchy/expansions.h"
#include "runtime/spare.h"

namespace kernelcore::hierarchy {

class FarField {
 public:
  // It refers to the layout. `keeps_memory` is that of the Goal.
  FarField(const Layout& layout, std::span<const FarPair> pairs, bool keeps_memory);

  // Both are for one vector. The memory serves each vector in turn.
  double cost() const { return crossing_cost_ + sources_.cost() + targets_.cost(); }
  double bytes() const;

  // out += vectors K^T, with both in the order of their trees.
  void multiply(Matrix<const double> vectors, Matrix<double> out) const;
  // The same with a row of whole bundles for each point. The memory serves each bundle in turn.
  void multiply_bundled(Matrix<const double> vectors, Matrix<double> out) const;
  // As Hierarchy::differentiate, in the order of the trees.
  void differentiate(const double* vector, Matrix<double> out) const;

 private:
  // One direction of a pair, between two slots.
  struct Crossing {
    std::int32_t target, source, coupling;
    int reversed;
    double weight;
  };

  // For one vector, with a row for each slot.
  struct Coefficients {
    Table sources, targets;
  };

  std::unique_ptr<Coefficients> working_memory() const;
  void up_and_across(const double* vector, const Table& sources, const Table& targets) const;
  template <class Cross>
  void each_batch(Index most, Index width, const Cross& cross_batch) const;
  template <int Count>
  void cross_bundles(const Crossing* batch, Matrix<const double> sources, Matrix<double> targets,
                     double* space) const;
  void cross(std::span<const Crossing> batch, Matrix<const double> sources, Matrix<double> targets,
             double* space) const;
  void deliver(std::span<const Crossing> batch, Matrix<const double> terms,
               Matrix<double> targets) const;

  const Layout& layout_;
  const Index length_;  // Of the coefficients of a box.
  const Expansions sources_, targets_;
  // A task has the crossings into some consecutive slots, in order of their couplings.
  std::vector<Crossing> crossings_;
  std::vector<Index> task_starts_;
  double crossing_cost_ = 0;
  Index most_rank_ = 0;
  const bool keeps_memory_;
  Spare<Coefficients> spare_;
};

}  // namespace kernelcore::hierarchy
