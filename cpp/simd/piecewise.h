// A smooth function of a positive number, from a table of polynomials.
//
// Each octave is cut into equal pieces, so the leading bits of a float are the number of its piece
// and the other bits are its place within it. No logarithm is needed. Each lane loads its own
// piece, and a transposition turns those into a vector for each term, which is quicker than
// gathers.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <span>

#include "simd/columns.h"
#include "simd/pieces.h"

namespace kernelcore {

template <class T>
class Piecewise {
  using V = Vec<T>;
  using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  using Limits = std::numeric_limits<T>;

 public:
  // The pieces cover whole octaves from 2^exponent on. Each is a polynomial, from its highest term
  // down, in the distance from its middle over the start of its octave. The function is zero below
  // the table and below the normal range, and constant above the table.
  Piecewise(int exponent, std::span<const double> terms) {
    constexpr Index per_octave = kPiecesPerOctave * kPieceTerms;
    const int first = std::max(exponent, Limits::min_exponent - 1);
    const int end = std::min(exponent + int(terms.size() / per_octave), Limits::max_exponent - 1);
    start_ = std::ldexp(T(1), first), top_ = std::nextafter(std::ldexp(T(1), end), T(0));
    const auto kept = terms.subspan((first - exponent) * per_octave, (end - first) * per_octave);
    first_piece_ = Index(std::bit_cast<Bits>(start_) >> kPlaceBits);
    const Index pieces = std::ssize(kept) / kPieceTerms;
    terms_ = Buffer<T>(pieces * kTerms);
    for (Index i = 0; i < pieces; ++i) keep(&kept[i * kPieceTerms], &terms_[i * kTerms]);
  }

  friend KERNELCORE_INLINE V look_up(const Piecewise& table, V x) {
    return table.evaluate(x).value;
  }

  struct Result {
    V value, slope;
  };
  KERNELCORE_INLINE Result evaluate(V x) const {
    const V inside = max(if_less(x, top_, x, top_), start_);  // Even if x is not a number.
    V terms[kTerms];
    load_pieces(inside, terms);
    const V in_piece = packet::por(masked(inside, (Bits(1) << kPlaceBits) - 1).p, V(1).p);
    const V offset = in_piece - (1 + 0.5 / kPiecesPerOctave);
    V value = terms[0], slope = 0;
    KERNELCORE_UNROLL
    for (int k = 1; k < kTerms; ++k) {
      slope = fma(slope, offset, value);
      value = fma(value, offset, terms[k]);
    }
    const V octave = masked(inside, std::bit_cast<Bits>(Limits::infinity()));
    return {unless_less(x, start_, value),
            unless_less(x, start_, unless_less(V(top_), x, slope / octave))};
  }

 private:
  static constexpr int kPlaceBits = Limits::digits - 1 - kOctaveBits;

  static constexpr Index kTerms = sizeof(T) == 8 ? kPieceTerms : 4;

  // A cubic meets a float. The fourth power gives way to its best fit of lower degree, and the
  // higher powers are below the rounding error.
  static void keep(const double* given, T* kept) {
    double terms[kPieceTerms];
    std::copy_n(given, kPieceTerms, terms);
    if constexpr (kTerms < kPieceTerms) {
      constexpr double reach = 0.5 / kPiecesPerOctave, square = reach * reach;
      const auto of_power = [&](int power) -> double& { return terms[kPieceTerms - 1 - power]; };
      of_power(2) += of_power(4) * square;
      of_power(0) -= of_power(4) * square * square / 8;
    }
    std::transform(std::end(terms) - kTerms, std::end(terms), kept, [](double t) { return T(t); });
  }

  static V masked(V x, Bits mask) { return packet::pand(x.p, V(std::bit_cast<T>(mask)).p); }

  // Every lane lies within the table.
  KERNELCORE_INLINE void load_pieces(V x, V* terms) const {
    T lanes[V::size];
    x.store(lanes);
#ifdef __GNUC__
    asm("" : "+m"(lanes));  // Loading a lane is cheaper than the shuffles that would extract it.
#endif
    const T* pieces[V::size];
    KERNELCORE_UNROLL
    for (Index i = 0; i < V::size; ++i) {
      const Index piece = Index(std::bit_cast<Bits>(lanes[i]) >> kPlaceBits) - first_piece_;
      pieces[i] = &terms_[piece * kTerms];
    }
    KERNELCORE_UNROLL
    for (Index k = 0; k < kTerms; k += kColumnsAtOnce<T>) load_columns(pieces, k, terms + k);
  }

  T start_, top_;
  Index first_piece_;
  Buffer<T> terms_;
};

}  // namespace kernelcore
