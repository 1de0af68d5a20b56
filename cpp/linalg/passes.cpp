#include "linalg/passes.h"

#include <atomic>
#include <cstdint>
#include <numeric>

#include "tile/pack.h"
#include "tile/thin.h"

namespace kernelcore {

template <class T>
bool is_finite(Matrix<const T> a, Part part) {
  std::atomic<bool> finite = true;
  const Index step = std::max<Index>(1, (1 << 16) / std::max<Index>(1, a.cols));
  for_ranges(a.rows, step, kCopyWork / 4 * a.rows * a.cols, [&](Index first, Index count) {
    const Index height = part == Part::lower ? 1 : count;
    for (Index i = first; i < first + count; i += height) {
      if (!all_finite(a.block(i, 0, height, part == Part::lower ? i + 1 : a.cols))) finite = false;
    }
  });
  return finite;
}

template <class T>
bool are_finite(const T* values, Index count) {
  return all_finite<T>({values, 1, count});
}

template <class T>
void copy_all(Operand<T> from, Matrix<T> to) {
  constexpr Index side = 64;
  for_ranges(to.rows, side, kCopyWork * to.rows * to.cols, [&](Index top, Index count) {
    copy(from.block(top, 0, count, to.cols), to.block(top, 0, count, to.cols));
  });
}

void scale_columns(Matrix<const double> from, const double* offsets, const double* factors,
                   Matrix<double> to) {
  for_ranges(to.rows, kPanelRows, kCopyWork * to.rows * to.cols, [&](Index top, Index count) {
    for (Index i = top; i < top + count; ++i) {
      const double offset = offsets[i];
      for (Index j = 0; j < to.cols; ++j) to(i, j) = (from(i, j) - offset) * factors[j];
    }
  });
}

void copy_single(double scale, Matrix<const double> from, Matrix<float> to) {
  for_ranges(to.rows, kStrip, kCopyWork * to.rows * to.cols, [&](Index top, Index count) {
    for (Index i = top; i < top + count; ++i) {
      for (Index j = 0; j < to.cols; ++j) to(i, j) = float(scale * from(i, j));
    }
  });
}

void add_lower(Matrix<const float> from, Matrix<double> to) {
  for_ranges(to.rows, kStrip, kCopyWork * to.rows * to.cols / 2, [&](Index top, Index count) {
    for (Index i = top; i < top + count; ++i) {
      for (Index j = 0; j <= i; ++j) to(i, j) += from(i, j);
    }
  });
}

template <class T>
void gather_columns(Matrix<const T> from, const Index* chosen, Matrix<T> to) {
  constexpr Index side = kLine<T>;
  for_ranges(from.rows, side, 4 * kCopyWork * to.rows * to.cols, [&](Index top, Index count) {
    for (Index j = 0; j < to.rows; ++j) {
      for (Index i = top; i < top + count; ++i) to(j, i) = from(i, chosen[j]);
    }
  });
}

void row_squares(Matrix<const double> a, double* sums) {
  for_ranges(a.rows, kPanelRows, kCopyWork * a.rows * a.cols, [&](Index top, Index count) {
    for (Index i = top; i < top + count; ++i) sums[i] = dot(a.row(i), a.row(i), a.cols);
  });
}

// Each band of rows has its own moments. Their means then add the spread between the bands.
template <class T>
double column_moments(Matrix<const T> a, double* means) {
  constexpr Index kMostBands = 64;
  const Index d = a.cols, height = std::max(kBlock, ceil_div(a.rows, kMostBands));
  const Index bands = ceil_div(a.rows, height), stride = round_up(d, kLine<double>);
  const Buffer<double> band_means(bands * stride), band_squares(bands);
  for_ranges(a.rows, height, kCopyWork * a.rows * d, [&](Index top, Index count) {
    double* own = &band_means[top / height * stride];
    std::vector<double> squares(d);
    std::fill_n(own, d, 0.);
    for (Index i = top; i < top + count; ++i) {
      std::transform(own, own + d, a.row(i), own, std::plus());
    }
    for (Index k = 0; k < d; ++k) own[k] /= count;
    for (Index i = top; i < top + count; ++i) {
      for (Index k = 0; k < d; ++k) squares[k] += (a(i, k) - own[k]) * (a(i, k) - own[k]);
    }
    band_squares[top / height] = std::accumulate(squares.begin(), squares.end(), 0.);
  });
  std::copy_n(band_means.data(), d, means);
  double squares = band_squares[0];
  for (Index band = 1; band < bands; ++band) {
    const double before = band * height,
                 share = 1 - before / std::min<double>(a.rows, before + height);
    squares += band_squares[band];
    for (Index k = 0; k < d; ++k) {
      const double step = band_means[band * stride + k] - means[k];
      squares += before * share * step * step;
      means[k] += share * step;
    }
  }
  return squares;
}

template <class T>
void subtract_squares(Matrix<const T> a, double* totals) {
  const Index step = even_step(a.cols, kBlock, 8 * kBlock);
  for_ranges(a.cols, step, kCopyWork * a.rows * a.cols, [&](Index left, Index count) {
    for (Index i = 0; i < a.rows; ++i) {
      for (Index j = left; j < left + count; ++j) totals[j] -= double(a(i, j)) * a(i, j);
    }
  });
}

template <class T>
void copy_lower(Operand<T> from, Matrix<T> to) {
  constexpr Index side = 64;
  for_ranges(to.rows, side, kCopyWork * to.rows * to.rows, [&](Index top, Index count) {
    copy(from.block(top, 0, count, top), to.block(top, 0, count, top));
    for (Index i = top; i < top + count; ++i) {
      for (Index j = top; j <= i; ++j)
        to(i, j) = from.transposed ? from.stored(j, i) : from.stored(i, j);
    }
  });
}

void scale_lower(double alpha, const double* factors, Matrix<const double> from,
                 Matrix<double> to) {
  for_ranges(to.rows, kStrip, kCopyWork * to.rows * to.rows / 2, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      const double own = alpha * factors[i];
      for (Index j = 0; j <= i; ++j) to(i, j) = own * factors[j] * from(i, j);
    }
  });
}

template <class T>
void zero_upper(Matrix<T> a) {
  for_ranges(a.rows, kStrip, kCopyWork * a.rows * a.rows, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i)
      std::fill(a.row(i) + i + 1, a.row(i) + a.cols, T(0));
  });
}

template bool is_finite(Matrix<const float>, Part);
template bool is_finite(Matrix<const double>, Part);
template bool are_finite(const float*, Index);
template bool are_finite(const double*, Index);
template void copy_all(Operand<float>, Matrix<float>);
template void copy_all(Operand<double>, Matrix<double>);
template void gather_columns(Matrix<const float>, const Index*, Matrix<float>);
template void gather_columns(Matrix<const double>, const Index*, Matrix<double>);
template double column_moments(Matrix<const float>, double*);
template double column_moments(Matrix<const double>, double*);
template double column_moments(Matrix<const std::uint8_t>, double*);
template double column_moments(Matrix<const std::int8_t>, double*);
template void subtract_squares(Matrix<const float>, double*);
template void subtract_squares(Matrix<const double>, double*);
template void copy_lower(Operand<float>, Matrix<float>);
template void copy_lower(Operand<double>, Matrix<double>);
template void zero_upper(Matrix<float>);
template void zero_upper(Matrix<double>);

}  // namespace kernelcore
