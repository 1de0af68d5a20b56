// The steps of the word kernels on x86, at the vector width of the module.
#pragma once

#include <immintrin.h>

#include "runtime/cpu.h"
#include "simd/word_loop.h"

namespace kernelcore {

#if defined(__AVX512F__)
using IntegerVector = __m512i;
#define KERNELCORE_X86(name) _mm512_##name
#define KERNELCORE_X86_WHOLE(name) _mm512_##name##_si512
#elif defined(__AVX2__)
using IntegerVector = __m256i;
#define KERNELCORE_X86(name) _mm256_##name
#define KERNELCORE_X86_WHOLE(name) _mm256_##name##_si256
#else
using IntegerVector = __m128i;
#define KERNELCORE_X86(name) _mm_##name
#define KERNELCORE_X86_WHOLE(name) _mm_##name##_si128
#endif

// GCC copies a sum between registers at every step if its type has lanes of another size than the
// instruction's, and the types of the intrinsics all have lanes of 64 bits.
#ifdef __GNUC__
template <class Lane>
using LanesOf [[gnu::vector_size(sizeof(IntegerVector))]] = Lane;
#else
template <class Lane>
using LanesOf = IntegerVector;
#endif

template <class Lane>
struct X86Step {
  using Lanes = LanesOf<Lane>;
  using Raw = IntegerVector;

  static Lanes load(const std::byte* from) {
    return Lanes(KERNELCORE_X86_WHOLE(loadu)(reinterpret_cast<const Raw*>(from)));
  }
  static void store(Lanes values, std::int32_t* to) {
    KERNELCORE_X86_WHOLE(storeu)(reinterpret_cast<Raw*>(to), Raw(values));
  }
  static Lanes broadcast(std::uint32_t word) { return Lanes(KERNELCORE_X86(set1_epi32)(word)); }
  static Lanes broadcast(std::uint64_t word) {
#ifdef __AVX512F__
    return Lanes(_mm512_set1_epi64(word));
#else
    return Lanes(KERNELCORE_X86(set1_epi64x)(word));
#endif
  }
  static Lanes widened(Lanes sum) { return sum; }
};

// The multiply-add of bytes saturates, so without VNNI the features are widened beforehand.
struct ShortProducts : X86Step<unsigned> {
  static constexpr auto name = "widening multiply-adds";
  static constexpr Encoding rows = Encoding::shorts, columns = rows;
  static constexpr Index most_words = kMostProducts / 2;
  static constexpr double instructions = 1.5;  // More ports can add than can multiply.
  static Lanes add(Lanes sum, Lanes x, Lanes y) {
    return Lanes(KERNELCORE_X86(add_epi32)(Raw(sum), KERNELCORE_X86(madd_epi16)(Raw(x), Raw(y))));
  }
};

struct AbsoluteDifferences : X86Step<unsigned long long> {
  static constexpr auto name = "sums of absolute differences";
  static constexpr Encoding rows = Encoding::long_bytes, columns = rows;
  static constexpr Index most_words = kMostProducts;
  static constexpr double instructions = 2;
  static Lanes add(Lanes sum, Lanes x, Lanes y) {
    return Lanes(KERNELCORE_X86(add_epi64)(Raw(sum), KERNELCORE_X86(sad_epu8)(Raw(x), Raw(y))));
  }
};

#ifdef __AVX2__

// Counts the ones of each nibble by looking it up in a register. The counts add up in bytes.
struct NibbleCounts : X86Step<unsigned char> {
  static constexpr auto name = "nibble tables";
  static constexpr Encoding rows = Encoding::nibbles, columns = rows;
  static constexpr Index most_words = 255 / 4;
  static constexpr double instructions = 2;
  static Lanes add(Lanes sum, Lanes x, Lanes y) {
    const __m128i counts = _mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4);
#ifdef __AVX512F__
    const Raw table = _mm512_broadcast_i32x4(counts);
#else
    const Raw table = _mm256_broadcastsi128_si256(counts);
#endif
    const Raw shared = KERNELCORE_X86_WHOLE (and)(Raw(x), Raw(y));
    return Lanes(KERNELCORE_X86(add_epi8)(Raw(sum), KERNELCORE_X86(shuffle_epi8)(table, shared)));
  }
  static Lanes widened(Lanes sum) {
    const Raw pairs = KERNELCORE_X86(maddubs_epi16)(Raw(sum), KERNELCORE_X86(set1_epi8)(1));
    return Lanes(KERNELCORE_X86(madd_epi16)(pairs, KERNELCORE_X86(set1_epi16)(1)));
  }
};

