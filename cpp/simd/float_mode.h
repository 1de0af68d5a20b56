// The floating-point state of one thread, set for a scope and then put back, flags included.
//
// Kernel matrices are full of tiny entries whose products are subnormal, and some CPUs take a
// hundred times longer over those. Flushing them moves no result by more than the smallest normal.
// That matters only where all the numbers at hand are tiny, so work on such numbers keeps them.
#pragma once

#include <limits>

#if defined(__x86_64__) || defined(_M_X64)
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace kernelcore {

enum class Subnormals { keep, flush };

// Among numbers of at least this size, what flushing loses is far below their rounding error.
template <class T>
inline constexpr T kSafeToFlush =
    std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon() /
    std::numeric_limits<T>::epsilon();

class FloatMode {
 public:
  FloatMode(const FloatMode&) = delete;

#if defined(__x86_64__) || defined(_M_X64)
  explicit FloatMode(Subnormals mode) : saved_(_mm_getcsr()) {
    _mm_setcsr(_MM_MASK_MASK | (mode == Subnormals::flush ? _MM_FLUSH_ZERO_ON : 0));
  }
  ~FloatMode() { _mm_setcsr(saved_); }

  static Subnormals current() {
    return _mm_getcsr() & _MM_FLUSH_ZERO_ON ? Subnormals::flush : Subnormals::keep;
  }

 private:
  unsigned saved_;
#else
  explicit FloatMode([[maybe_unused]] Subnormals mode) {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
#ifdef __aarch64__
    const unsigned long long control = mode == Subnormals::flush ? kFlushToZero : 0;
    asm volatile("msr fpcr, %0" : : "r"(control) : "memory");
#endif
  }
  ~FloatMode() { std::fesetenv(&saved_); }

  static Subnormals current() {
    unsigned long long control = 0;
#ifdef __aarch64__
    asm volatile("mrs %0, fpcr" : "=r"(control));
#endif
    return control & kFlushToZero ? Subnormals::flush : Subnormals::keep;
  }

 private:
  static constexpr unsigned long long kFlushToZero = 1 << 24;
  std::fenv_t saved_;
#endif
};

}  // namespace kernelcore
