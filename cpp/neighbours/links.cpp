// Products between a table of neighbours, with a weight for each, and the rows of its points.
#include "neighbours/neighbours.h"
#include "runtime/team.h"
#include "tile/thin.h"

namespace kernelcore {
namespace {

constexpr Index kTableRowsOfTask = 256, kScatteredColumns = 32;

double work_of_links(Matrix<const Row> table, Index columns) {
  return table.rows * table.cols * (kCopyWork + 4. * columns);
}

// Calls visit(column of the table, point) for each neighbour in one of its rows.
template <class Visit>
void each_link(Matrix<const Row> table, Index i, Index points, const Visit& visit) {
  for (Index j = 0; j < table.cols; ++j) {
    const Row point = table(i, j);
    if (point == kNoRow) continue;
    if (point < 0 || point >= points) throw std::logic_error("A neighbour is out of range.");
    visit(j, point);
  }
}

}  // namespace

void gather_links(double factor, Matrix<const Row> table, Matrix<const double> weights,
                  Matrix<const double> of_points, Matrix<double> of_rows) {
  for_ranges(table.rows, kTableRowsOfTask, work_of_links(table, of_rows.cols),
             [&](Index first, Index count) {
               for (Index i = first; i < first + count; ++i) {
                 each_link(table, i, of_points.rows, [&](Index j, Row point) {
                   add_multiple(factor * weights(i, j), of_points.row(point), of_rows.cols,
                                of_rows.row(i));
                 });
               }
             });
}

void scatter_links(double factor, Matrix<const Row> table, Matrix<const double> weights,
                   Matrix<const double> of_rows, Matrix<double> of_points) {
  Team team(work_of_links(table, of_rows.cols));
  const Index step =
      even_step(of_rows.cols, kScatteredColumns, round_up(of_rows.cols, kScatteredColumns));
  team.run_long(ceil_div(of_rows.cols, step), [&](Index task, int) {
    const Index first = task * step, count = std::min(step, of_rows.cols - first);
    for (Index i = 0; i < table.rows; ++i) {
      each_link(table, i, of_points.rows, [&](Index j, Row point) {
        add_multiple(factor * weights(i, j), &of_rows(i, first), count, &of_points(point, first));
      });
      if (i % kTableRowsOfTask == 0) team.poll();
    }
  });
}

void add_link_dots(Matrix<const Row> table, Matrix<const double> of_rows,
                   Matrix<const double> of_points, Matrix<double> weights) {
  for_ranges(table.rows, kTableRowsOfTask, work_of_links(table, of_rows.cols),
             [&](Index first, Index count) {
               for (Index i = first; i < first + count; ++i) {
                 each_link(table, i, of_points.rows, [&](Index j, Row point) {
                   weights(i, j) += dot(of_rows.row(i), of_points.row(point), of_rows.cols);
                 });
               }
             });
}

}  // namespace kernelcore
