// Splines through the nearest points of each query, with one neighbourhood in each lane.
//
// Queries that are close together often have the same neighbours, and then share one system. What a
// query gets depends on its neighbours alone, and not on the other queries.
#pragma once

#include "kernels/formula.h"
#include "points/partition.h"
#include "splines/monomials.h"

namespace kernelcore::splines {

struct LocalSplines {
  const ProfileTerm& profile;  // Of the squared distance, with one scale.
  Matrix<const double> points;
  Matrix<const double> values;  // A row for each point, and a column for each output.
  const double* spreads;        // Of each output, as splines/spreads.h defines them.
  const double* shift;
  Powers powers;
  bool is_definite;  // Whether the polynomials are of the degree that the profile needs.
};

// The worst among the neighbourhoods.
struct LocalOutcome {
  double misfit = 0;       // As in splines/dense.h. It is infinite if some system is singular.
  double least_pivot = 1;  // Of a linear monomial, as in splines/anchors.h.
  // The fewest monomials that had anchors, and the first query at which there were so few.
  Index rank, query = 0;
};

enum class Wanted { values, gradients };

// Row i of `neighbours` has those of query i, and is sorted in place. Row i of `out` gets a value
// for each output, or for each output its derivatives along the axes.
LocalOutcome interpolate_locally(const LocalSplines& splines, Matrix<const double> queries,
                                 Matrix<Row> neighbours, Wanted wanted, Matrix<double> out);

}  // namespace kernelcore::splines
