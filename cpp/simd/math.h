// Vector math. Each function states its error, and test_vector_math.py sweeps its range.
#pragma once

#include <cmath>
#include <numbers>
#include <utility>

#include "simd/vec.h"

namespace kernelcore {
namespace detail {

// Horner's rule, from the highest coefficient down.
template <class T, class... Rest>
KERNELCORE_INLINE Vec<T> polynomial(Vec<T> x, double highest, Rest... rest) {
  Vec<T> value = highest;
  ((value = fma(value, x, rest)), ...);
  return value;
}

// x - k ln 2. The first part of ln 2 is short enough for its product with k to be exact.
template <class T>
KERNELCORE_INLINE Vec<T> reduce(Vec<T> x, Vec<T> k) {
  if constexpr (sizeof(T) == 8) {
    return fma(k, -0x1.a39ef35793c76p-33, fma(k, -0x1.62e42feep-1, x));
  } else {
    return fma(k, 0x1.bd0105c610ca8p-13, fma(k, -0x1.63p-1, x));
  }
}

// Adding this rounds to an integer, which then stands in the lowest bits of the sum.
template <class T>
inline constexpr double kRounder = sizeof(T) == 8 ? 0x1.8p52 : 0x1.8p23;

// Just above the logarithm of the smallest normal number.
template <class T>
inline constexpr double kLowestExponent = sizeof(T) == 8 ? -708.396 : -87.336;

// 2^(j / 16)
template <class T>
alignas(64) inline constexpr T kRoots[16] = {
    T(0x1.0000000000000p+0), T(0x1.0b5586cf9890fp+0), T(0x1.172b83c7d517bp+0),
    T(0x1.2387a6e756238p+0), T(0x1.306fe0a31b715p+0), T(0x1.3dea64c123422p+0),
    T(0x1.4bfdad5362a27p+0), T(0x1.5ab07dd485429p+0), T(0x1.6a09e667f3bcdp+0),
    T(0x1.7a11473eb0187p+0), T(0x1.8ace5422aa0dbp+0), T(0x1.9c49182a3f090p+0),
    T(0x1.ae89f995ad3adp+0), T(0x1.c199bdd85529cp+0), T(0x1.d5818dcfba487p+0),
    T(0x1.ea4afa2a490dap+0)};

// Evaluates a polynomial, given from its highest coefficient down. Its even and its odd terms form
// two chains of Horner's rule, which a CPU runs side by side.
template <class T, std::size_t Count>
KERNELCORE_INLINE Vec<T> interleaved_polynomial(Vec<T> x, const double (&terms)[Count]) {
  const Vec<T> square = x * x;
  Vec<T> chains[2] = {terms[0], terms[1]};
  KERNELCORE_UNROLL
  for (std::size_t i = 2; i < Count; ++i) chains[i % 2] = fma(chains[i % 2], square, terms[i]);
  return fma(chains[Count % 2], x, chains[1 - Count % 2]);
}

// x 2^k, where that is a normal number. `rounded` is the whole number k plus kRounder.
template <class T>
KERNELCORE_INLINE Vec<T> times_power_of_two(Vec<T> x, Vec<T> rounded) {
#if defined(__AVX2__)
  if constexpr (sizeof(T) == 8) {
    const __m256i exponent = _mm256_slli_epi64(_mm256_castpd_si256(rounded.p), 52);
    return _mm256_castsi256_pd(_mm256_add_epi64(_mm256_castpd_si256(x.p), exponent));
  } else {
    const __m256i exponent = _mm256_slli_epi32(_mm256_castps_si256(rounded.p), 23);
    return _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(x.p), exponent));
  }
#elif defined(__SSE2__)
  if constexpr (sizeof(T) == 8) {
    const __m128i exponent = _mm_slli_epi64(_mm_castpd_si128(rounded.p), 52);
    return _mm_castsi128_pd(_mm_add_epi64(_mm_castpd_si128(x.p), exponent));
  } else {
    const __m128i exponent = _mm_slli_epi32(_mm_castps_si128(rounded.p), 23);
    return _mm_castsi128_ps(_mm_add_epi32(_mm_castps_si128(x.p), exponent));
  }
#else
  return packet::pldexp(x.p, (rounded - kRounder<T>).p);
#endif
}

// Chebyshev fits of (2^f - 1) / f for |f| <= 1/2, from the highest term down.
inline constexpr double kPowerOfTwoDouble[] = {
    4.4549605981865186e-10, 7.072585949269223e-09, 1.0178062445845774e-07, 1.321544258792169e-06,
    1.525273382983612e-05,  0.0001540353044173605, 0.0013333558146416936,  0.009618129107606888,
    0.0555041086648216,     0.24022650695910097,   0.6931471805599453};