#endif

#if defined(__AVX512F__)
#define KERNELCORE_VNNI "avx512vnni"
#elif defined(__AVX2__) && (__GNUC__ >= 11 || __clang_major__ >= 13 || _MSC_VER >= 1930)
#define KERNELCORE_VNNI "avxvnni"
#endif

#ifdef KERNELCORE_VNNI

struct VnniProducts : X86Step<int> {
  static constexpr auto name = "VNNI";
  static constexpr Encoding rows = Encoding::unsigned_bytes, columns = Encoding::signed_bytes;
  static constexpr Index most_words = kMostProducts / 4;
  static constexpr double instructions = 1;
  KERNELCORE_WITH(KERNELCORE_VNNI) static Lanes add(Lanes sum, Lanes x, Lanes y) {
#ifdef __AVX512F__
    return Lanes(_mm512_dpbusd_epi32(Raw(sum), Raw(x), Raw(y)));
#else
    return Lanes(_mm256_dpbusd_avx_epi32(Raw(sum), Raw(x), Raw(y)));
#endif
  }
  template <class... Arguments>
  KERNELCORE_WITH(KERNELCORE_VNNI)
  static void fold(Arguments... arguments) {
    fold_words<VnniProducts>(arguments...);
  }
};

#endif

#ifdef __AVX512F__

struct Popcounts : X86Step<unsigned> {
  static constexpr auto name = "vector popcount";
  static constexpr Encoding rows = Encoding::bits, columns = rows;
  static constexpr Index most_words = kMostProducts;
  static constexpr double instructions = 2;
  KERNELCORE_WITH("avx512vpopcntdq") static Lanes add(Lanes sum, Lanes x, Lanes y) {
    return Lanes(_mm512_add_epi32(Raw(sum), _mm512_popcnt_epi32(_mm512_and_epi32(Raw(x), Raw(y)))));
  }
  template <class... Arguments>
  KERNELCORE_WITH("avx512vpopcntdq")
  static void fold(Arguments... arguments) {
    fold_words<Popcounts>(arguments...);
  }
};

#endif

inline WordKernels word_kernels([[maybe_unused]] bool with_extensions) {
  static constexpr WordKernel shorts = kernel_of<ShortProducts>();
  static constexpr WordKernel differences = kernel_of<AbsoluteDifferences>();
  WordKernels kernels{.products = &shorts, .absolute_differences = &differences};
#ifdef __AVX2__
  static constexpr WordKernel nibbles = kernel_of<NibbleCounts>();
  kernels.products_of_bits = &nibbles;
#endif
#ifdef KERNELCORE_VNNI
  static constexpr WordKernel vnni = kernel_of<VnniProducts>(VnniProducts::fold);
  const bool has_vnni = sizeof(IntegerVector) == 64 ? has_avx512_vnni() : has_avx_vnni();
  if (with_extensions && has_vnni) kernels.products = &vnni;
#endif
#ifdef __AVX512F__
  static constexpr WordKernel popcounts = kernel_of<Popcounts>(Popcounts::fold);
  if (with_extensions && has_avx512_popcount()) kernels.products_of_bits = &popcounts;
#endif
  return kernels;
}

}  // namespace kernelcore
