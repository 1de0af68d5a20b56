// Views of row-major memory, and the buffer that owns temporaries.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <memory>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace kernelcore {

using Index = std::ptrdiff_t;

constexpr Index ceil_div(Index n, Index step) { return (n + step - 1) / step; }
constexpr Index round_up(Index n, Index step) { return ceil_div(n, step) * step; }

// The numbers in a cache line.
template <class T>
inline constexpr Index kLine = 64 / sizeof(T);

template <class T>
struct Matrix {
  T* data = nullptr;
  Index rows = 0, cols = 0, stride = 0;

  T* row(Index i) const { return data + i * stride; }
  T& operator()(Index i, Index j) const { return row(i)[j]; }
  // At most r x c entries from (i, j) on: the block is cut at the edges.
  Matrix block(Index i, Index j, Index r, Index c) const {
    return {row(i) + j, std::min(r, rows - i), std::min(c, cols - j), stride};
  }
  Matrix<const T> view() const { return {data, rows, cols, stride}; }
};

// Whether some row is below `size` throughout, without being zero. It reads few entries of others.
template <class T>
bool has_tiny_row(Matrix<const T> a, double size) {
  for (Index i = 0; i < a.rows; ++i) {
    double largest = 0;
    for (Index j = 0; j < a.cols && largest < size; ++j) {
      largest = std::max<double>(largest, std::abs(a(i, j)));
    }
    if (largest > 0 && largest < size) return true;
  }
  return false;
}

// A read-only matrix, or its transpose.
template <class T>
struct Operand {
  Matrix<const T> stored;
  bool transposed = false;

  Index rows() const { return transposed ? stored.cols : stored.rows; }
  Index cols() const { return transposed ? stored.rows : stored.cols; }
  Operand block(Index i, Index j, Index r, Index c) const {
    return {transposed ? stored.block(j, i, c, r) : stored.block(i, j, r, c), transposed};
  }
};

// Uninitialised memory, aligned to a cache line.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size) : memory_(new std::byte[size * sizeof(T) + kAlignment]) {
    std::size_t bytes = size * sizeof(T), space = bytes + kAlignment;
    void* start = memory_.get();
    data_ = static_cast<T*>(std::align(kAlignment, bytes, start, space));
#ifdef MADV_HUGEPAGE
    // Faulting in small pages would cost more than the packing that fills them.
    if (bytes >= 2 * kHugePage && std::align(kHugePage, kHugePage, start, space)) {
      madvise(start, space / kHugePage * kHugePage, MADV_HUGEPAGE);
    }
#endif
  }
  T* data() const { return data_; }
  T& operator[](Index i) const { return data_[i]; }

 private:
  static constexpr std::size_t kAlignment = kLine<std::byte>, kHugePage = 2 << 20;
  std::unique_ptr<std::byte[]> memory_;
  T* data_ = nullptr;
};

}  // namespace kernelcore
