// A metric between dense points, summed term by term in the micro-kernel.
#pragma once

#include "kernels/metrics.h"

namespace kernelcore {

// Beyond this many features the panels that a strip meets no longer fit beside it in L1.
inline constexpr Index kShallow = 24;

// The features are summed in chunks of equal length, at most kChunk.
template <class T>
Index chunk_length(Index features) {
  return ceil_div(features, ceil_div(features, kChunk<T>));
}

template <class T>
KERNELCORE_INLINE void prefetch_run(const T* from, Index count) {
  for (Index k = 0; k < count; k += kLine<T>) prefetch(from + k);
}

// Adds the sums of one chunk to those of the earlier ones, which lie at `to`.
template <class T, int Rows, class Finish>
KERNELCORE_INLINE void add_chunk(RegisterTile<T, Rows> sums, bool first, bool last, T* to,
                                 const Finish& finish) {
  using V = Vec<T>;
  if (!first) {
    sums.change([&](Index i, Index j, V sum) { return sum + V::load(to + i * kBlock + j); });
  }
  if (last) finish(sums);
  sums.each([&](Index i, Index j, V sum) { sum.store(to + i * kBlock + j); });
}

// Whether the tile is symmetric, with features enough that copying half beats computing it.
template <class T>
bool has_mirror_half(const Tile& tile, Matrix<const T> x, Matrix<const T> y) {
  return x.data == y.data && x.cols >= kChunk<double> && !tile.rows.picked &&
         tile.rows.first == tile.first_col && tile.rows.count == tile.cols;
}

// Gives the padding of each row its last entry, as a value that the profile can take.
template <class T>
void mirror_lower_half(const Tile& tile, T* out) {
  const Index padded = round_up(tile.cols, kPanelCols<T>);
  for (Index i = 0; i < tile.cols; ++i) {
    T* row = out + i * kBlock;
    for (Index j = i + 1; j < tile.cols; ++j) row[j] = out[j * kBlock + i];
    std::fill(row + tile.cols, row + padded, row[tile.cols - 1]);
  }
}

// Does the work of `accumulate`, below, for the tile's rows from `first` up to `last`. The features
// of row i start at rows[i].
template <class T, class Step, class Finish>
void accumulate_band(const Step& step, const T* const* rows, Index first, Index last, Panels<T> y,
                     const Tile& tile, T* out, bool lower_half, const Finish& finish) {
  constexpr Index width = kPanelCols<T>;
  const Index depth = y.depth, chunk = chunk_length<T>(depth);
  const bool whole = tile.rows.count > kBlock - kPanelRows;
  const Index share = whole ? chunk * width * kPanelRows / (last - first) : 0;
  const Index cols = lower_half ? std::min(tile.cols, last) : tile.cols;
  for (Index begin = 0; begin < depth; begin += chunk) {
    const Index end = std::min(begin + chunk, depth), next_begin = end < depth ? end : 0;
    for (Index left = 0; left < cols; left += width) {
      const T* panel = y.from(tile.first_col + left).data;
      const T* next_panel =
          left + width < cols
              ? panel + (depth + begin) * width
              : y.from(tile.first_col + (next_begin ? 0 : kBlock)).data + next_begin * width;
      // Each step of a whole tile fetches its share of the next panel, and of the rows' next chunk.
      const auto fetch_ahead = [&](Index top) {
        prefetch_run(next_panel + (top - first) / kPanelRows * share, share);
        for (Index i = left / width; chunk < depth && i < kPanelRows; i += kBlock / width) {
          prefetch_run(rows[top + i] + next_begin, chunk + 1);
        }
      };
      for (Index top = first; top < last; top += kPanelRows) {
        if (whole) fetch_ahead(top);
        if (whole && end == depth) tile.fetch_destination<T>(top, left, width);
        if (lower_half && top + kPanelRows <= left) continue;
        add_chunk(micro_kernel(step, rows + top, panel, width, begin, end), begin == 0,
                  end == depth, out + top * kBlock + left,
                  [&](auto& totals) { finish(top, left, totals); });
      }
    }
  }
}

// Folds `step` for the tile's rows of x against its columns of y. Before a register tile of
// totals is stored, finish(top, left, totals) may change it. With `lower_half`, the register tiles
// above the diagonal are left out.
template <class T, class Step, class Finish>
void accumulate(const Step& step, Matrix<const T> x, Panels<T> y, const Tile& tile, T* out,
                bool lower_half, const Finish& finish) {
  const Index height = round_up(tile.rows.count, kPanelRows);
  const T* rows[kBlock];
  for (Index i = 0; i < height; ++i) rows[i] = x.row(tile.rows[std::min(i, tile.rows.count - 1)]);
  const Index band = y.depth > kChunk<T> ? kBand : kBlock;
  for (Index first = 0; first < height; first += band) {
    accumulate_band(step, rows, first, std::min(first + band, height), y, tile, out, lower_half,
                    finish);
  }
}

// Packs a panel, as pack_panel does. With each square that it transposes, it prefetches the same
// square of the points at `next`, since the hardware does not foresee short runs in this many rows.
template <class T>
void pack_panel_and_fetch(Matrix<const T> points, const T* next, T* panel) {
  constexpr Index width = kPanelCols<T>, side = Vec<T>::size;
  if (points.rows < width) return pack_panel<T>({points}, panel);
  const Index squared = points.cols / side * side;
  for (Index i = 0; i < width; i += side) {
    for (Index k = 0; k < squared; k += side) {
      if (k % kLine<T> == 0) {
        for (Index row = i; row < i + side; ++row) prefetch(next + row * points.stride + k);
      }
      transpose_square(&points(i, k), points.stride, panel + k * width + i, width);
    }
  }
  for (Index k = squared; k < points.cols; ++k) {
    for (Index i = 0; i < width; ++i) panel[k * width + i] = points(i, k);
  }
}

// Gives the same sums as `accumulate`, to the last bit, without packed panels. The points of y are
// read where they lie, and transposed a chunk at a time in L1. That is the quicker way if no other
// tile will need them.
template <class T, class Step, class Finish>
void accumulate_in_place(const Step& step, Matrix<const T> x, Matrix<const T> y, const Tile& tile,
                         T* out, bool lower_half, const Finish& finish) {
  constexpr Index width = kPanelCols<T>;
  const Index depth = y.cols, chunk = chunk_length<T>(depth);
  alignas(64) T turned[kChunk<T> * width];
  for (Index left = 0; left < tile.cols; left += width) {
    for (Index begin = 0; begin < depth; begin += chunk) {
      const Matrix<const T> part = y.block(tile.first_col + left, begin, width, chunk);
      const T* next =
          begin + chunk < depth ? part.data + chunk : y.row(tile.first_col + left + width);
      // The points that are turned next are fetched during whichever step takes the longer.
      Index fetched = tile.rows.count > kStrip ? 0 : width;
      if (fetched) {
        pack_panel_and_fetch(part, next, turned);
      } else {
        pack_panel<T>({part}, turned);
      }
      const auto shifted = [&](Vec<T> sum, Vec<T> a, Vec<T> b, Index k) {
        return step(sum, a, b, begin + k);
      };
      in_groups<kPanelRows>(tile.rows.count, [&](Index top, auto count) {
        for (; fetched * tile.rows.count < (top + count) * width; ++fetched) {
          prefetch_run(next + fetched * y.stride, chunk);
        }
        if (lower_half && top + count <= left) return;
        const T* rows[count()];
        for (Index i = 0; i < count; ++i) rows[i] = x.row(tile.rows[top + i]) + begin;
        add_chunk(micro_kernel<count()>(shifted, rows, turned, width, 0, part.cols), begin == 0,
                  begin + chunk >= depth, out + top * kBlock + left,
                  [&](auto& totals) { finish(top, left, totals); });
      });
    }
  }
}

template <class Metric, class T>
class DirectTiles : public MetricTiles<T> {
  using V = Vec<T>;

