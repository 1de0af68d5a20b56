// The layout of the tables that Python makes and simd/piecewise.h reads.
#pragma once

namespace kernelcore {

// With these, a function whose only singularity is at zero is met to the last digit of a double.
inline constexpr int kOctaveBits = 4, kPiecesPerOctave = 1 << kOctaveBits, kPieceTerms = 8;

template <class T>
class Piecewise;

}  // namespace kernelcore
