// Exact sums over the features of points that are bytes or bits.
//
// Several features are packed into a word, and a vector holds one word of each of several points.
// So the loop is that of tile/micro_kernel.h: it broadcasts a word of each row against a panel.
// The instructions for one step differ far more between CPUs than those for floats do, and the best
// are extensions that some CPUs of an instruction set lack. They are chosen at run time, which
// never changes a result, since the sums are exact.
#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/matrix.h"

namespace kernelcore {

// How the features of a point lie in its words. The last word is filled up with zeros.
enum class Encoding {
  bits,            // 32 in a word of four bytes.
  nibbles,         // 16 bits in such a word, in the lower halves of its bytes.
  unsigned_bytes,  // Four in a word. Signed values are raised by 128.
  signed_bytes,    // Four in a word. Unsigned values are lowered by 128.
  shorts,          // Two in a word.
  long_bytes,      // As unsigned_bytes, but eight in a word of eight bytes.
};
inline constexpr int kEncodings = 6;

constexpr Index word_bytes(Encoding encoding) { return encoding == Encoding::long_bytes ? 8 : 4; }

constexpr Index features_in_word(Encoding encoding) {
  constexpr Index counts[kEncodings] = {32, 16, 4, 4, 2, 8};
  return counts[int(encoding)];
}

// The rows of a register tile.
inline constexpr int kWordRows = 6;

enum class WordSum { products, products_of_bits, absolute_differences };

struct WordKernel {
  std::string_view name;
  Encoding rows, columns;
  Index most_words;  // In one call, so that no sum overflows.
  double work;       // Of one feature, in multiply-adds of float64.
  // Sums the words from `begin` to `end`, for `count` rows against one panel. There are kWordRows
  // row pointers, of which the last may repeat. `sums` gets a row of panel width for each, in which
  // each sum takes the room of a word and lies in its first four bytes.
  void (*fold)(const std::byte* const* rows, Index count, const std::byte* panel, Index begin,
               Index end, std::int32_t* sums);
};

// The fastest one that this CPU runs, or null if the instruction set has none.
const WordKernel* word_kernel(WordSum sum);

// Tests and the benchmark turn the extensions off, to reach the kernels of CPUs that lack them.
void allow_extensions(bool allowed);

}  // namespace kernelcore
