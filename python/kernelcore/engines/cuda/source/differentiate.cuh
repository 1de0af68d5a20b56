// For each row of a symmetric matrix, the derivatives of the weighted sum of its entries. Each
// thread owns one row. `sums` has an axis for the stretches, the slots and the rows.

extern "C" __global__ void __launch_bounds__(kThreads)
    differentiate(const __grid_constant__ Arguments arguments, Range range,
                  const T* __restrict__ weights, Index own_stride, Index passing_stride,
                  double* __restrict__ sums) {
  const Share share(range);
  if (!share.has(0)) return;
  T totals[kSlots] = {};
#pragma unroll 1
  for (Place place = share.first_place(); place.passing < share.passing_end;
       place.passing += kRun) {
    const Tile own_weights = tile_of([&](int i, int j) {
      const int passing = place.passing + j;
      if (passing >= share.passing_end) return T(0);
      return weights[place.own[i] * own_stride + passing * passing_stride];
    });
    Formula::differentiate(arguments, place, own_weights, totals);
  }
  const Index count = range.own_end - range.own_first;
  double* first = sums + share.stretch * count * kSlots + (share.own_first - range.own_first);
#pragma unroll
  for (int slot = 0; slot < kSlots; ++slot) first[slot * count] = totals[slot];
}
