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

template <class Number>
INLINE Number dot_at(const Leaf& leaf, const Place& place, int i, int j) {
  const Number* dots = static_cast<const Number*>(leaf.dots);
  return dots[(place.passing + j) * leaf.dots_stride + place.own[i]];
}

// Dot products that cuBLAS has computed.
template <class Direct>
struct Multiplied {
  static constexpr int leaf = Direct::leaf;

  static INLINE Tile values(const Arguments& arguments, const Place& place) {
    return tile_of([&](int i, int j) { return dot_at<T>(arguments.leaves[leaf], place, i, j); });
  }
};

// Squared distances from the dot products of centred and scaled points, as |u|^2 + |v|^2 - 2 u.v.
// Wherever that is less than the share at `kShare` of the two norms, the direct sum replaces it.
template <class Direct, class Number, int kShare>
struct Expanded {
  static INLINE Tile values(const Arguments& arguments, const Place& place) {
    const Leaf& leaf = arguments.leaves[Direct::leaf];
    const Edges<Number> norms(leaf.own.extra, leaf.passing.extra, place);
    constexpr T doubtful = -1;
    bool has_doubts = false;
    const Tile expanded = tile_of([&](int i, int j) {
      const Number both = norms.own[i] + norms.passing.at[j];
      const Number r2 = fma(dot_at<Number>(leaf, place, i, j), Number(-2), both);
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
