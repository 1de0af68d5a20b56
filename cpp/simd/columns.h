// Loads columns of rows that lie anywhere in memory, with a row in each lane.
//
// A wide vector is filled from several rows straight from memory, which leaves fewer shuffles than
// a whole transposition has.
#pragma once

#include "simd/vec.h"

namespace kernelcore {

template <class T>
inline constexpr Index kColumnsAtOnce = std::min<Index>(Vec<T>::size, 4);

#ifdef __AVX2__

#ifdef __AVX512F__
#define KERNELCORE_WIDE(name) _mm512_##name
#else
#define KERNELCORE_WIDE(name) _mm256_##name
#endif

// Lane i of columns[k] becomes rows[i][first + k], for k < kColumnsAtOnce.
KERNELCORE_INLINE void load_columns(const double* const* rows, Index first, Vec<double>* columns) {
#ifdef __AVX512F__
  constexpr int kEvenQuarters = 0x88, kOddQuarters = 0xdd;
  const auto halves = [&](Index i) {
    const __m512d lower = _mm512_castpd256_pd512(_mm256_loadu_pd(rows[i] + first));
    return _mm512_insertf64x4(lower, _mm256_loadu_pd(rows[i + 2] + first), 1);
  };
  const __m512d a = halves(0), b = halves(1), c = halves(4), d = halves(5);
  const __m512d ab_even = _mm512_unpacklo_pd(a, b), ab_odd = _mm512_unpackhi_pd(a, b);
  const __m512d cd_even = _mm512_unpacklo_pd(c, d), cd_odd = _mm512_unpackhi_pd(c, d);
  columns[0] = _mm512_shuffle_f64x2(ab_even, cd_even, kEvenQuarters);
  columns[1] = _mm512_shuffle_f64x2(ab_odd, cd_odd, kEvenQuarters);
  columns[2] = _mm512_shuffle_f64x2(ab_even, cd_even, kOddQuarters);
  columns[3] = _mm512_shuffle_f64x2(ab_odd, cd_odd, kOddQuarters);
#else
  for (const Index k : {0, 2}) {
    const __m256d a = _mm256_loadu2_m128d(rows[2] + first + k, rows[0] + first + k);
    const __m256d b = _mm256_loadu2_m128d(rows[3] + first + k, rows[1] + first + k);
    columns[k] = _mm256_unpacklo_pd(a, b);
    columns[k + 1] = _mm256_unpackhi_pd(a, b);
  }
#endif
}

// Four numbers from every fourth row.
KERNELCORE_INLINE Vec<float>::Packet load_parts(const float* const* rows, Index first) {
  const __m256 lower = _mm256_loadu2_m128(rows[4] + first, rows[0] + first);
#ifdef __AVX512F__
  const __m256 upper = _mm256_loadu2_m128(rows[12] + first, rows[8] + first);
  return _mm512_insertf32x8(_mm512_castps256_ps512(lower), upper, 1);
#else
  return lower;
#endif
}

KERNELCORE_INLINE void load_columns(const float* const* rows, Index first, Vec<float>* columns) {
  constexpr int kLowerPairs = 0x44, kUpperPairs = 0xee;
  const auto a = load_parts(rows, first), b = load_parts(rows + 1, first);
  const auto c = load_parts(rows + 2, first), d = load_parts(rows + 3, first);
  const auto ab_low = KERNELCORE_WIDE(unpacklo_ps)(a, b),
             ab_high = KERNELCORE_WIDE(unpackhi_ps)(a, b);
  const auto cd_low = KERNELCORE_WIDE(unpacklo_ps)(c, d),
             cd_high = KERNELCORE_WIDE(unpackhi_ps)(c, d);
  columns[0] = KERNELCORE_WIDE(shuffle_ps)(ab_low, cd_low, kLowerPairs);
  columns[1] = KERNELCORE_WIDE(shuffle_ps)(ab_low, cd_low, kUpperPairs);
  columns[2] = KERNELCORE_WIDE(shuffle_ps)(ab_high, cd_high, kLowerPairs);
  columns[3] = KERNELCORE_WIDE(shuffle_ps)(ab_high, cd_high, kUpperPairs);
}

#else

template <class T>
KERNELCORE_INLINE void load_columns(const T* const* rows, Index first, Vec<T>* columns) {
  using V = Vec<T>;
  static_assert(V::size == kColumnsAtOnce<T>);
  packet::PacketBlock<typename V::Packet, V::size> square;
  KERNELCORE_UNROLL
  for (Index i = 0; i < V::size; ++i) square.packet[i] = V::load(rows[i] + first).p;
  packet::ptranspose(square);
  KERNELCORE_UNROLL
  for (Index k = 0; k < V::size; ++k) columns[k] = square.packet[k];
}

#endif

}  // namespace kernelcore
