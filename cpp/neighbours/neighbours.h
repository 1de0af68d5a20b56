// Orderings, nearest neighbours, and Vecchia's approximation on them.
//
// The approximation orders the points, and takes each to depend on its predecessors only through a
// few near ones. A Gaussian density is then a product of small conditionals, and the inverse of its
// covariance matrix has a sparse triangular factor.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kernels/matrix.h"
#include "points/tree.h"
#include "runtime/groups.h"

namespace kernelcore {

// Gives each point a priority. All differ, and the higher comes first. The order is near maximin:
// each point is about the farthest from those before it. `clearances` is empty, or has each point's
// squared distance to some other points, which count as coming before all of these.
void maximin(const Tree& tree, std::span<const double> clearances, double* priorities);

struct Queries {
  Matrix<const double> points;
  // Both are empty, or a query sees only the tree's points whose priority is above its own.
  std::span<const double> priorities, tree_priorities;
  // Empty, or a query sees only the points within its squared radius.
  std::span<const double> radii;
  // Whether a query reads all the leaves that it must, even in many dimensions.
  bool is_exhaustive = false;
};

// Fills each query's row of `found`, nearest first and then with kNoRow. Its row of `reach` gets
// the squared distances of the first entry and of the last, or infinity for kNoRow.
void nearest(const Tree& tree, const Queries& queries, Matrix<Row> found, Matrix<double> reach);

// Point rows[i] depends on the points in row i of `neighbours`, where any entry may be kNoRow. Work
// is quickest if consecutive rows lie near each other.
struct Pattern {
  std::span<const Row> rows;
  Matrix<const Row> neighbours;
};

// The kernel K of what follows: a matrix, less the products of the rows of a basis. That has a row
// for each point, or no columns.
struct Remainder {
  const KernelMatrix<double>& matrix;
  Matrix<const double> basis;
};

// For each row of `candidates`, the distinct neighbours that have the largest correlation with its
// point. Ties go to the earlier. `variances` is the diagonal of K.
void most_correlated(const Remainder& kernel, const double* variances, const Pattern& candidates,
                     Matrix<Row> chosen);

// Each point as a regression on its neighbours, under the covariance K + diag(noise): the
// coefficients, shaped like the neighbours, and the variance that is left. A neighbour that tells
// nothing beyond the others gets no weight. Returns whether every block was positive definite.
bool regress(const Remainder& kernel, const double* noise, const Pattern& pattern,
             Matrix<double> coefficients, double* variances);

// Derivatives in each of so many slots of the matrix, and then in the logarithm of a factor on the
// noise of each group of points.
struct Parameters {
  Index slots;
  Groups of_noise;

  Index count() const { return slots + of_noise.count; }
};

// For so many of the first columns of the values.
struct Slopes {
  Parameters parameters;
  Index columns;
};

struct Likelihood {
  bool definite = true;
  double log_determinant = 0;
  // The derivatives of the log likelihood, summed over the columns. There is a row of them for each
  // run of consecutive rows of the pattern.
  std::vector<double> slopes;
};

// `values` has a row for each point and a column for each independent draw. Row i of `whitened`
// gets the errors of the regression of row i of the pattern, over their standard deviation.
Likelihood likelihood(const Remainder& kernel, const double* noise, const Pattern& pattern,
                      Matrix<const double> values, Matrix<double> whitened,
                      std::optional<Slopes> wanted);

// Derivatives of some function in the coefficients and the variances that `regress` gives.
struct RegressionSlopes {
  Matrix<double> coefficients;
  const double* variances;
};

// The derivatives of that function in the parameters, by runs as in `Likelihood`. The basis is held
// still. The derivatives in each row's coefficients are multiplied by the inverse of its
// neighbours' covariance.
std::vector<double> differentiate_regressions(const Remainder& kernel, const double* noise,
                                              const Pattern& pattern, RegressionSlopes given,
                                              Parameters parameters);

// The rows in each run of a pattern that has so many. The last run may have fewer.
Index rows_of_run(Index rows);

// A table of neighbours and its weights are a sparse matrix T, with a column for each point.
// These add factor T of_points to of_rows, and factor T^T of_rows to of_points.
void gather_links(double factor, Matrix<const Row> table, Matrix<const double> weights,
                  Matrix<const double> of_points, Matrix<double> of_rows);
void scatter_links(double factor, Matrix<const Row> table, Matrix<const double> weights,
                   Matrix<const double> of_rows, Matrix<double> of_points);

// Each weight gains its entry of of_rows of_points^T.
void add_link_dots(Matrix<const Row> table, Matrix<const double> of_rows,
                   Matrix<const double> of_points, Matrix<double> weights);

// Regressions for the points from 0 to below some count, each once. A neighbour is either a lower
// one of them, or a known point, whose number is that count or more.
struct Regressions {
  Pattern pattern;
  Matrix<const double> coefficients;
};

// In rising order, adds to each point's row of `values` its regression on the rows of its
// neighbours. Known points that have no row there count as zero.
void substitute(const Regressions& regressions, Matrix<double> values);

// Each row of `out` gets that of `vectors` times (I - B)^T D^-1 (I - B), where B has the
// coefficients of all points and D their variances, which follow the rows of the pattern.
// `sums` is working memory, with a column for each point.
void multiply_by_precision(const Regressions& regressions, const double* variances,
                           Matrix<const double> vectors, Matrix<double> sums, Matrix<double> out);

// The rows of that memory, if each point has so many neighbours.
Index precision_pieces(Index width);

// The variance of each point after `substitute`, if it began with independent values that have
// these variances. Both arrays follow the rows of the pattern.
void accumulate_variances(const Regressions& regressions, const double* own, double* total);

}  // namespace kernelcore
