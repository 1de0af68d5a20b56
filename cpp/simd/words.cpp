#include "simd/words.h"

#include <atomic>

#if defined(__x86_64__) || defined(_M_X64)
#include "simd/words_x86.h"
#elif defined(__aarch64__)
#include "simd/words_arm.h"
#else
#include "simd/word_loop.h"

namespace kernelcore {
inline WordKernels word_kernels(bool /*with_extensions*/) { return {}; }
}  // namespace kernelcore
#endif

namespace kernelcore {
namespace {

// In a virtual machine, asking the CPU takes tens of microseconds. So it is asked once.
const WordKernels plain_kernels = word_kernels(false), extended_kernels = word_kernels(true);
std::atomic<const WordKernels*> allowed_kernels = &extended_kernels;

}  // namespace

const WordKernel* word_kernel(WordSum sum) {
  const WordKernels& kernels = *allowed_kernels.load();
  if (sum == WordSum::products) return kernels.products;
  return sum == WordSum::products_of_bits ? kernels.products_of_bits : kernels.absolute_differences;
}

void allow_extensions(bool allowed) {
  allowed_kernels = allowed ? &extended_kernels : &plain_kernels;
}

}  // namespace kernelcore
