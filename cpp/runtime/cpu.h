// Which instruction sets this CPU and its operating system can run. Compiled for the baseline.
#pragma once

#ifdef _M_X64
#include <intrin.h>
#endif

namespace kernelcore {

// Their names from the slowest to the fastest, between semicolons as in a list of CMake's.
inline const char* instruction_sets() {
#if defined(__x86_64__)
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
#elif defined(_M_X64)
  const auto has = [](unsigned long long word, unsigned bits) { return (word & bits) == bits; };
  int basic[4], extended[4];
  __cpuid(basic, 1);
  __cpuidex(extended, 7, 0);
  const auto saved = has(basic[2], 1u << 27) ? _xgetbv(0) : 0;  // Registers that the OS preserves.
  const bool avx2 = has(saved, 0x6) && has(basic[2], 1u << 12) && has(extended[1], 1u << 5);
  const bool avx512 = has(saved, 0xe6) && has(extended[1], 0xd0030000);  // F, DQ, CD, BW and VL.
#else
  const bool avx2 = false, avx512 = false;
#endif
  if (!avx2) return "baseline";
  return avx512 ? "baseline;avx2;avx512" : "baseline;avx2";
}

}  // namespace kernelcore
