// A process under Vecchia's approximation, after observations of any precisions W.
//
// In the prior, each point is a regression on earlier ones, with coefficients b and a variance d.
// In the posterior it is nearly one on the same points, with the coefficients b - d g and the
// variance s d. That is an incomplete Cholesky factor of the prior's precision plus W (Schafer,
// Katzfuss and Owhadi, 2021). It is written here in the pulls g and the shrinkages s, so that
// nothing is ever divided by d, which is next to zero under a smooth kernel.
#pragma once

#include <span>
#include <vector>

#include "points/partition.h"

namespace kernelcore {

// Which earlier points each point depends on, and which points can be worked on side by side.
//
// An array of links has a number for each entry of `neighbours`.
class Graph {
 public:
  // Point i depends on the entries of `neighbours` from starts[i] on, up to starts[i + 1] or the
  // first kNoRow. The points from one of `cell_starts` to the next are one task, and should lie
  // together. It refers to `starts` and `neighbours`, which must outlive it.
  Graph(std::span<const Index> starts, std::span<const Row> neighbours,
        std::span<const Index> cell_starts);

  Index size() const { return std::ssize(counts_); }
  Index links() const { return std::ssize(neighbours_); }
  Index widest() const { return widest_; }
  Index first_link(Index point) const { return starts_[point]; }
  std::span<const Row> neighbours(Index point) const {
    return neighbours_.subspan(starts_[point], counts_[point]);
  }

  enum class Direction { rising, falling };

  // Calls visit(first point, end, thread) for each cell. Cells that share a point or a neighbour
  // follow each other in the given direction, so the results are those of one thread.
  void sweep(Team& team, Direction direction, FunctionRef<Index, Index, int> visit) const;

  // Marks all that the marked points depend on, however remotely.
  void mark_ancestors(bool* is_marked) const;

 private:
  const std::span<const Index> starts_;
  const std::span<const Row> neighbours_;
  const std::vector<Index> cell_starts_;
  std::vector<Row> counts_;
  std::vector<std::vector<Index>> waves_;  // The cells of one wave have no point in common.
  Index widest_ = 0;
};

// The prior's regressions. The coefficients are links.
struct Prior {
  const Graph& graph;
  const double *coefficients, *variances;
};

// Finds the pulls g, which are links, and each point's information m, for which s = 1 / (1 + d m).
// The log determinant of I + K W is then the sum of log(1 + d m).
//
// No information is less than the point's own precision, unless dropped entries have made it so.
// It is then raised to that. Returns the most that this has raised the logarithm of any 1 + d m.
double absorb(const Prior& prior, const double* precisions, double* pulls, double* informations);

// Rising, adds to each row of `values` its posterior regression on the rows of its neighbours.
// If `pulled` has data, it gets the product of the pulls with those rows. Given `is_wanted`, only
// such points are visited, and they must include their ancestors.
void spread(const Prior& prior, const double* pulls, Matrix<double> values, Matrix<double> pulled,
            const bool* is_wanted);

// The transpose of `spread`. If `pushed` has data, each of its rows, times the point's pulls, is
// also taken from the rows of the neighbours.
void collect(const Prior& prior, const double* pulls, Matrix<double> values,
             Matrix<const double> pushed, const bool* is_wanted);

// What `absorb` was given, and what it found.
struct Absorbed {
  const double *precisions, *pulls, *informations;
};

// For each column of observations, the posterior means and their standardised errors under the
// prior's regressions. The incomplete factor only preconditions, so their misfit is the least to
// within a share of `tolerance`. Returns false if that takes far more steps than it should.
bool posterior_mean(const Prior& prior, const Absorbed& absorbed, Matrix<const double> observed,
                    double tolerance, Matrix<double> means, Matrix<double> errors);

// About (K^-1 + W)^-1 (forces - K^-1 u), where u has these standardised errors under the prior.
// That is a Newton step from u. It replaces the forces in `values`, and `errors` gets its own
// errors.
void posterior_step(const Prior& prior, const double* pulls, const double* informations,
                    const double* start_errors, double* values, double* errors);

// Runs `absorb` backwards, for the derivatives of its log determinant. Those in the coefficients
// replace the pulls. Those in the precisions are the posterior variances.
void differentiate_absorption(const Prior& prior, const double* informations, double* pulls,
                              double* of_variances, double* of_precisions);

// Weighted sums, one in each row. Any of the points may be kNoRow. A point whose number is the
// graph's size or more stands for an earlier sum, counted from there.
struct Sums {
  Matrix<const Row> points;
  Matrix<const double> weights;
};

// The posterior variances of the wanted sums. `own_variances` are s d. A result does not depend on
// which others are wanted, but the work is quickest if consecutive ones lie near each other.
void variances_of_sums(const Prior& prior, const double* pulls, const double* own_variances,
                       const Sums& sums, std::span<const Index> wanted, double* out);

}  // namespace kernelcore
