#include "stats/cross_norms.h"

#include <algorithm>
#include <utility>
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

// The sum of fixed[i]^T moving[p(i)] for two bands, while it is added up in the order of i. Only
// the strips that a row of the fixed band spans are held at one time, in a ring.
class BandProduct {
 public:
  static constexpr Index kChunk = 256;  // The most rows that `add` takes.

  BandProduct(Band fixed, Band moving)
      : fixed_(fixed),
        moving_(moving),
        ring_(fixed.values.cols / kBandStrip),
        width_(std::ranges::max(moving.starts) * kBandStrip + moving.values.cols),
        sums_(fixed.values.cols * width_),
        is_used_(ring_ * width_ / kBandStrip),
        used_(ring_),
        fixed_rows_(kChunk * fixed.values.cols),
        moving_rows_(kChunk * moving.values.cols) {}

  // Adds the rows from `first` to `last`, which share their start in the fixed band.
  void add(Index first, Index last, const Index* order) {
    close_before(fixed_.starts[first]);
    std::pair<Index, Index> members[kChunk];  // The start in the moving band, and the row.
    const Index count = last - first;
    for (Index i = first; i < last; ++i) members[i - first] = {moving_.starts[order[i]], i};
    std::ranges::sort(members, members + count, {}, &std::pair<Index, Index>::first);
    const Index height = fixed_.values.cols, width = moving_.values.cols;
    for (Index k = 0; k < count; ++k) {
      const Index row = members[k].second;
      copy_row(fixed_.values.row(row), height, &fixed_rows_[k * height]);
      copy_row(moving_.values.row(order[row]), width, &moving_rows_[k * width]);
    }
    for (Index begin = 0, end = 0; begin < count; begin = end) {
      while (end < count && members[end].first == members[begin].first) ++end;
      add_gathered(begin, end - begin, members[begin].first);
    }
  }

  // Once all rows have been added.
  double squared_norm() {
    close_before(lowest_ + ring_);
    return squares_;
  }

 private:
  double* block(Index slot, Index strip) { return &sums_[(slot * width_ + strip) * kBandStrip]; }

  // Of some gathered rows, which share their start in the moving band too.
  void add_gathered(Index first, Index count, Index start) {
    const Index height = fixed_.values.cols, width = moving_.values.cols;
    for (Index k = 0; k < ring_; ++k) {
      const Index slot = (lowest_ + k) % ring_;
      add_cross_product({&fixed_rows_[first * height + k * kBandStrip], count, kBandStrip, height},
                        {&moving_rows_[first * width], count, width, width},
                        {block(slot, start), kBandStrip, width, width_});
      for (Index strip = start; strip < start + width / kBandStrip; ++strip) {
        if (!std::exchange(is_used_[strip * ring_ + slot], true)) used_[slot].push_back(strip);
      }
    }
  }

  // No later row reaches the strips before this one, so their squares are final.
  void close_before(Index start) {
    for (Index closed = lowest_; closed < std::min(start, lowest_ + ring_); ++closed) {
      const Index slot = closed % ring_;
      V squares = 0;
      for (const Index strip : used_[slot]) {
        for (Index i = 0; i < kBandStrip; ++i) {
          double* row = block(slot, strip) + i * width_;
          for (Index j = 0; j < kBandStrip; j += V::size) {
            squares = fma(V::load(row + j), V::load(row + j), squares);
            V(0).store(row + j);
          }
        }
        is_used_[strip * ring_ + slot] = false;
      }
      used_[slot].clear();
      squares_ += sum(squares);
    }
    lowest_ = start;
  }

  const Band fixed_, moving_;
  const Index ring_, width_;
  std::vector<double> sums_;
  std::vector<char> is_used_;
  std::vector<std::vector<Index>>
      used_;  // For each slot of the ring, its strips that are not zero.
  std::vector<double> fixed_rows_, moving_rows_;
  Index lowest_ = 0;  // The first strip in the ring.
  double squares_ = 0;
};

}  // namespace

void permuted_cross_norms(Matrix<const double> fixed, Matrix<const double> moving,
                          Matrix<const Index> orders, double* out) {
  const Index n = fixed.rows, width = round_up(moving.cols, V::size);
  Team team(double(orders.rows) * n * width * (fixed.cols + kCopyWork));
  team.run_long(orders.rows, [&](Index task, int) {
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
      team.poll();
    }
    out[task] = dot(sums.data(), sums.data(), std::ssize(sums));
  });
}

void permuted_cross_norms(Band fixed, Band moving, Matrix<const Index> orders, double* out) {
  const Index n = fixed.values.rows;
  Team team(double(orders.rows) * n * moving.values.cols * (fixed.values.cols + kCopyWork));
  team.run_long(orders.rows, [&](Index task, int) {
    BandProduct product(fixed, moving);
    for (Index first = 0, last = 0; first < n; first = last) {
      const Index limit = std::min(first + BandProduct::kChunk, n);
      while (last < limit && fixed.starts[last] == fixed.starts[first]) ++last;
      product.add(first, last, orders.row(task));
      team.poll();
    }
    out[task] = product.squared_norm();
  });
}

}  // namespace kernelcore
