// Tile sizes: the only data that differ between instruction sets.
#pragma once

#include "simd/vec.h"
#include "tile/sizes.h"

namespace kernelcore {

// The register tile is kPanelRows x kPanelVectors vectors: three quarters of the registers.
inline constexpr int kPanelVectors = kRegisters / 8;
template <class T>
inline constexpr Index kPanelCols = kPanelVectors * Vec<T>::size;

// Over many chunks of features, the rows of a tile whose sums and operands stay in L2 together.
// CPUs with 16 registers tend to have half the L2 of the others.
inline constexpr Index kBand = kRegisters > 16 ? kBlock : kBlock / 2;

// Features summed in registers before they are added to the tile. This keeps a panel in L1, and it
// bounds the rounding error of a sum of d terms by kChunk + d / kChunk roundings.
template <class T>
inline constexpr Index kChunk = 16 * sizeof(T);

}  // namespace kernelcore
