// What one thread works on: a tile of entries, between a few points of its own and a passing run.
//
// The threads of a warp own adjacent points, and all read the same run. So every load is coalesced
// or a broadcast, the first cache serves as shared memory would, and no thread waits for another.
// Since k(x, y) = k(y, x), either side of a matrix may be the own one.

constexpr int kWarp = 32, kEntries = kOwn * kRun;

// A panel has a row for each feature, which repeats its last point up to a whole number of runs.
struct Side {
  const T* panel;
  Index stride;
  const void* extra;  // The squared norms, for an expanded distance.
};

// `Program.arguments` in _program.py fills it.
struct Leaf {
  Side own, passing;
  Index features;
  const T* scales;   // One for each feature, unless they share one.
  const void* dots;  // From cuBLAS, with a row for each passing point.
  Index dots_stride;
};

// It is passed by value, so that its numbers are operands that take no register.
struct Arguments {
  Leaf leaves[kLeaves];
  T numbers[kNumbers];
};

// The points of one launch. A block takes `span` passing points, for one group of own ones.
struct Range {
  Index own_first, own_end, passing_first, passing_end, span;
};

struct Place {
  int own[kOwn];  // Those beyond the end are the last point.
  int passing;    // The first of the run.
};

// The part of a range that falls to the calling thread.
struct Share {
  int own_first, own_end, passing_first, passing_end;
  int stretch;  // The number of its span among those of the range.

  INLINE Share(const Range& range) : own_end(int(range.own_end)) {
    constexpr int group = kThreads * kOwn;
    const unsigned groups = unsigned((range.own_end - range.own_first + group - 1) / group);
    const int in_group = threadIdx.x / kWarp * kWarp * kOwn + threadIdx.x % kWarp;
    stretch = blockIdx.x / groups;
    own_first = int(range.own_first) + blockIdx.x % groups * group + in_group;
    passing_first = int(range.passing_first + stretch * range.span);
    const Index end = passing_first + range.span;
    passing_end = int(end < range.passing_end ? end : range.passing_end);
  }

  INLINE bool has(int i) const { return own_first + i * kWarp < own_end; }

  INLINE Place first_place() const {
    Place place;
#pragma unroll
    for (int i = 0; i < kOwn; ++i) place.own[i] = has(i) ? own_first + i * kWarp : own_end - 1;
    place.passing = passing_first;
    return place;
  }
};

// A number for each point of a run, which is loaded at once.
template <class Number>
struct alignas(kRun * sizeof(Number) < 16 ? kRun * sizeof(Number) : 16) Run {
  Number at[kRun];
};

template <class Number>
INLINE Run<Number> run_at(const Number* first) {
  return *reinterpret_cast<const Run<Number>*>(first);
}

struct Tile {
  T at[kOwn][kRun];
};

// Calls visit(i, j) for each own point i and each passing point j.
template <class Visit>
INLINE void each_entry(const Visit& visit) {
#pragma unroll
  for (int entry = 0; entry < kEntries; ++entry) visit(entry % kOwn, entry / kOwn);
}

template <class Entry>
INLINE Tile tile_of(const Entry& entry) {
  Tile tile;
  each_entry([&](int i, int j) { tile.at[i][j] = entry(i, j); });
  return tile;
}

INLINE Tile filled(T value) {
  return tile_of([&](int, int) { return value; });
}
INLINE Tile operator+(const Tile& a, const Tile& b) {
  return tile_of([&](int i, int j) { return a.at[i][j] + b.at[i][j]; });
}
INLINE Tile operator*(const Tile& a, const Tile& b) {
  return tile_of([&](int i, int j) { return a.at[i][j] * b.at[i][j]; });
}
INLINE T total(const Tile& tile) {
  T sum = 0;
  each_entry([&](int i, int j) { sum += tile.at[i][j]; });
  return sum;
}

// One number for each point of a tile, such as one feature.
template <class Number>
struct Edges {
  Number own[kOwn];
  Run<Number> passing;

  INLINE Edges(const void* of_own, const void* of_passing, const Place& place)
      : passing(run_at(static_cast<const Number*>(of_passing) + place.passing)) {
#pragma unroll
    for (int i = 0; i < kOwn; ++i) own[i] = static_cast<const Number*>(of_own)[place.own[i]];
  }
};

INLINE Edges<T> feature_of(const Leaf& leaf, const Place& place, int k) {
  return {leaf.own.panel + k * leaf.own.stride, leaf.passing.panel + k * leaf.passing.stride,
          place};
}
