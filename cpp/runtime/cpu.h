// Which instruction sets this CPU and its operating system can run.
//
// The compilers' own __builtin_cpu_supports needs a runtime library that not all of them link.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(_M_X64)
#include <intrin.h>
#endif

namespace kernelcore {

#if defined(__x86_64__) || defined(_M_X64)

struct CpuId {
  std::uint32_t eax, ebx, ecx, edx;
};

inline CpuId cpu_id(int leaf, int part = 0) {
  CpuId id;
#ifdef __x86_64__
  __cpuid_count(leaf, part, id.eax, id.ebx, id.ecx, id.edx);
#else
  __cpuidex(reinterpret_cast<int*>(&id), leaf, part);
#endif
  return id;
}

// One bit for each kind of register that the operating system preserves between threads.
inline std::uint32_t saved_registers() {
#ifdef __x86_64__
  std::uint32_t low;
  asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
#else
  return std::uint32_t(_xgetbv(0));
#endif
}

inline constexpr int kBasicLeaf = 1, kExtendedLeaf = 7;

// Extensions of AVX2 and of AVX-512. Only a CPU that runs the one in question may be asked.
inline bool has_avx_vnni() {
  return cpu_id(kExtendedLeaf).eax >= 1 && cpu_id(kExtendedLeaf, 1).eax & 1u << 4;
}
inline bool has_avx512_vnni() { return cpu_id(kExtendedLeaf).ecx & 1u << 11; }
inline bool has_avx512_popcount() { return cpu_id(kExtendedLeaf).ecx & 1u << 14; }

// Their names from the slowest to the fastest, between semicolons as in a list of CMake's.
inline const char* instruction_sets() {
  constexpr std::uint32_t kFma = 1u << 12, kOsXsave = 1u << 27, kAvx = 1u << 28, kAvx2 = 1u << 5;
  // F, DQ, CD, BW and VL, all of which Microsoft's compiler may use.
  constexpr std::uint32_t kAvx512 = 1u << 16 | 1u << 17 | 1u << 28 | 1u << 30 | 1u << 31;
  // macOS reports the second only to a thread that has used them, so Intel Macs stay with AVX2.
  constexpr std::uint32_t kYmmState = 0x06, kZmmState = 0xe6;
  const auto has = [](std::uint32_t word, std::uint32_t bits) { return (word & bits) == bits; };

  if (cpu_id(0).eax < kExtendedLeaf || !has(cpu_id(kBasicLeaf).ecx, kFma | kOsXsave | kAvx))
    return "baseline";
  const std::uint32_t extended = cpu_id(kExtendedLeaf).ebx, saved = saved_registers();
  if (!has(extended, kAvx2) || !has(saved, kYmmState)) return "baseline";
  return has(extended, kAvx512) && has(saved, kZmmState) ? "baseline;avx2;avx512" : "baseline;avx2";
}

#else

inline const char* instruction_sets() { return "baseline"; }

#endif

}  // namespace kernelcore
