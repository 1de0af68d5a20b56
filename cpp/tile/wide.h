// Products of a tile in cache with many vectors, which are bound by the micro-kernel.
#pragma once

#include <array>

#include "tile/micro_kernel.h"
#include "tile/pack.h"

namespace kernelcore {

// A tile's rows are kBlock apart, and so share few sets of L1. It holds a column of this many.
inline constexpr Index kWideDepth = 48;

// Some consecutive entries of `count` vectors that lie in panels.
template <class T>
struct PackedEntries {
  Panels<T> panels;
  Index count, first, length;

  // The first entry of this vector. Its next ones are kPanelCols apart.
  T* of(Index vector) const { return panels.of(vector) + first * kPanelCols<T>; }
};

// Memory for `count` vectors in panels, one set for each kBlock of their entries.
template <class T>
class PackedVectors {
 public:
  // Uninitialised.
  PackedVectors(Index count, Index length)
      : count_(count), memory_(size(round_up(length, kBlock))) {}

  explicit PackedVectors(Matrix<const T> vectors) : PackedVectors(vectors.rows, vectors.cols) {
    for_ranges(vectors.cols, kBlock, kCopyWork * size(vectors.cols), [&](Index left, Index length) {
      for (Index k = 0; k < count_; k += kPanelCols<T>) {
        pack_panel<T>({vectors.block(k, left, kPanelCols<T>, length)}, entries(left, length).of(k));
      }
    });
  }

  // The numbers that this many entries of all vectors take.
  Index size(Index length) const { return Panels<T>::size(count_, length); }
  // They must lie within one block.
  PackedEntries<T> entries(Index first, Index length) const {
    const Index within = first % kBlock;
    return {{&memory_[size(first - within)], kBlock}, count_, within, length};
  }
  // Sets the block that starts at this entry to zero.
  void clear_block(Index first) const { std::fill_n(&memory_[size(first)], size(kBlock), T(0)); }

 private:
  const Index count_;
  const Buffer<T> memory_;
};

// sums += left vectors, where rows_from(top) gives a register tile's rows of the left operand.
// `sums` has room up to a whole register tile; what its padding gains has no meaning.
template <class T, class RowsFrom>
void add_wide(const RowsFrom& rows_from, PackedEntries<T> vectors, PackedEntries<T> sums) {
  using V = Vec<T>;
  constexpr Index width = kPanelCols<T>;
  in_groups<kPanelVectors>(ceil_div(sums.count, V::size), [&](Index group, auto count) {
    const T* panel = vectors.of(group * V::size);
    T* const corner = sums.of(group * V::size);
    for (Index top = 0; top < sums.length; top += kPanelRows) {
      micro_kernel<kPanelRows, count()>(MultiplyAdd{}, rows_from(top), panel, width, 0,
                                        vectors.length)
          .each([&](Index i, Index j, V sum) {
            T* to = corner + (top + i) * width + j;
            (sum + V::load(to)).store(to);
          });
    }
  });
}

// sums += tile vectors.
template <class T>
void add_tile_product(Matrix<const T> tile, PackedEntries<T> vectors, PackedEntries<T> sums) {
  const auto rows_from = [&](Index top) {
    std::array<const T*, kPanelRows> rows;
    for (Index i = 0; i < kPanelRows; ++i) rows[i] = tile.row(std::min(top + i, tile.rows - 1));
    return rows;
  };
  add_wide(rows_from, vectors, sums);
}

// sums += tile^T vectors, for a tile that is kBlock wide.
template <class T>
void add_transposed_product(Matrix<const T> tile, PackedEntries<T> vectors, PackedEntries<T> sums) {
  for (Index begin = 0; begin < tile.rows; begin += kWideDepth) {
    const auto rows_from = [&](Index top) {
      return StoredColumns<T>{&tile(begin, top), tile.stride};
    };
    const Index depth = std::min(kWideDepth, tile.rows - begin);
    add_wide(rows_from, {vectors.panels, vectors.count, vectors.first + begin, depth}, sums);
  }
}

}  // namespace kernelcore
