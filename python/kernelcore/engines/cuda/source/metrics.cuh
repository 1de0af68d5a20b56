// Metrics: sums over the features of two points, as in cpp/kernels/metrics.h.
//
// A scale multiplies the difference and not the points, which would lose the digits that tell two
// close, large numbers apart. `power` is that of the scale in a term.

struct DotProduct {
  static constexpr int power = 0;
  static INLINE T step(T sum, T x, T y, T) { return fma(x, y, sum); }
};

struct SquaredDistance {
  static constexpr int power = 2;
  static INLINE T step(T sum, T x, T y, T scale) {
    const T difference = (x - y) * scale;
    return fma(difference, difference, sum);
  }
};

struct ManhattanDistance {
  static constexpr int power = 1;
  static INLINE T step(T sum, T x, T y, T scale) { return fma(fabs(x - y), scale, sum); }
};

struct ChiSquared {
  static constexpr int power = 1;
  static INLINE T step(T sum, T x, T y, T scale) {
    // A sixteenth of x + y never overflows, and its reciprocal is normal.
    constexpr T sixteenth = T(0.0625);
    const T part = at_least(sixteenth * x + sixteenth * y, kLeastNormal);
    return fma((x - y) * (sixteenth * scale), quotient(x - y, part), sum);
  }
};

constexpr int kNone = -1;  // In place of a slot, or of the place of a number.

// A metric that the thread sums by itself. `kFeatures` is 0 where they are too many to unroll. If
// they share a scale, the number at `kFactor` multiplies the finished sum.
template <class Kind, int kLeaf, int kFeatures, int kFactor>
struct Summed {
  static constexpr int leaf = kLeaf, power = Kind::power;

  static INLINE T scale(const Arguments& arguments, int k) {
    return kFactor == kNone ? arguments.leaves[kLeaf].scales[k] : T(1);
  }

  static INLINE T factor(const Arguments& arguments) {
    if constexpr (kFactor == kNone) {
      return 1;
    } else {
      return arguments.numbers[kFactor];
    }
  }

  template <class Visit>
  static INLINE void each_feature(const Arguments& arguments, const Visit& visit) {
    if constexpr (kFeatures > 0) {
#pragma unroll
      for (int k = 0; k < kFeatures; ++k) visit(k);
    } else {
      for (int k = 0; k < arguments.leaves[kLeaf].features; ++k) visit(k);
    }
  }

  // Adds one feature's terms, without the factor.
  static INLINE void add(const Arguments& arguments, const Place& place, int k, Tile& sums) {
    const Edges<T> edges = feature_of(arguments.leaves[kLeaf], place, k);
    const T own_scale = scale(arguments, k);
    each_entry([&](int i, int j) {
      sums.at[i][j] = Kind::step(sums.at[i][j], edges.own[i], edges.passing.at[j], own_scale);
    });
  }

  static INLINE Tile values(const Arguments& arguments, const Place& place) {
    Tile sums = filled(0);
    if constexpr (kFeatures > 0) {
      each_feature(arguments, [&](int k) { add(arguments, place, k, sums); });
    } else {
      // Summing in chunks bounds the error of d terms by kChunk + d / kChunk roundings.
      constexpr int kChunk = 16 * sizeof(T);
      const int features = int(arguments.leaves[kLeaf].features);
      for (int first = 0; first < features; first += kChunk) {
        const int end = first + kChunk < features ? first + kChunk : features;
        Tile chunk = filled(0);
#pragma unroll 4
        for (int k = first; k < end; ++k) add(arguments, place, k, chunk);
        sums = sums + chunk;
      }
    }
    return sums * filled(factor(arguments));
  }
};

// The dot products of a tile, which cuBLAS has stored as `Number`.
template <class Number>
struct StoredDots {
  const Number* first;
  Index stride;
  const Place& place;

  INLINE StoredDots(const Leaf& leaf, const Place& own_place)
      : first(static_cast<const Number*>(leaf.dots) + own_place.passing * leaf.dots_stride),
        stride(leaf.dots_stride),
        place(own_place) {}
  INLINE Number at(int i, int j) const { return first[j * stride + place.own[i]]; }
};

// Those of the centred points, which the thread sums in half the steps of their distances.
struct SummedDots {
  Tile sums = filled(0);

  INLINE SummedDots(const Leaf& leaf, const Place& place) {
    const T *own = leaf.own.centred, *passing = leaf.passing.centred;
#pragma unroll 4
    for (int k = 0; k < int(leaf.features); ++k) {
      const Edges<T> edges(own + k * leaf.own.stride, passing + k * leaf.passing.stride, place);
      each_entry([&](int i, int j) {
        sums.at[i][j] = fma(edges.own[i], edges.passing.at[j], sums.at[i][j]);
      });
    }
  }
  INLINE T at(int i, int j) const { return sums.at[i][j]; }
};

template <class Direct, class Dots>
struct Multiplied {
  static constexpr int leaf = Direct::leaf;

  static INLINE Tile values(const Arguments& arguments, const Place& place) {
    const Dots dots(arguments.leaves[leaf], place);
    return tile_of([&](int i, int j) { return T(dots.at(i, j)); });
  }
};

// Squared distances from the dot products of centred and scaled points, as |u|^2 + |v|^2 - 2 u.v.
// Wherever that is less than the share at `kShare` of the two norms, the direct sum replaces it.
template <class Direct, class Dots, int kShare>
struct Expanded {
  static INLINE Tile values(const Arguments& arguments, const Place& place) {
    const Leaf& leaf = arguments.leaves[Direct::leaf];
    const Dots dots(leaf, place);
    using Number = decltype(dots.at(0, 0));
    const Edges<Number> norms(leaf.own.extra, leaf.passing.extra, place);
    constexpr T doubtful = -1;
    bool has_doubts = false;
    const Tile expanded = tile_of([&](int i, int j) {
      const Number both = norms.own[i] + norms.passing.at[j];
      const Number r2 = fma(dots.at(i, j), Number(-2), both);
      const bool is_trusted = r2 > Number(arguments.numbers[kShare]) * both;
      has_doubts |= !is_trusted;
      return is_trusted ? T(r2) : doubtful;
    });
    if (!has_doubts) return expanded;
    const Tile direct = Direct::values(arguments, place);
    return tile_of([&](int i, int j) {
      return expanded.at[i][j] == doubtful ? direct.at[i][j] : expanded.at[i][j];
    });
  }
};