inline constexpr double kPowerOfTwoFloat[] = {0.0001545316294512069, 0.0013390863364671234,
                                              0.009618082557277852,  0.05550357114219078,
                                              0.24022650760568126,   0.6931471880262288};

// A minimax fit of 2^f for f within half a step of zero, from the highest term down.
#ifdef __AVX512F__
inline constexpr double kStepsPerOctave = 16;
inline constexpr double kPowerOfStep[] = {0.00015403427317711564,
                                          0.0013333818742314884,
                                          0.009618129111027957,
                                          0.055504108652103465,
                                          0.24022650695909947,
                                          0.6931471805599468,
                                          1};

// 2^(j / 16), where j is the lowest four bits of `rounded`.
KERNELCORE_INLINE Vec<double> root_of_two(Vec<double> rounded) {
  using V = Vec<double>;
  return _mm512_permutex2var_pd(V::load(kRoots<double>).p, _mm512_castpd_si512(rounded.p),
                                V::load(kRoots<double> + 8).p);
}
#else
inline constexpr double kStepsPerOctave = 1;
inline constexpr double kPowerOfStep[] = {7.038183678439454e-09,
                                          1.0208323792209512e-07,
                                          1.3215653576687206e-06,
                                          1.5252659423067633e-05,
                                          0.00015403529994264457,
                                          0.0013333558225809333,
                                          0.009618129107983146,
                                          0.05550410866448175,
                                          0.240226506959091,
                                          0.6931471805599492,
                                          1};
#endif

// A Chebyshev fit of (2 atanh(s) - 2 s) / s^3 in s^2, for |s| <= 0.172, from the highest term down.
inline constexpr double kAtanhTail[] = {
    0.14616585424888623, 0.15331710618210773, 0.18182889455674947, 0.22222211130259878,
    0.2857142862600327,  0.39999999999899444, 0.666666666666667};

#ifdef __AVX2__
// A positive normal number as m 2^k, where m lies between the roots of 1/2 and of 2.
KERNELCORE_INLINE std::pair<Vec<double>, Vec<double>> split_near_one(Vec<double> x) {
  using V = Vec<double>;
  // The difference of the bits of 1 and of the root of 1/2 carries into the exponent from there on.
  constexpr long long kCarry = 0x3FF0000000000000 - 0x3FE6A09E667F3BCD, kBias = 1023;
#ifdef __AVX512F__
  const __m512i bits = _mm512_castpd_si512(x.p);
  const __m512i biased = _mm512_srli_epi64(_mm512_add_epi64(bits, _mm512_set1_epi64(kCarry)), 52);
  const __m512i power = _mm512_slli_epi64(_mm512_sub_epi64(biased, _mm512_set1_epi64(kBias)), 52);
  const V fraction = _mm512_castsi512_pd(_mm512_sub_epi64(bits, power));
  const V lowest_bits = _mm512_castsi512_pd(biased);
#else
  const __m256i bits = _mm256_castpd_si256(x.p);
  const __m256i biased = _mm256_srli_epi64(_mm256_add_epi64(bits, _mm256_set1_epi64x(kCarry)), 52);
  const __m256i power = _mm256_slli_epi64(_mm256_sub_epi64(biased, _mm256_set1_epi64x(kBias)), 52);
  const V fraction = _mm256_castsi256_pd(_mm256_sub_epi64(bits, power));
  const V lowest_bits = _mm256_castsi256_pd(biased);
#endif
  return {fraction, V(packet::por(lowest_bits.p, V(0x1p52).p)) - (0x1p52 + kBias)};
}
#endif

// 1 - x / (k (k + 1)) (1 - x / ((k + 2) (k + 3)) (...)), to this many terms after the first. At the
// square of an angle it is Taylor's series of the cosine for k = 1, and of sinc for k = 2.
template <int K, int Terms, class T>
KERNELCORE_INLINE Vec<T> alternating_series(Vec<T> x, double coefficient = 1) {
  if constexpr (Terms == 0) {
    return coefficient;
  } else {
    return fma(alternating_series<K + 2, Terms - 1>(x, -coefficient / (K * (K + 1))), x,
               coefficient);
  }
}

}  // namespace detail

