// The tile sizes that are the same on every instruction set. The others are in tile/shape.h.
#pragma once

#include "runtime/matrix.h"

namespace kernelcore {

// The height of a register tile.
inline constexpr int kPanelRows = 6;
// The side of a cache tile, which fits L2 and is a multiple of every register tile.
inline constexpr Index kBlock = 192;
// The height of a tile that fits L1.
inline constexpr Index kStrip = 12;

}  // namespace kernelcore
