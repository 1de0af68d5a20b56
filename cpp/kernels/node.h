// A kernel matrix as a tree of nodes that each produce any tile on demand.
//
// A tile stays in cache while it passes from metric to profile to consumer, so these stages can be
// separate loops joined at run time. That costs a few per cent against one fused loop, and in
// return every kernel, in any sum or product, meets every consumer without being compiled for it.
#pragma once

#include <memory>
#include <optional>

#include "kernels/blocks.h"
#include "kernels/matrix.h"
#include "tile/pack.h"

namespace kernelcore {

// A profile is one long chain of dependent instructions. Computing several vectors before storing
// any lets the compiler interleave their chains.
inline constexpr Index kBatch = 4;
template <class T, class Value, class Store>
KERNELCORE_INLINE void in_batch(Index offset, const Value& value, const Store& store) {
  Vec<T> results[kBatch];
  KERNELCORE_UNROLL
  for (Index k = 0; k < kBatch; ++k) results[k] = value(offset + k * Vec<T>::size);
  KERNELCORE_UNROLL
  for (Index k = 0; k < kBatch; ++k) store(offset + k * Vec<T>::size, results[k]);
}

// What a consumer does with the entries. Those that only go into sums need not be exactly k(0) at
// equal points.
enum class Use { entries, sums };

// At most kBlock x kBlock entries, starting at a column that is a multiple of kBlock. In memory its
// rows are kBlock apart, and it is padded to whole register tiles with values of no meaning.
struct Tile {
  Rows rows;
  Index first_col = 0, cols = 0;
  // If this is set, the tile's whole rows hold these blocks instead, and then zeros. That is only
  // for a native formula in double on one set of points, and it needs no preparation.
  const Blocks* blocks = nullptr;
  Use use = Use::entries;  // The tree must have been prepared for it.

  // Where the entries will be written, if a node that takes long should fetch that place meanwhile.
  Matrix<const std::byte> destination = {};

  Index size() const { return round_up(rows.count, kPanelRows) * kBlock; }

  // Fetches the destination of the register tile with this first entry and this many columns.
  template <class T>
  KERNELCORE_INLINE void fetch_destination(Index top, Index left, Index width) const {
    for (Index i = top; i < std::min(top + kPanelRows, destination.rows); ++i) {
      for (Index j = left; j < left + width; j += kLine<T>) {
        prefetch(destination.row(i) + j * sizeof(T));
      }
    }
  }

  void clear_padding(double* tile) const {
    std::fill(tile + blocks->numbers(), tile + rows.count * kBlock, 0.);
  }

  // Sets each vector of the tile to value(offset).
  template <class T, class Value>
  KERNELCORE_INLINE void set(T* tile, const Value& value) const {
    const Index end = rows.count * kBlock, width = cols;
    for (Index row = 0; row < end; row += kBlock) {
      Index j = row;
      for (; j + kBatch * Vec<T>::size <= row + width; j += kBatch * Vec<T>::size) {
        in_batch<T>(j, value, [=](Index i, Vec<T> result) { result.store(tile + i); });
      }
      for (; j < row + width; j += Vec<T>::size) Vec<T>(value(j)).store(tile + j);
    }
  }

  // The same with zeros in the padding of each row. Returns the sum of the entries.
  template <class T, class Value>
  KERNELCORE_INLINE T set_and_sum(T* tile, const Value& value) const {
    using V = Vec<T>;
    V total = 0;
    for (Index row = 0; row < rows.count * kBlock; row += kBlock) {
      for (Index j = 0; j < cols; j += V::size) V(value(row + j)).store(tile + row + j);
      std::fill(tile + row + cols, tile + row + round_up(cols, V::size), T(0));
      for (Index j = 0; j < cols; j += V::size) total = total + V::load(tile + row + j);
    }
    return sum(total);
  }
};

// Sets each vector of a tile to value(offset), and writes it to `to` as well.
template <class T, class Value>
KERNELCORE_INLINE void write_through(T* tile, Matrix<T> to, const Value& value) {
  constexpr Index lanes = Vec<T>::size, kRowsAhead = 3;
  for (Index i = 0; i < to.rows; ++i) {
    T *row = to.row(i), *kept = tile + i * kBlock;
    const auto at = [&](Index j) { return value(i * kBlock + j); };
    Index j = 0;
    for (; j + kBatch * lanes <= to.cols; j += kBatch * lanes) {
      for (Index k = 0; k < kBatch * lanes; k += kLine<T>)
        prefetch(row + j + k + kRowsAhead * to.stride);
      in_batch<T>(j, at,
                  [=](Index k, Vec<T> result) { result.store(kept + k), result.store(row + k); });
    }
    for (Index k = j; k < to.cols; k += lanes) at(k).store(kept + k);
    copy_row(kept + j, to.cols - j, row + j);
  }
}

// What the tile loop must know about a tree.
struct Needs {
  double work = 0;              // Multiply-adds for one entry.
  bool tall = false;            // Tiles of kBlock rows pay off, rather than strips.
  bool serial = false;          // Only the calling thread may evaluate it.
  double bound = 1;             // On the size of its values, and at least 1.
  int spare_tiles = 0;          // Working space, which follows the result in memory.
  bool differentiated = false;  // It has a slot in a gradient.

  bool may_overflow() const { return bound > 1e30; }
};

template <class T>
class Node {
 public:
  virtual ~Node() = default;
  virtual Needs needs() const = 0;
  // Makes what tiles need, if no earlier call has. It comes before them, outside their threads.
  virtual void prepare(Use) const {}
  virtual void evaluate(const Tile& tile, T* out) const = 0;
  // Evaluates the tile and also writes it to `to`. A node that does both in its last pass lets the
  // writes, which wait for memory, overlap its arithmetic.
  virtual void evaluate_to(const Tile& tile, T* out, Matrix<T> to) const {
    evaluate(tile, out);
    write_through(out, to, [out](Index i) { return Vec<T>::load(out + i); });
  }

  // The points whose dot products are the entries, if that is all that the node computes.
  virtual std::optional<AnySides<T>> factors() const { return std::nullopt; }

  // Evaluates the tile. To each of the node's slots, it adds the derivative of the sum of the
  // entries times the tile of `weights`. Only a symmetric matrix has slots in `sums`.
  virtual void differentiate(const Tile& tile, const T* /*weights*/, T* out,
                             double* /*sums*/) const {
    evaluate(tile, out);
  }

  // The rest are for symmetric matrices.

  // The entries (i, i) for i in the tile's columns, as one row. It needs no preparation.
  virtual void diagonal(const Tile& tile, T* out) const = 0;
  // The same formula on some of the points, without slots.
  virtual NodePtr<T> restricted(Subset& subset) const = 0;
};

}  // namespace kernelcore
