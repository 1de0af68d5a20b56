// The loop of every word kernel, around a step that an instruction set provides.
//
// A step has the `name`, `rows`, `columns` and `most_words` of its kernel, and `instructions`,
// which is the number that it takes. add(sum, x, y) adds the terms of one word, and widened(sum)
// gathers the parts of each lane's sum into 32 bits.
#pragma once

#include <cstring>

#include "simd/vec.h"
#include "simd/words.h"

namespace kernelcore {

// Lets one function use an extension. Microsoft's compiler needs no permission.
#if defined(_MSC_VER) && !defined(__clang__)
#define KERNELCORE_WITH(extension)
#else
#define KERNELCORE_WITH(extension) __attribute__((target(extension)))
#endif

// With kWordRows, the sums take three quarters of the registers.
inline constexpr int kWordVectors = kRegisters / 8;

// The most products of two bytes that add up within 31 bits, rounded down to a power of two.
inline constexpr Index kMostProducts = 1 << 15;

template <class Step, int Rows>
KERNELCORE_INLINE void fold_word_rows(const std::byte* const* rows, const std::byte* panel,
                                      Index begin, Index end, std::int32_t* sums) {
  using Lanes = typename Step::Lanes;
  using Word = std::conditional_t<word_bytes(Step::rows) == 8, std::uint64_t, std::uint32_t>;
  Lanes totals[Rows][kWordVectors];
  KERNELCORE_UNROLL
  for (int i = 0; i < Rows * kWordVectors; ++i) {
    totals[i / kWordVectors][i % kWordVectors] = Step::broadcast(Word(0));
  }
  for (Index k = begin; k < end; ++k) {
    Lanes y[kWordVectors];
    KERNELCORE_UNROLL
    for (int j = 0; j < kWordVectors; ++j) {
      y[j] = Step::load(panel + (k * kWordVectors + j) * sizeof(Lanes));
    }
    KERNELCORE_UNROLL
    for (int i = 0; i < Rows; ++i) {
      Word word;
      std::memcpy(&word, rows[i] + k * sizeof(Word), sizeof(Word));
      const Lanes x = Step::broadcast(word);
      KERNELCORE_UNROLL
      for (int j = 0; j < kWordVectors; ++j) totals[i][j] = Step::add(totals[i][j], x, y[j]);
    }
  }
  KERNELCORE_UNROLL
  for (int i = 0; i < Rows * kWordVectors; ++i) {
    Step::store(Step::widened(totals[i / kWordVectors][i % kWordVectors]),
                sums + i * Vec<float>::size);
  }
}

// As WordKernel::fold. A step that needs an extension calls this from a function that may use it.
template <class Step>
KERNELCORE_INLINE void fold_words(const std::byte* const* rows, Index count, const std::byte* panel,
                                  Index begin, Index end, std::int32_t* sums) {
  static_assert(sizeof(typename Step::Lanes) == sizeof(Vec<float>));
  if (count == 1) return fold_word_rows<Step, 1>(rows, panel, begin, end, sums);
  fold_word_rows<Step, kWordRows>(rows, panel, begin, end, sums);
}

template <class Step>
constexpr WordKernel kernel_of(decltype(WordKernel::fold) fold = fold_words<Step>) {
  constexpr double features_in_double = 8 / word_bytes(Step::rows) * features_in_word(Step::rows);
  return {.name = Step::name,
          .rows = Step::rows,
          .columns = Step::columns,
          .most_words = Step::most_words,
          .work = Step::instructions / features_in_double,
          .fold = fold};
}

// The kernels of an instruction set, of which any may be null.
struct WordKernels {
  const WordKernel *products = nullptr, *products_of_bits = nullptr,
                   *absolute_differences = nullptr;
};

}  // namespace kernelcore
