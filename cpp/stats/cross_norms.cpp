#include "stats/cross_norms.h"

#include <vector>

#include "tile/micro_kernel.h"
#include "tile/pack.h"
#include "tile/thin.h"

namespace kernelcore {
namespace {

using V = Vec<double>;

// The rows that are gathered at once. A register tile's columns of both sides stay in L1.
constexpr Index kGathered = 64;

// sums += a^T b, where the rows of b and of sums are whole vectors.
void add_cross_product(Matrix<const double> a, Matrix<const double> b, Matrix<double> sums) {
  in_groups<kPanelRows>(a.cols, [&](Index top, auto height) {
    in_groups<kPanelVectors>(b.cols / V::size, [&](Index vector, auto width) {
      const Index left = vector * V::size;
      const StoredColumns<double> columns{a.data + top, a.stride};
      micro_kernel<decltype(height)::value, width()>(MultiplyAdd{}, columns, b.data + left,
                                                     b.stride, 0, a.rows)
          .each([&](Index i, Index j, V sum) {
            double* to = &sums(top + i, left + j);
            (sum + V::load(to)).store(to);
          });
    });
  });
}

}  // namespace

void permuted_cross_norms(Matrix<const double> fixed, Matrix<const double> moving,
                          Matrix<const Index> orders, double* out) {
  const Index n = fixed.rows, width = round_up(moving.cols, V::size);
  Team team(double(orders.rows) * n * width * (fixed.cols + kCopyWork));
  team.run_long(orders.rows, [&](Index task, int thread) {
    const Index* order = orders.row(task);
    std::vector<double> gathered(kGathered * width), sums(fixed.cols * width);
    for (Index first = 0; first < n; first += kGathered) {
      const Matrix<const double> rows = fixed.block(first, 0, kGathered, fixed.cols);
      for (Index i = 0; i < rows.rows; ++i) {
        const double* next = moving.row(order[std::min(first + i + kGathered, n - 1)]);
        for (Index k = 0; k < moving.cols; k += kLine<double>) prefetch(next + k);
        copy_row(moving.row(order[first + i]), moving.cols, &gathered[i * width]);
      }
      add_cross_product(rows, {gathered.data(), rows.rows, width, width},
                        {sums.data(), fixed.cols, width, width});
      team.poll(thread);
    }
    out[task] = dot(sums.data(), sums.data(), std::ssize(sums));
  });
}

}  // namespace kernelcore
