// Nodes whose entries no native formula computes: they lie in memory, or come from Python.
#pragma once

#include "kernels/formula.h"
#include "kernels/node.h"

namespace kernelcore {

// Which rows and columns of the given entries a node stands for: all of them, or a subset.
class Picks {
 public:
  Picks() = default;
  Picks(const Picks& outer, const Subset& subset) {
    for (const Index row : subset.rows()) places_.push_back(outer[row]);
  }

  bool all() const { return places_.empty(); }
  const Index* places() const { return places_.data(); }  // Of a subset.
  Index operator[](Index i) const { return all() ? i : places_[i]; }

  std::vector<Index> at(Rows rows) const {
    std::vector<Index> places(rows.count);
    for (Index i = 0; i < rows.count; ++i) places[i] = (*this)[rows[i]];
    return places;
  }

 private:
  std::vector<Index> places_;
};

// The entries may be stored as floats and given as doubles.
template <class T, class Stored = T>
class StoredNode : public Node<T> {
 public:
  StoredNode(Matrix<const Stored> values, Picks picks)
      : values_(values), picks_(std::move(picks)) {}

  Needs needs() const override { return {.work = kCopyWork}; }

  void evaluate(const Tile& tile, T* out) const override {
    for (Index i = 0; i < tile.rows.count; ++i, out += kBlock) {
      const Stored* row = values_.row(picks_[tile.rows[i]]);
      if (picks_.all()) {
        if constexpr (std::is_same_v<Stored, T>) {
          copy_row(row + tile.first_col, tile.cols, out);
        } else {
          std::copy_n(row + tile.first_col, tile.cols, out);
        }
        continue;
      }
      const Index* columns = picks_.places() + tile.first_col;
      KERNELCORE_UNROLL_4
      for (Index j = 0; j < tile.cols; ++j) out[j] = row[columns[j]];
    }
  }

  void diagonal(const Tile& tile, T* out) const override {
    for (Index j = 0, i = tile.first_col; j < tile.cols; ++j, ++i) {
      out[j] = values_(picks_[i], picks_[i]);
    }
  }

  NodePtr<T> restricted(Subset& subset) const override {
    return std::make_shared<StoredNode>(values_, Picks(picks_, subset));
  }

 private:
  const Matrix<const Stored> values_;
  const Picks picks_;
};

template <class T>
class SuppliedNode : public Node<T> {
 public:
  SuppliedNode(Supplier<T> supplier, Picks picks)
      : supplier_(std::move(supplier)), picks_(std::move(picks)) {}

  Needs needs() const override {
    return {.work = kCallbackWork, .tall = true, .serial = true, .bound = kUnbounded};
  }

  void evaluate(const Tile& tile, T* out) const override {
    supplier_.block(picks_.at(tile.rows), picks_.at({tile.first_col, tile.cols}),
                    {out, tile.rows.count, tile.cols, kBlock});
  }

  void diagonal(const Tile& tile, T* out) const override {
    supplier_.diagonal(picks_.at({tile.first_col, tile.cols}), {out, 1, tile.cols, kBlock});
  }

  NodePtr<T> restricted(Subset& subset) const override {
    return std::make_shared<SuppliedNode>(supplier_, Picks(picks_, subset));
  }

 private:
  const Supplier<T> supplier_;
  const Picks picks_;
};

}  // namespace kernelcore
