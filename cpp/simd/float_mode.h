// The floating-point state of one thread, set for a scope and then put back, flags included.
//
// Kernel matrices are full of tiny entries whose products are subnormal, and some CPUs take a
// hundred times longer over those. Flushing them moves no result by more than the smallest normal.
#pragma once

#if defined(__x86_64__) || defined(_M_X64)
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace kernelcore {

enum class Subnormals { keep, flush };

class FloatMode {
 public:
  FloatMode(const FloatMode&) = delete;

#if defined(__x86_64__) || defined(_M_X64)
  explicit FloatMode(Subnormals mode) : saved_(_mm_getcsr()) {
    _mm_setcsr(_MM_MASK_MASK | (mode == Subnormals::flush ? _MM_FLUSH_ZERO_ON : 0));
  }
  ~FloatMode() { _mm_setcsr(saved_); }

 private:
  unsigned saved_;
#else
  explicit FloatMode([[maybe_unused]] Subnormals mode) {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
#ifdef __aarch64__
    const unsigned long long control = mode == Subnormals::flush ? 1 << 24 : 0;
    asm volatile("msr fpcr, %0" : : "r"(control) : "memory");
#endif
  }
  ~FloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
#endif
};

}  // namespace kernelcore
