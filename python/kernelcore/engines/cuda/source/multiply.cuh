// Multiplies entries by kVectors vectors, which are rows that end in zeros. The own points are the
// rows of the matrix. `sums` has an axis for the stretches, the vectors and those points.

extern "C" __global__ void __launch_bounds__(kThreads)
    multiply(const __grid_constant__ Arguments arguments, Range range,
             const T* __restrict__ vectors, Index stride, double* __restrict__ sums) {
  constexpr int kTermsAtOnce = 256;  // So many are added in T, and their sums in float64.
  const Share share(range);
  if (!share.has(0)) return;
  double totals[kVectors][kOwn] = {};
  for (Place place = share.first_place(); place.passing < share.passing_end;) {
    const int last = place.passing + kTermsAtOnce;
    const int end = last < share.passing_end ? last : share.passing_end;
    T parts[kVectors][kOwn] = {};
#pragma unroll 1
    for (; place.passing < end; place.passing += kRun) {
      const Tile tile = Formula::values(arguments, place);
#pragma unroll
      for (int v = 0; v < kVectors; ++v) {
        const Run<T> run = run_at(vectors + v * stride + place.passing);
        each_entry([&](int i, int j) { parts[v][i] = fma(tile.at[i][j], run.at[j], parts[v][i]); });
      }
    }
#pragma unroll
    for (int k = 0; k < kVectors * kOwn; ++k)
      totals[k / kOwn][k % kOwn] += parts[k / kOwn][k % kOwn];
  }
  const Index count = range.own_end - range.own_first;
  double* first = sums + share.stretch * count * kVectors + (share.own_first - range.own_first);
#pragma unroll
  for (int k = 0; k < kVectors * kOwn; ++k) {
    const int v = k / kOwn, i = k % kOwn;
    if (share.has(i)) first[v * count + i * kWarp] = totals[v][i];
  }
}
