// The nodes of a formula. The lowering nests them into one type, which the compiler fuses.
//
// `values` gives a node's tile. `differentiate` adds the derivatives of the weighted sum of that
// tile to the slots that the lowering has given the node, as engines/_slots.py lays them out.

template <int kPlace, int kSlot>
struct Number {
  static constexpr int slot = kSlot;

  static INLINE T get(const Arguments& arguments) { return arguments.numbers[kPlace]; }
  static INLINE Dual seeded(const Arguments& arguments, int wanted) {
    return {get(arguments), T(kSlot != kNone && kSlot == wanted)};
  }

  static INLINE Tile values(const Arguments& arguments, const Place&) {
    return filled(get(arguments));
  }
  static INLINE void differentiate(const Arguments&, const Place&, const Tile& weights, T* sums) {
    if constexpr (kSlot != kNone) sums[kSlot] += total(weights);
  }
};

// A profile's table. The numbers from `kPlace` on are its first octave and its count of them.
template <int kLeaf, int kPlace>
struct Table {
  static constexpr int slot = kNone;

  static INLINE Piecewise get(const Arguments& arguments) {
    const T* numbers = arguments.numbers;
    return {arguments.leaves[kLeaf].table, int(numbers[kPlace]), int(numbers[kPlace + 1])};
  }
  static INLINE Piecewise seeded(const Arguments& arguments, int) { return get(arguments); }
};

// The slots of the logarithms of a metric's scales, and of the periods of the circles that its
// points lie on. Each is the first of one for each feature, if `kByFeature`.
template <int kOfScales, int kOfPeriod, bool kByFeature>
struct MetricSlots {
  // `slopes` are the derivatives of the weighted sum in the values of the metric.
  template <class Metric>
  static INLINE void add(const Arguments& arguments, const Place& place, const Tile& metric,
                         const Tile& slopes, T* sums) {
    if constexpr (kByFeature) {
      const Tile scaled = slopes * filled(Metric::power * Metric::factor(arguments));
      Metric::each_feature(arguments, [&](int k) {
        if constexpr (kOfScales != kNone) {
          Tile terms = filled(0);
          Metric::add(arguments, place, k, terms);
          sums[kOfScales + k] += total(scaled * terms);
        }
        if constexpr (kOfPeriod != kNone) {
          const T scale = Metric::scale(arguments, k);
          const Tile moves = drifts(arguments.leaves[Metric::leaf], place, k);
          sums[kOfPeriod + k] += scale * scale * total(scaled * moves);
        }
      });
    } else if constexpr (kOfScales != kNone) {
      sums[kOfScales] += Metric::power * total(slopes * metric);
    }
  }

  // How fast half of each squared difference in one feature grows as the points move.
  static INLINE Tile drifts(const Leaf& leaf, const Place& place, int k) {
    const Edges<T> at = feature_of(leaf, place, k);
    const T* velocities = static_cast<const T*>(leaf.own.extra) + k * leaf.own.stride;
    const Edges<T> speed(velocities, velocities, place);
    return tile_of([&](int i, int j) {
      return (at.own[i] - at.passing.at[j]) * (speed.own[i] - speed.passing.at[j]);
    });
  }
};

template <class Shape, class Metric, class Slots, class... Parameters>
struct Profile {
  static INLINE Tile values(const Arguments& arguments, const Place& place) {
    const Tile metric = Metric::values(arguments, place);
    return tile_of(
        [&](int i, int j) { return Shape::of(metric.at[i][j], Parameters::get(arguments)...); });
  }

  // In the parameter of that slot, or with kNone in the metric.
  static INLINE Tile slopes(const Arguments& arguments, const Tile& metric, int slot) {
    return tile_of([&](int i, int j) {
      const Dual seeded(metric.at[i][j], T(slot == kNone));
      return Shape::of(seeded, Parameters::seeded(arguments, slot)...).slope;
    });
  }

  template <int kSlot>
  static INLINE void add(const Arguments& arguments, const Tile& metric, const Tile& weights,
                         T* sums) {
    if constexpr (kSlot != kNone) sums[kSlot] += total(weights * slopes(arguments, metric, kSlot));
  }

  static INLINE void differentiate(const Arguments& arguments, const Place& place,
                                   const Tile& weights, T* sums) {
    const Tile metric = Metric::values(arguments, place);
    const Tile in_metric = weights * slopes(arguments, metric, kNone);
    Slots::template add<Metric>(arguments, place, metric, in_metric, sums);
    (add<Parameters::slot>(arguments, metric, weights, sums), ...);
  }
};

namespace ratios {

// Of a dot product and two squared norms, which are zero or well inside the range of T.
struct cosine {
  static INLINE T over_root(T square) { return square > 0 ? 1 / sqrt(square) : T(0); }
  static INLINE T of(T dot, T x, T y) { return dot * (over_root(x) * over_root(y)); }
};

struct tanimoto {
  static INLINE T of(T dot, T x, T y) {
    const T rest = x + y - dot;
    return dot < rest ? dot / rest : T(1);
  }
};

}  // namespace ratios

template <class Shape, class Metric>
struct Ratio {
  static INLINE Tile values(const Arguments& arguments, const Place& place) {
    const Leaf& leaf = arguments.leaves[Metric::leaf];
    const Edges<T> norms(leaf.own.extra, leaf.passing.extra, place);
    const Tile dots = Metric::values(arguments, place);
    return tile_of(
        [&](int i, int j) { return Shape::of(dots.at[i][j], norms.own[i], norms.passing.at[j]); });
  }
  static INLINE void differentiate(const Arguments&, const Place&, const Tile&, T*) {}
};

template <class Left, class Right>
struct Sum {
  static INLINE Tile values(const Arguments& arguments, const Place& place) {
    return Left::values(arguments, place) + Right::values(arguments, place);
  }
  static INLINE void differentiate(const Arguments& arguments, const Place& place,
                                   const Tile& weights, T* sums) {
    Left::differentiate(arguments, place, weights, sums);
    Right::differentiate(arguments, place, weights, sums);
  }
};

// The compiler computes only once what `values` and `differentiate` have in common.
template <class Left, class Right>
struct Product {
  static INLINE Tile values(const Arguments& arguments, const Place& place) {
    return Left::values(arguments, place) * Right::values(arguments, place);
  }
  static INLINE void differentiate(const Arguments& arguments, const Place& place,
                                   const Tile& weights, T* sums) {
    Left::differentiate(arguments, place, weights * Right::values(arguments, place), sums);
    Right::differentiate(arguments, place, weights * Left::values(arguments, place), sums);
  }
};

template <class Base, class Exponent>
struct Power {
  static INLINE Tile values(const Arguments& arguments, const Place& place) {
    const Tile base = Base::values(arguments, place);
    return tile_of([&](int i, int j) { return raised(base.at[i][j], Exponent::get(arguments)); });
  }
  static INLINE void differentiate(const Arguments& arguments, const Place& place,
                                   const Tile& weights, T* sums) {
    const Tile base = Base::values(arguments, place);
    const Tile slopes = tile_of([&](int i, int j) {
      return raised(Dual(base.at[i][j], weights.at[i][j]), Dual(Exponent::get(arguments))).slope;
    });
    Base::differentiate(arguments, place, slopes, sums);
  }
};
