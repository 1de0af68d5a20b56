// Some profiles of cpp/kernels/profiles.h, under their names there. Tests hold the two together.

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

struct linear {
  template <class V>
  static INLINE V of(V dot) {
    return dot;
  }
};

}  // namespace profiles
