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

#include "simd/pieces.h"
#include "simd/vec.h"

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
    last_piece_ = Bits(kept.size() / kPieceTerms - 1);
    terms_ = Buffer<T>(kept.size() + V::size);  // A vector may be longer than the last piece.
    std::fill_n(std::ranges::transform(kept, terms_.data(), [](double t) { return T(t); }).out,
                V::size, T(0));
  }

  friend KERNELCORE_INLINE V look_up(const Piecewise& table, V x) {
    return table.evaluate(x).value;
  }

  struct Result {
    V value, slope;
  };
  KERNELCORE_INLINE Result evaluate(V x) const {
    const V inside = min(x, top_);
    V terms[kPieceTerms];
    load_pieces(inside, terms);
    const V in_piece = packet::por(masked(inside, (Bits(1) << kPlaceBits) - 1).p, V(1).p);
    const V offset = in_piece - (1 + 0.5 / kPiecesPerOctave);
    V value = terms[0], slope = 0;
    KERNELCORE_UNROLL
    for (int k = 1; k < kPieceTerms; ++k) {
      slope = fma(slope, offset, value);
      value = fma(value, offset, terms[k]);
    }
    const V octave = masked(inside, std::bit_cast<Bits>(Limits::infinity()));
    return {unless_less(x, start_, value),
            unless_less(x, start_, unless_less(V(top_), x, slope / octave))};
  }

 private:
  static constexpr int kPlaceBits = Limits::digits - 1 - kOctaveBits;
  static constexpr Index kTermsPerLoad = std::min<Index>(V::size, kPieceTerms);

  static V masked(V x, Bits mask) { return packet::pand(x.p, V(std::bit_cast<T>(mask)).p); }

  // Any lane that is outside the table gets the last piece, even if it is not a number.
  KERNELCORE_INLINE void load_pieces(V x, V* terms) const {
    T lanes[V::size];
    x.store(lanes);
    const T* pieces[V::size];
    KERNELCORE_UNROLL
    for (Index i = 0; i < V::size; ++i) {
      const Bits piece =
          (std::bit_cast<Bits>(lanes[i]) - std::bit_cast<Bits>(start_)) >> kPlaceBits;
      pieces[i] = &terms_[std::min(piece, last_piece_) * kPieceTerms];
    }
    KERNELCORE_UNROLL
    for (Index first = 0; first < kPieceTerms; first += V::size) {
      packet::PacketBlock<typename V::Packet, V::size> square;
      KERNELCORE_UNROLL
      for (Index i = 0; i < V::size; ++i) square.packet[i] = V::load(pieces[i] + first).p;
      packet::ptranspose(square);
      KERNELCORE_UNROLL
      for (Index k = 0; k < kTermsPerLoad; ++k) {
        terms[first + k] = square.packet[k];
      }
    }
  }

  T start_, top_;
  Bits last_piece_;
  Buffer<T> terms_;
};

}  // namespace kernelcore
