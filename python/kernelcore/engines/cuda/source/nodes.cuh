// The nodes of a formula. The lowering nests them into one type, which the compiler fuses.
//
// `values` gives a node's tile. `differentiate` adds the derivatives of the weighted sum of that
// tile to the slots that the lowering has given the node, as engines/_slots.py lays them out.

template <int kPlace, int kSlot>
struct Number {
  static INLINE T get(const Arguments& arguments) { return arguments.numbers[kPlace]; }

  static INLINE Tile values(const Arguments& arguments, const Place&) {
    return filled(get(arguments));
  }
  static INLINE void differentiate(const Arguments&, const Place&, const Tile& weights, T* sums) {
    if constexpr (kSlot != kNone) sums[kSlot] += total(weights);
  }
};

// The slot of the logarithm of a metric's scale. It is the first of one for each feature, if
// `kByFeature`.
template <int kOfScales, bool kByFeature>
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
      });
    } else if constexpr (kOfScales != kNone) {
      sums[kOfScales] += Metric::power * total(slopes * metric);
    }
  }
};

template <class Shape, class Metric, class Slots>
struct Profile {
  static INLINE Tile values(const Arguments& arguments, const Place& place) {
    const Tile metric = Metric::values(arguments, place);
    return tile_of([&](int i, int j) { return Shape::of(metric.at[i][j]); });
  }

  static INLINE void differentiate(const Arguments& arguments, const Place& place,
                                   const Tile& weights, T* sums) {
    const Tile metric = Metric::values(arguments, place);
    const Tile slopes =
        tile_of([&](int i, int j) { return Shape::of(Dual(metric.at[i][j], 1)).slope; });
    Slots::template add<Metric>(arguments, place, metric, weights * slopes, sums);
  }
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
