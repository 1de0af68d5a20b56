// Products of a stored symmetric matrix with a few vectors, which are bound by reading it. So only
// its lower triangle is read, and each piece serves its rows and its columns while it is in L1.
#include "linalg/linalg.h"
#include "runtime/team.h"
#include "simd/float_mode.h"
#include "simd/vec.h"
#include "tile/sizes.h"
#include "tile/thin.h"

namespace kernelcore {
namespace {

// Each band of rows has sums of its own for the columns. With this many rows for each vector they
// cost little, but a matrix is not cut into fewer bands than it takes to keep a team busy.
constexpr Index kRowsPerVector = 64, kFewBands = 16, kMostBands = 256;
template <class T>
constexpr Index kPieceColumns = 2048 / sizeof(T);

// The piece itself, or its entries widened in `space`.
template <class Stored, class T>
Matrix<const T> in_type(Matrix<const Stored> piece, [[maybe_unused]] T* space) {
  if constexpr (std::is_same_v<Stored, T>) {
    return piece;
  } else {
    for (Index i = 0; i < piece.rows; ++i) {
      const Stored* row = piece.row(i);
      // The next piece arrives while this one is multiplied.
      for (Index k = 0; k < piece.cols; k += kLine<Stored>) prefetch(row + piece.cols + k);
      std::copy_n(row, piece.cols, space + i * kPieceColumns<T>);
    }
    return {space, piece.rows, piece.cols, kPieceColumns<T>};
  }
}

}  // namespace

template <class Stored, class T>
void multiply_lower(Matrix<const Stored> a, Matrix<const T> vectors, Matrix<T> out) {
  const Index n = a.rows, count = vectors.rows, stride = round_up(n, kLine<T>);
  const FloatMode mode(has_tiny_row(vectors, kSafeToFlush<T>) ? Subnormals::keep
                                                              : Subnormals::flush);
  const Index bands = std::clamp(n / (kRowsPerVector * count),
                                 std::min(kFewBands, ceil_div(n, kBlock / 2)), kMostBands);
  // The bands have equal areas.
  const auto end_of = [&](Index band) {
    return std::min(n, round_up(Index(std::ceil(n * std::sqrt((band + 1.) / bands))), kStrip));
  };
  const Buffer<T> memory(bands * count * stride);
  const auto sums_of = [&](Index band) {
    return Matrix<T>{&memory[band * count * stride], count, end_of(band), stride};
  };
  Team(double(n) * n * (kCopyWork / 2 + count)).run(bands, [&](Index band, int) {
    const Matrix<T> sums = sums_of(band);
    for (Index k = 0; k < count; ++k) std::fill_n(sums.row(k), sums.cols, T(0));
    alignas(64) T space[kStrip * kPieceColumns<T>];
    for (Index top = end_of(band - 1); top < sums.cols; top += kStrip) {
      const Index height = std::min(kStrip, n - top), end = top + height;
      for (Index left = 0; left < end; left += kPieceColumns<T>) {
        const Index width = std::min(kPieceColumns<T>, end - left);
        const Matrix<const T> piece = in_type(a.block(top, left, height, width), space);
        dot_rows<T>(1, piece, vectors.block(0, left, count, width),
                    sums.block(0, top, count, height));
        // The square on the diagonal is whole, and has no mirror image.
        const Index mirrored = std::min(width, top - left);
        if (mirrored <= 0) continue;
        combine_rows<T>(1, piece.block(0, 0, height, mirrored),
                        vectors.block(0, top, count, height), sums.block(0, left, count, mirrored));
      }
    }
  });
  for_ranges(n, kBlock, kCopyWork / 2 * bands * count * n, [&](Index left, Index width) {
    for (Index band = 0; band < bands; ++band) {
      const Matrix<T> sums = sums_of(band);
      for (Index k = 0; k < count; ++k) {
        for (Index j = left; j < std::min(left + width, sums.cols); ++j) out(k, j) += sums(k, j);
      }
    }
  });
}

template void multiply_lower(Matrix<const float>, Matrix<const float>, Matrix<float>);
template void multiply_lower(Matrix<const float>, Matrix<const double>, Matrix<double>);
template void multiply_lower(Matrix<const double>, Matrix<const double>, Matrix<double>);

}  // namespace kernelcore
