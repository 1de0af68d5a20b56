// A metric between dense points, summed term by term in the micro-kernel.
#pragma once

#include <vector>

#include "kernels/metrics.h"
#include "kernels/node.h"
#include "tile/pack.h"

namespace kernelcore {

// Beyond this many features the panels that a strip meets no longer fit beside it in L1.
inline constexpr Index kShallow = 24;

// Folds `step` for the tile's rows of x against its columns of y. Before a register tile of
// totals is stored, finish(top, left, totals) may change it.
template <class T, class Step, class Finish>
void accumulate(const Step& step, Matrix<const T> x, Panels<T> y, const Tile& tile, T* out,
                const Finish& finish) {
  using V = Vec<T>;
  constexpr Index width = kPanelCols<T>;
  const Index height = round_up(tile.rows.count, kPanelRows), depth = y.depth;
  const T* rows[kBlock];
  for (Index i = 0; i < height; ++i) rows[i] = x.row(tile.rows[std::min(i, tile.rows.count - 1)]);
  const Index chunk = ceil_div(depth, ceil_div(depth, kChunk<T>));
  for (Index begin = 0; begin < depth; begin += chunk) {
    const Index end = std::min(begin + chunk, depth);
    for (Index left = 0; left < tile.cols; left += width) {
      const T* panel = y.from(tile.first_col + left).data;
      // Each step fetches a share of the next panel, and of the rows' next chunk.
      const bool last = left + width >= tile.cols;
      const Index next = end < depth ? end : 0;
      const T* ahead = last ? y.from(tile.first_col + (next ? 0 : kBlock)).data + next * width
                            : panel + (depth + begin) * width;
      for (Index top = 0; top < height; top += kPanelRows) {
        if (height == kBlock) {
          constexpr Index panels = kBlock / width;
          const Index share = chunk * width * kPanelRows / kBlock;
          for (Index k = 0; k < share; k += kLine<T>) prefetch(ahead + k);
          ahead += share;
          for (Index i = left / width; chunk < depth && i < kPanelRows; i += panels) {
            for (Index k = 0; k <= chunk; k += kLine<T>) prefetch(rows[top + i] + next + k);
          }
        }
        auto sums = micro_kernel(step, rows + top, panel, width, begin, end);
        T* to = out + top * kBlock + left;
        if (begin > 0)
          sums.change([&](Index i, Index j, V sum) { return sum + V::load(to + i * kBlock + j); });
        if (end == depth) finish(top, left, sums);
        sums.each([&](Index i, Index j, V sum) { sum.store(to + i * kBlock + j); });
      }
    }
  }
}

template <class Metric, class T>
class DenseMetric : public Node<T> {
 public:
  DenseMetric(Matrix<const T> x, Matrix<const T> y, std::vector<T> weights)
      : x_(x),
        y_(y),
        weights_(std::move(weights)),
        memory_(Panels<T>::size(y.rows, y.cols)),
        panels_(pack<T>({y}, memory_.data())) {
    // One weight for all features can wait until the sum is done, which saves a third of the work,
    // unless it is so extreme that the unweighted sum might leave the range of T.
    const T weight = weights_[0];
    if (std::is_same_v<Metric, SquaredDistance> && weight > 0x1p-24 && weight < 0x1p24 &&
        std::count(weights_.begin(), weights_.end(), weight) == x.cols) {
      common_scale_ = weight * weight;
    }
  }

  Needs needs() const override {
    return {.work = double(x_.cols), .tall = x_.cols > kShallow, .bound = Metric::bound};
  }

  void evaluate(const Tile& tile, T* out) const override {
    if constexpr (std::is_same_v<Metric, SquaredDistance>) {
      using V = Vec<T>;
      const auto unweighted = [](V sum, V x, V y, Index) { return fma(x - y, x - y, sum); };
      const auto scale = [factor = common_scale_](Index, Index, RegisterTile<T>& sums) {
        sums.change([=](Index, Index, V sum) { return sum * factor; });
      };
      if (common_scale_ > 0) return accumulate(unweighted, x_, panels_, tile, out, scale);
    }
    accumulate(metric(), x_, panels_, tile, out, [](Index, Index, RegisterTile<T>&) {});
  }

  void diagonal(const Tile& tile, T* out) const override {
    for (Index j = 0, i = tile.first_col; j < tile.cols; ++j, ++i) {
      out[j] = metric().between(x_.row(i), y_.row(i), x_.cols);
    }
  }

 private:
  Weighted<Metric, T> metric() const { return {weights_.data()}; }

  const Matrix<const T> x_, y_;
  const std::vector<T> weights_;
  const Buffer<T> memory_;
  const Panels<T> panels_;
  T common_scale_ = 0;
};

}  // namespace kernelcore
