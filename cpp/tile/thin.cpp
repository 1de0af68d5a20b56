#include "tile/thin.h"

#include "tile/micro_kernel.h"

namespace kernelcore {

namespace {

template <int Count, class T>
void dot_with_few(T alpha, Matrix<const T> a, Matrix<const T> vectors, Matrix<T> out) {
  using V = Vec<T>;
  for (Index first = 0; first < a.rows; first += kPanelRows) {
    const T* rows[kPanelRows];
    for (Index i = 0; i < kPanelRows; ++i) rows[i] = a.row(std::min(first + i, a.rows - 1));
    RegisterTile<T, kPanelRows, Count> tile;
    for (auto& row : tile.sums) std::fill_n(row, Count, V(0));
    const auto add = [&](Index k, auto... lanes) {
      V y[Count];
      KERNELCORE_UNROLL
      for (int j = 0; j < Count; ++j) y[j] = V::load(vectors.row(j) + k, lanes...);
      KERNELCORE_UNROLL
      for (int i = 0; i < kPanelRows; ++i) {
        const V x = V::load(rows[i] + k, lanes...);
        KERNELCORE_UNROLL
        for (int j = 0; j < Count; ++j) tile.sums[i][j] = fma(x, y[j], tile.sums[i][j]);
      }
    };
    Index k = 0;
    for (; k + V::size <= a.cols; k += V::size) add(k);
    if (k < a.cols) add(k, a.cols - k);
    tile.each([&](Index i, Index j, V lanes) {
      if (first + i < a.rows) out(j / V::size, first + i) += alpha * sum(lanes);
    });
  }
}

template <int Count, class T>
void combine_for_few(T alpha, Matrix<const T> a, Matrix<const T> vectors, Matrix<T> out) {
  using V = Vec<T>;
  const T* rows[Count];
  for (Index i = 0; i < Count; ++i) rows[i] = vectors.row(i);
  in_groups<kPanelVectors>(a.cols / V::size, [&](Index vector, auto width) {
    const Index first = vector * V::size;
    micro_kernel<Count, width()>(MultiplyAdd{}, rows, a.data + first, a.stride, 0, a.rows)
        .each([&](Index i, Index j, V sums) {
          T* to = out.row(i) + first + j;
          fma(sums, alpha, V::load(to)).store(to);
        });
  });
  const Index first = a.cols / V::size * V::size, rest = a.cols - first;
  for (Index i = 0; rest > 0 && i < Count; ++i) {
    V sums = 0;
    for (Index k = 0; k < a.rows; ++k) sums = fma(rows[i][k], V::load(&a(k, first), rest), sums);
    fma(sums, alpha, V::load(&out(i, first), rest)).store(&out(i, first), rest);
  }
}

}  // namespace

Index vector_lanes() { return Vec<double>::size; }

double dot(const double* a, const double* b, Index count) {
  using V = Vec<double>;
  V even = 0, odd = 0;
  Index k = 0;
  for (; k + 2 * V::size <= count; k += 2 * V::size) {
    even = fma(V::load(a + k), V::load(b + k), even);
    odd = fma(V::load(a + k + V::size), V::load(b + k + V::size), odd);
  }
  double total = sum(even + odd);
  for (; k < count; ++k) total += a[k] * b[k];
  return total;
}

void add_multiple(double alpha, const double* a, Index count, double* out) {
  using V = Vec<double>;
  Index k = 0;
  for (; k + V::size <= count; k += V::size)
    fma(V::load(a + k), alpha, V::load(out + k)).store(out + k);
  for (; k < count; ++k) out[k] += alpha * a[k];
}

template <class T>
void dot_rows(T alpha, Matrix<const T> a, Matrix<const T> vectors, Matrix<T> out) {
  in_groups<kPanelVectors>(out.rows, [&](Index i, auto count) {
    dot_with_few<count()>(alpha, a, vectors.block(i, 0, count, a.cols),
                          out.block(i, 0, count, a.rows));
  });
}

template <class T>
void combine_rows(T alpha, Matrix<const T> a, Matrix<const T> vectors, Matrix<T> out) {
  // A strip at a time: the hardware prefetches along a dozen rows, but not down a column.
  for (Index k = 0; k < a.rows; k += kStrip) {
    in_groups<4>(out.rows, [&](Index i, auto count) {
      combine_for_few<count()>(alpha, a.block(k, 0, kStrip, a.cols),
                               vectors.block(i, k, count, kStrip), out.block(i, 0, count, a.cols));
    });
  }
}

// A few rows at a time, so that the hardware prefetches them, in as many sums as it can overlap.
void subtract_rows(Matrix<const double> a, const double* shares, double* values) {
  using V = Vec<double>;
  constexpr int kSums = 8;
  const Index size = a.cols, whole = size / V::size;
  for (Index first = 0; first < a.rows; first += kStrip) {
    const Matrix<const double> few = a.block(first, 0, kStrip, size);
    const double* left[] = {shares + first};
    in_groups<kSums>(whole, [&](Index group, auto count) {
      double* to = values + group * V::size;
      micro_kernel<1, count()>(MultiplyAdd{}, left, few.data + group * V::size, size, 0, few.rows)
          .each([&](Index, Index j, V sum) { (V::load(to + j) - sum).store(to + j); });
    });
    for (Index j = whole * V::size; j < size; ++j) {
      for (Index r = 0; r < few.rows; ++r) values[j] -= left[0][r] * few(r, j);
    }
  }
}

template void dot_rows(float, Matrix<const float>, Matrix<const float>, Matrix<float>);
template void dot_rows(double, Matrix<const double>, Matrix<const double>, Matrix<double>);
template void combine_rows(float, Matrix<const float>, Matrix<const float>, Matrix<float>);
template void combine_rows(double, Matrix<const double>, Matrix<const double>, Matrix<double>);

}  // namespace kernelcore
