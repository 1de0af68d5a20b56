// Vec<T>: the widest vector of the instruction set being compiled, on Eigen's packet math.
#pragma once

#include <Eigen/Core>
#include <type_traits>

#include "runtime/matrix.h"

#ifdef _MSC_VER
#define KERNELCORE_INLINE __forceinline
#define KERNELCORE_UNROLL
#define KERNELCORE_UNROLL_4
#else
#define KERNELCORE_INLINE inline __attribute__((always_inline))
#define KERNELCORE_UNROLL _Pragma("GCC unroll 32")
#define KERNELCORE_UNROLL_4 _Pragma("GCC unroll 4")
#endif

namespace kernelcore {

namespace packet = Eigen::internal;

static_assert(!EIGEN_FAST_MATH, "Its fast square root of infinity is NaN.");

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int kRegisters = 32;
#else
inline constexpr int kRegisters = 16;
#endif

template <class T>
struct Vec {
  using Scalar = T;
  using Packet = typename packet::packet_traits<T>::type;
  static constexpr Index size = packet::packet_traits<T>::size;
  Packet p;

  Vec() = default;
  Vec(Packet value) : p(value) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Vec(Number value) : p(packet::pset1<Packet>(T(value))) {}

  static Vec load(const T* from) { return packet::ploadu<Packet>(from); }
  void store(T* to) const { packet::pstoreu(to, p); }

  // The first `count` lanes, for 0 <= count <= size. The others read as zero.
  static Vec load(const T* from, Index count) {
#ifdef __AVX512F__
    if constexpr (sizeof(T) == 8) return _mm512_maskz_loadu_pd((1u << count) - 1, from);
    if constexpr (sizeof(T) == 4) return _mm512_maskz_loadu_ps((1u << count) - 1, from);
#elif defined(__AVX2__)
    const __m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(int(count * sizeof(T) / 4)),
                                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    if constexpr (sizeof(T) == 8) return _mm256_maskload_pd(from, mask);
    if constexpr (sizeof(T) == 4) return _mm256_maskload_ps(from, mask);
#else
    T lanes[size];
    for (Index i = 0; i < size; ++i) lanes[i] = i < count ? from[i] : 0;
    return load(lanes);
#endif
  }
  void store(T* to, Index count) const {
#ifdef __AVX512F__
    if constexpr (sizeof(T) == 8) _mm512_mask_storeu_pd(to, (1u << count) - 1, p);
    if constexpr (sizeof(T) == 4) _mm512_mask_storeu_ps(to, (1u << count) - 1, p);
#else
    T lanes[size];
    store(lanes);
    for (Index i = 0; i < size; ++i) {
      if (i < count) to[i] = lanes[i];
    }
#endif
  }

  friend Vec operator+(Vec a, Vec b) { return packet::padd(a.p, b.p); }
  friend Vec operator-(Vec a, Vec b) { return packet::psub(a.p, b.p); }
  friend Vec operator*(Vec a, Vec b) { return packet::pmul(a.p, b.p); }
  friend Vec operator/(Vec a, Vec b) { return packet::pdiv(a.p, b.p); }
  friend Vec operator-(Vec a) { return packet::pnegate(a.p); }
  // a b + c, rounded once where the instruction set can.
  friend Vec fma(Vec a, Vec b, Vec c) { return packet::pmadd(a.p, b.p, c.p); }
  friend Vec min(Vec a, Vec b) { return packet::pmin(a.p, b.p); }
  friend Vec max(Vec a, Vec b) { return packet::pmax(a.p, b.p); }
  friend Vec abs(Vec a) { return packet::pabs(a.p); }
  friend Vec sqrt(Vec a) { return packet::psqrt(a.p); }
  // The nearest whole number.
  friend Vec rint(Vec a) { return packet::print(a.p); }
  // a < b ? yes : no, lane by lane.
  friend Vec if_less(Vec a, Vec b, Vec yes, Vec no) {
    return packet::pselect(packet::pcmp_lt(a.p, b.p), yes.p, no.p);
  }
  // a < b ? 0 : value, in fewer instructions.
  friend Vec unless_less(Vec a, Vec b, Vec value) {
    return packet::pandnot(value.p, packet::pcmp_lt(a.p, b.p));
  }
  friend bool any_not_positive(Vec a) { return packet::predux_any(packet::pcmp_le(a.p, Vec(0).p)); }
  friend T sum(Vec a) { return packet::predux(a.p); }
  friend T smallest(Vec a) { return packet::predux_min(a.p); }
  friend T largest(Vec a) { return packet::predux_max(a.p); }
};

// The last lane of `before`, and then all but the last of `own`.
KERNELCORE_INLINE Vec<double> shift_in(Vec<double> before, Vec<double> own) {
#if defined(__AVX512F__)
  return _mm512_castsi512_pd(
      _mm512_alignr_epi64(_mm512_castpd_si512(own.p), _mm512_castpd_si512(before.p), 7));
#elif defined(__AVX2__)
  return _mm256_shuffle_pd(_mm256_permute2f128_pd(before.p, own.p, 0x21), own.p, 0b0101);
#else
  double lanes[2 * Vec<double>::size];
  before.store(lanes), own.store(lanes + Vec<double>::size);
  double shifted[Vec<double>::size];
  for (Index i = 0; i < Vec<double>::size; ++i) shifted[i] = lanes[Vec<double>::size - 1 + i];
  return Vec<double>::load(shifted);
#endif
}

// Transposes one square of Vec<T>::size rows.
template <class T>
KERNELCORE_INLINE void transpose_square(const T* from, Index from_stride, T* to, Index to_stride) {
  using V = Vec<T>;
  packet::PacketBlock<typename V::Packet, V::size> square;
  KERNELCORE_UNROLL
  for (Index i = 0; i < V::size; ++i) square.packet[i] = V::load(from + i * from_stride).p;
  packet::ptranspose(square);
  KERNELCORE_UNROLL
  for (Index i = 0; i < V::size; ++i) V(square.packet[i]).store(to + i * to_stride);
}

template <class T>
bool all_finite(Matrix<const T> values) {
  using V = Vec<T>;
  V zeros = 0;
  for (Index i = 0; i < values.rows; ++i) {
    const T* row = values.row(i);
    V part = 0;
    Index j = 0;
    for (; j + V::size <= values.cols; j += V::size) part = part + V::load(row + j) * 0;
    zeros = zeros + fma(V::load(row + j, values.cols - j), 0, part);
  }
  return sum(zeros) == 0;
}

// Asks for a cache line in L2. Any address is safe.
KERNELCORE_INLINE void prefetch(const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address, 0, 2);
  asm volatile("");  // GCC deletes a loop that only prefetches.
#elif defined(_M_X64)
  _mm_prefetch(static_cast<const char*>(address), _MM_HINT_T1);
#endif
}

// The same in L1.
KERNELCORE_INLINE void prefetch_near(const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address, 0, 3);
  asm volatile("");
#elif defined(_M_X64)
  _mm_prefetch(static_cast<const char*>(address), _MM_HINT_T0);
#endif
}

}  // namespace kernelcore
