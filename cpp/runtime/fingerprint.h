// A checksum at the speed of memory, by which a model notices that its samples were edited.
#pragma once

#include <cstdint>

#include "runtime/matrix.h"

namespace kernelcore {

std::uint64_t fingerprint(const std::byte* bytes, Index size);

}  // namespace kernelcore