 public:
  // There is a scale for each feature.
  DirectTiles(const Sides<DensePoints<T>>& sides, std::span<const T> scales)
      : x_(sides.x->rows()),
        y_(sides.y->rows()),
        panels_(x_.rows <= (x_.cols > kShallow ? kBlock : kStrip) ? Panels<T>{}
                                                                  : sides.y->panels()),
        scales_(scales),
        common_scale_(common_scale(scales)) {}

  void evaluate(const Tile& tile, T* out) const override {
    if constexpr (std::is_same_v<Metric, SquaredDistance>) {
      // One scale for all features can wait until the sum is done, which saves a third of the work.
      if (common_scale_) {
        const auto unscaled = [](V sum, V x, V y, Index) { return fma(x - y, x - y, sum); };
        const T factor = *common_scale_ * *common_scale_;
        return fold(unscaled, tile, out, [factor](Index, Index, auto& totals) {
          totals.change([=](Index, Index, V sum) { return sum * factor; });
        });
      }
    }
    fold(Scaled<Metric, T>{scales_.data()}, tile, out, [](Index, Index, auto&) {});
  }

 private:
  template <class Step, class Finish>
  void fold(const Step& step, const Tile& tile, T* out, const Finish& finish) const {
    const bool half = has_mirror_half(tile, x_, y_);
    if (panels_.data) {
      accumulate(step, x_, panels_, tile, out, half, finish);
    } else {
      accumulate_in_place(step, x_, y_, tile, out, half, finish);
    }
    if (half) mirror_lower_half(tile, out);
  }

  const Matrix<const T> x_, y_;
  const Panels<T> panels_;
  const std::span<const T> scales_;
  const std::optional<T> common_scale_;
};

}  // namespace kernelcore
