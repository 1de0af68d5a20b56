// The profiles of cpp/kernels/profiles.h, under their names there. Tests hold the two together.
//
// Each takes its metric, then its parameters, and then its settings.

namespace profiles {

// exp(-r) is zero well before r reaches the cap, which keeps an infinite r from making NaN.
template <class V>
INLINE V capped_root(V square) {
  return sqrt(at_most(square, T(1e6)));
}

struct gaussian {
  template <class V>
  static INLINE V of(V r2) {
    return decay(r2, 0.5);
  }
};

struct matern12 {
  template <class V>
  static INLINE V of(V r2) {
    return decay(sqrt(r2), 1);
  }
};

struct matern32 {
  template <class V>
  static INLINE V of(V r2) {
    constexpr double root_of_3 = 1.7320508075688772;
    const V r = capped_root(r2);
    return fma(r, V(root_of_3), V(1)) * decay(r, root_of_3);
  }
};

struct matern52 {
  template <class V>
  static INLINE V of(V r2) {
    constexpr double root_of_5 = 2.2360679774997897;
    const V r = capped_root(r2);
    return fma(fma(r, V(5. / 3), V(root_of_5)), r, V(1)) * decay(r, root_of_5);
  }
};

struct matern {
  template <class V>
  static INLINE V of(V r2, Piecewise minus_logarithm) {
    return decay(at_least(minus_logarithm.at(r2), T(0)), 1);
  }
};

struct rational_quadratic {
  template <class V>
  static INLINE V of(V r2, V alpha) {
    return decay(alpha * log1p(r2 * (V(0.5) / alpha)), 1);
  }
};

struct exp_sine_squared {
  template <class V>
  static INLINE V of(V r2, V length, V period) {
    const V turns = sqrt(at_most(r2, T(1e38))) / period;
    return decay(V(1) / (length * length) * squared_sin_pi(turns), 2);
  }
};

struct equal {
  template <class V>
  static INLINE V of(V distance) {
    return V(value_of(distance) < kLeastNormal ? 1 : 0);
  }
};

struct chi2 {
  template <class V>
  static INLINE V of(V distance) {
    return decay(distance, 1);
  }
};

struct additive_chi2 {
  template <class V>
  static INLINE V of(V distance) {
    return -distance;
  }
};

struct laplacian {
  template <class V>
  static INLINE V of(V distance) {
    return decay(distance, 1);
  }
};

struct linear {
  template <class V>
  static INLINE V of(V dot) {
    return dot;
  }
};

struct polynomial {
  template <class V>
  static INLINE V of(V dot, V gamma, V coef0, V degree) {
    return raised(fma(gamma, dot, coef0), degree);
  }
};

struct sigmoid {
  template <class V>
  static INLINE V of(V dot, V gamma, V coef0) {
    return tanh(fma(gamma, dot, coef0));
  }
};

}  // namespace profiles
