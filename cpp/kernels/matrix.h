// A kernel matrix as its users see it. Its entries come from a tree of the nodes in kernels/node.h.
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <span>

#include "points/points.h"

namespace kernelcore {

inline constexpr double kUnbounded = std::numeric_limits<double>::infinity();

// Rows of the matrix: first, first + 1, ..., or those at these places in `picked`.
struct Rows {
  Index first = 0, count = 0;
  const Index* picked = nullptr;

  Index operator[](Index i) const { return picked ? picked[first + i] : first + i; }
  Rows part(Index i, Index most) const { return {first + i, std::min(most, count - i), picked}; }
};

template <class T>
class Node;
template <class T>
using NodePtr = std::shared_ptr<const Node<T>>;

template <class T>
struct KernelMatrix {
  NodePtr<T> root;
  Index rows = 0, cols = 0;
  bool symmetric = false;

  // The multiply-adds of one entry.
  double work() const;
  // Whether only the calling thread may evaluate it.
  bool is_serial() const;
  // The points whose dot products are the entries, if that is all that they are.
  std::optional<AnySides<T>> factors() const;
  // These rows of a symmetric matrix, and the same columns.
  KernelMatrix subset(std::span<const Index> chosen) const;
};

}  // namespace kernelcore