// e^x for x <= 0, within 1.5 ULP. It is exactly 1 at 0, and 0 below the normal range.
// The polynomials are Chebyshev fits of (e^r - 1 - r) / r^2 over the range of r.
template <class T>
KERNELCORE_INLINE Vec<T> exp(Vec<T> x) {
  using namespace detail;
  using V = Vec<T>;
  const V lowest = kLowestExponent<T>;
#ifdef __AVX512F__
  // e^x = 2^floor(k) 2^(j / 16) e^r, with k a multiple of 1/16 and the roots held in registers.
  const V rounded = fma(x, std::numbers::log2e, kRounder<T> / 16), k = rounded - kRounder<T> / 16;
  const V r = reduce(x, k);
  if constexpr (sizeof(T) == 8) {
    const V root = root_of_two(rounded);
    const V slope = polynomial(r, 0.0013889037272355196, 0.0083334520402642, 0.04166666666489117,
                               0.16666666665246266, 0.5, 1);
    return _mm512_maskz_scalef_pd(_mm512_cmp_pd_mask(x.p, lowest.p, _CMP_NLT_UQ),
                                  fma(root * r, slope, root).p, k.p);
  } else {
    const V root = _mm512_permutexvar_ps(_mm512_castps_si512(rounded.p), V::load(kRoots<T>).p);
    const V slope = polynomial(r, 0.16666866094121136, 0.5000099713954498, 1);
    return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(x.p, lowest.p, _CMP_NLT_UQ),
                                  fma(root * r, slope, root).p, k.p);
  }
#else
  // e^x = 2^k e^r. Without a wide permute, a longer polynomial is cheaper than a table.
  const V rounded = fma(x, std::numbers::log2e, kRounder<T>), k = rounded - kRounder<T>;
  const V r = reduce(x, k);
  const V tail = sizeof(T) == 8 ? polynomial(r, 2.5100472505694996e-08, 2.7620201591031547e-07,
                                             2.7557268276905696e-06, 2.4801521057868204e-05,
                                             0.00019841269863171557, 0.0013888888917367081,
                                             0.008333333333330039, 0.041666666666623824,
                                             0.16666666666666669, 0.5000000000000001)
                                : polynomial(r, 0.0013926250831497611, 0.008363232883682618,
                                             0.04166655421298415, 0.16666576666119928, 0.5);
  // Adding k to the exponent of a NaN could make it a number, so 2^k is made apart and multiplied.
  return unless_less(x, lowest, (fma(tail, r * r, r) + 1) * times_power_of_two(V(1), rounded));
#endif
}

// e^(-rate x) for x >= 0 that is not NaN, within 2 ULP plus 2 ULP of rate x. It is exactly 1 at 0,
// and 0 below the normal range. A distance has that much error of its own, and allowing for it lets
// one multiply-add scale the argument and reduce it.
template <class T>
KERNELCORE_INLINE Vec<T> decay(Vec<T> x, double rate) {
#ifdef __AVX512F__
  return exp(x * -rate);
#else
  using namespace detail;
  using V = Vec<T>;
  const V factor = -rate * std::numbers::log2e, rounded = fma(x, factor, kRounder<T>);
  const V fraction = fma(x, factor, kRounder<T> - rounded);
  const V slope = sizeof(T) == 8 ? interleaved_polynomial(fraction, kPowerOfTwoDouble)
                                 : interleaved_polynomial(fraction, kPowerOfTwoFloat);
  const V power = times_power_of_two(fma(slope, fraction, 1), rounded);
  return unless_less(V(kLowestExponent<T> / -rate), x, power);
#endif
}

// Replaces each x in `Count` vectors by 2^x, within 3 ULP for |x| <= 1000. Their chains of Horner's
// rule are written side by side, which keeps a CPU busier than one after the other.
template <Index Count>
KERNELCORE_INLINE void raise_two_to(double* values) {
  using namespace detail;
  using V = Vec<double>;
  constexpr double rounder = kRounder<double> / kStepsPerOctave;
  constexpr std::size_t terms = std::size(kPowerOfStep);
  V rounded[Count], fractions[Count], powers[Count];
  KERNELCORE_UNROLL
  for (Index k = 0; k < Count; ++k) {
    const V x = V::load(values + k * V::size);
    rounded[k] = x + rounder;
    fractions[k] = x - (rounded[k] - rounder);
    powers[k] = kPowerOfStep[0];
  }
  KERNELCORE_UNROLL
  for (std::size_t i = 1; i < terms; ++i) {
    KERNELCORE_UNROLL
    for (Index k = 0; k < Count; ++k) powers[k] = fma(powers[k], fractions[k], kPowerOfStep[i]);
  }
  KERNELCORE_UNROLL
  for (Index k = 0; k < Count; ++k) {
#ifdef __AVX512F__
    const V power = powers[k] * root_of_two(rounded[k]);
    V(_mm512_scalef_pd(power.p, (rounded[k] - rounder).p)).store(values + k * V::size);
#else
    times_power_of_two(powers[k], rounded[k]).store(values + k * V::size);
#endif
  }
}

