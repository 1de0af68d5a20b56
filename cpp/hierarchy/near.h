// The near pairs of a plan, which the tile engine computes entry by entry.
//
// A task has some rows of one box, and gathers the columns of all its partners into whole tiles. In
// a symmetric matrix those serve the columns too. So each task writes its sums to a place of its
// own, and they are added up in the order of the tasks.
#pragma once

#include "hierarchy/plan.h"

namespace kernelcore::hierarchy {

class NearField {
 public:
  // It refers to the layout. A product is expected to have so many vectors.
  NearField(const Layout& layout, std::span<const Pair> pairs, Index vectors);

  double cost(double entry_cost, Index vectors) const;
  // The memory that a product takes for each vector.
  double bytes() const { return sizeof(double) * double(largest_wave_); }

  // out += vectors K^T, with both in the order of their trees. Each point takes `width` numbers of
  // a row: one, or whole bundles in a single row.
  void multiply(Matrix<const double> vectors, Matrix<double> out, Index width) const;
  // As Hierarchy::differentiate, in those orders.
  void differentiate(const double* vector, Matrix<double> out) const;

 private:
  struct Task {
    Range rows;
    Range runs;  // Its entries of `runs_`.
    Index cols = 0;
    Index first_sum = 0;  // Where its sums start in its wave: those of its rows, then its columns.
  };

  // The features of a task's rows and columns, and the vectors at its columns.
  struct Gathered {
    Table x, y, vectors;
  };

  void add_tasks(Range box, std::span<const Range> partners);
  void add_columns(Range rows, Range columns);
  void form_waves(Index enough_sums);
  std::span<const Range> runs_of(const Task& task) const;
  Gathered gather(const Task& task, Matrix<const double> vectors, Index width) const;
  void in_waves(Matrix<double> out, Index width,
                FunctionRef<const Task&, Matrix<double>> compute_task) const;
  void compute(const Task& task, Matrix<const double> vectors, Matrix<double> sums,
               Index width) const;
  void deliver(std::span<const Task> tasks, Matrix<const double> sums, Matrix<double> out,
               Index width) const;

  const Layout& layout_;
  std::vector<Range> runs_;  // Of consecutive columns.
  std::vector<Task> tasks_;
  std::vector<Range> waves_;  // Tasks whose sums are held together.
  Index largest_wave_ = 0;
  double entries_ = 0;
};

}  // namespace kernelcore::hierarchy
