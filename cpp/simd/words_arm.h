// The steps of the word kernels on 64-bit Arm.
#pragma once

#include <arm_neon.h>

#include "simd/word_loop.h"

// Where the compiler cannot count on the dot instructions, as it can on a Mac, Linux is asked.
#if defined(__ARM_FEATURE_DOTPROD)
#define KERNELCORE_WITH_DOT
#elif defined(__linux__) && __clang_major__ >= 16
#define KERNELCORE_WITH_DOT KERNELCORE_WITH("dotprod")
#elif defined(__linux__) && !defined(__clang__)
#define KERNELCORE_WITH_DOT KERNELCORE_WITH("arch=armv8.2-a+dotprod")
#endif

#ifdef __linux__
#include <sys/auxv.h>
#endif

namespace kernelcore {

struct NeonStep {
  using Lanes = uint32x4_t;
  static constexpr Encoding rows = Encoding::unsigned_bytes, columns = rows;

  static uint8x16_t bytes(Lanes lanes) { return vreinterpretq_u8_u32(lanes); }
  static Lanes load(const std::byte* from) {
    return vreinterpretq_u32_u8(vld1q_u8(reinterpret_cast<const std::uint8_t*>(from)));
  }
  static void store(Lanes values, std::int32_t* to) {
    vst1q_s32(to, vreinterpretq_s32_u32(values));
  }
  static Lanes broadcast(std::uint32_t word) { return vdupq_n_u32(word); }
  static Lanes widened(Lanes sum) { return sum; }
};

struct ByteProducts : NeonStep {
  static constexpr auto name = "widening multiply-adds";
  static constexpr Index most_words = kMostProducts / 4;
  static constexpr double instructions = 6;
  static Lanes add(Lanes sum, Lanes x, Lanes y) {
    const uint16x8_t first = vmull_u8(vget_low_u8(bytes(x)), vget_low_u8(bytes(y)));
    const uint16x8_t second = vmull_high_u8(bytes(x), bytes(y));
    return vaddq_u32(sum, vpaddq_u32(vpaddlq_u16(first), vpaddlq_u16(second)));
  }
};

// The differences add up in pairs, in 16 bits.
struct AbsoluteDifferences : NeonStep {
  static constexpr auto name = "sums of absolute differences";
  static constexpr Index most_words = 65535 / (2 * 255);
  static constexpr double instructions = 2;
  static Lanes add(Lanes sum, Lanes x, Lanes y) {
    const uint8x16_t differences = vabdq_u8(bytes(x), bytes(y));
    return vreinterpretq_u32_u16(vpadalq_u8(vreinterpretq_u16_u32(sum), differences));
  }
  static Lanes widened(Lanes sum) { return vpaddlq_u16(vreinterpretq_u16_u32(sum)); }
};

// The counts add up in bytes.
struct Popcounts : NeonStep {
  static constexpr auto name = "vector popcount";
  static constexpr Encoding rows = Encoding::bits, columns = rows;
  static constexpr Index most_words = 255 / 8;
  static constexpr double instructions = 3;
  static Lanes add(Lanes sum, Lanes x, Lanes y) {
    return vreinterpretq_u32_u8(vaddq_u8(bytes(sum), vcntq_u8(bytes(vandq_u32(x, y)))));
  }
  static Lanes widened(Lanes sum) { return vpaddlq_u16(vpaddlq_u8(bytes(sum))); }
};

#ifdef KERNELCORE_WITH_DOT

struct DotProducts : NeonStep {
  static constexpr auto name = "dot instructions";
  static constexpr Index most_words = kMostProducts / 4;
  static constexpr double instructions = 1;
  KERNELCORE_WITH_DOT static Lanes add(Lanes sum, Lanes x, Lanes y) {
    return vdotq_u32(sum, bytes(x), bytes(y));
  }
  template <class... Arguments>
  KERNELCORE_WITH_DOT static void fold(Arguments... arguments) {
    fold_words<DotProducts>(arguments...);
  }
};

inline bool has_dot_instructions() {
#ifdef __ARM_FEATURE_DOTPROD
  return true;
#else
  return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#endif
}

#endif

inline WordKernels word_kernels([[maybe_unused]] bool with_extensions) {
  static constexpr WordKernel bytes = kernel_of<ByteProducts>();
  static constexpr WordKernel popcounts = kernel_of<Popcounts>();
  static constexpr WordKernel differences = kernel_of<AbsoluteDifferences>();
  WordKernels kernels{&bytes, &popcounts, &differences};
#ifdef KERNELCORE_WITH_DOT
  static constexpr WordKernel dots = kernel_of<DotProducts>(DotProducts::fold);
  if (with_extensions && has_dot_instructions()) kernels.products = &dots;
#endif
  return kernels;
}

}  // namespace kernelcore
