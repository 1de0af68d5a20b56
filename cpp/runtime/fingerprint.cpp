#include "runtime/fingerprint.h"

#include <cstring>

#include "runtime/team.h"

namespace kernelcore {

// Each word is mixed with a key for its place, so that exchanging two rows changes the sum too.
std::uint64_t fingerprint(const std::byte* bytes, Index size) {
  using Word = std::uint64_t;
  constexpr Word kKeyStep = 0x9e3779b97f4a7c15;
  constexpr Index kWordsPerTask = 1 << 14, kWordSize = sizeof(Word);
  const Index words = size / kWordSize;
  Word tail = 0;
  if (size % kWordSize) std::memcpy(&tail, bytes + words * kWordSize, size % kWordSize);
  std::atomic<Word> total = tail;
  for_ranges(words, kWordsPerTask, kCopyWork / 2 * words, [&](Index first, Index count) {
    Word sum = 0, key = kKeyStep * (first + 1);
    for (Index i = first; i < first + count; ++i, key += kKeyStep) {
      Word word;
      std::memcpy(&word, bytes + i * kWordSize, kWordSize);
      const Word keyed = word ^ key;
      sum += keyed + Word(std::uint32_t(keyed)) * std::uint32_t(keyed >> 32);
    }
    total += sum;
  });
  return total;
}

}  // namespace kernelcore