// a / b within 2 ULP, where b and 1 / b are normal. Some CPUs take 16 cycles over a wide division,
// and under half of that over an estimate and two steps of Newton's method.
template <class T>
KERNELCORE_INLINE Vec<T> quotient(Vec<T> a, Vec<T> b) {
#ifdef __AVX512F__
  if constexpr (sizeof(T) == 8) {
    Vec<T> inverse = _mm512_rcp14_pd(b.p);
    inverse = fma(inverse, _mm512_fnmadd_pd(b.p, inverse.p, Vec<T>(1).p), inverse);
    return a * fma(inverse, _mm512_fnmadd_pd(b.p, inverse.p, Vec<T>(1).p), inverse);
  }
#endif
  return a / b;
}

// The natural logarithm within 2 ULP, and minus infinity at 0. This is Eigen's.
template <class T>
KERNELCORE_INLINE Vec<T> log(Vec<T> x) {
  return packet::plog(x.p);
}

// The same for a positive normal number, in a third of the time. It is finite at infinity.
template <class T>
KERNELCORE_INLINE Vec<T> log_of_normal(Vec<T> x) {
#ifdef __AVX2__
  if constexpr (sizeof(T) == 8) {
    // With s = f / (2 + f), log(1 + f) is 2 atanh(s), and 2 s is f - s f.
    const auto [fraction, exponent] = detail::split_near_one(x);
    const Vec<T> f = fraction - 1, s = f / (fraction + 1), square = s * s;
    const Vec<T> tail = square * detail::interleaved_polynomial(square, detail::kAtanhTail);
    return detail::reduce(fma(s, tail - f, f), -exponent);
  }
#endif
  return log(x);
}

// log(1 + x) for x >= 0, within 3 ULP. The second term restores what the sum rounded away.
template <class T>
KERNELCORE_INLINE Vec<T> log1p(Vec<T> x) {
  const Vec<T> whole = 1 + x;
  return log(whole) + if_less(x, 1e30, (x - (whole - 1)) / whole, 0);
}

// Within 8 ULP, and NaN at infinity. Near 0, where the quotient cancels, it is Taylor's series.
template <class T>
KERNELCORE_INLINE Vec<T> tanh(Vec<T> x) {
  const Vec<T> decay = exp(-2 * min(abs(x), 40)), size = (1 - decay) / (1 + decay);
  const Vec<T> series =
      detail::polynomial(x * x, -929569. / 638512875, 21844. / 6081075, -1382. / 155925, 62. / 2835,
                         -17. / 315, 2. / 15, -1. / 3, 1);
  return if_less(abs(x), 0.125, x * series, fma(x, 0, if_less(x, 0, -size, size)));
}

// The cosine and the sine of a finite x, each within 4 ULP of 1 in the type Result, plus 2 ULP of
// x. They come from the half angle, for which one series serves a whole turn.
template <class Result>
KERNELCORE_INLINE std::pair<Vec<double>, Vec<double>> cos_and_sin(Vec<double> x) {
  constexpr int terms = sizeof(Result) == 8 ? 10 : 6;
  const Vec<double> turns = x * (std::numbers::inv_pi / 2);
  const Vec<double> half = (turns - rint(turns)) * std::numbers::pi, square = half * half;
  const Vec<double> cosine = detail::alternating_series<1, terms>(square);
  const Vec<double> sine = half * detail::alternating_series<2, terms>(square);
  return {(cosine - sine) * (cosine + sine), 2 * sine * cosine};
}

// sin(pi x) for |x| <= 1/2, within 4 ULP.
template <class T>
KERNELCORE_INLINE Vec<T> sin_pi(Vec<T> x) {
  const Vec<T> angle = x * std::numbers::pi;
  return angle * detail::alternating_series<2, sizeof(T) == 8 ? 10 : 6>(angle * angle);
}

// The square of sin(pi x) for a finite x, within 8 ULP.
template <class T>
KERNELCORE_INLINE Vec<T> squared_sin_pi(Vec<T> x) {
  const Vec<T> sine = sin_pi(x - rint(x));
  return sine * sine;
}

// x^n for n >= 0: within n ULP by repeated squaring, or as the C library where n is not whole.
template <class T>
KERNELCORE_INLINE Vec<T> pow(Vec<T> x, double n) {
  if (n < 0x1p30 && n == int(n)) {
    Vec<T> power = int(n) & 1 ? x : 1;
    for (int bits = int(n) >> 1; bits > 0; bits >>= 1) {
      x = x * x;
      if (bits & 1) power = power * x;
    }
    return power;
  }
  T lanes[Vec<T>::size];
  x.store(lanes);
  for (T& lane : lanes) lane = T(std::pow(double(lane), n));
  return Vec<T>::load(lanes);
}

}  // namespace kernelcore
