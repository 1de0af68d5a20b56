// Writes entries. The own points are the columns, and `out` is where entry (0, 0) would lie.

extern "C" __global__ void __launch_bounds__(kThreads)
    store(const __grid_constant__ Arguments arguments, Range range, T* __restrict__ out,
          Index stride, Index is_lower, int* is_not_finite) {
  const Share share(range);
  if (!share.has(0) || (is_lower && share.own_first >= share.passing_end)) return;
  T zero = 0;  // It becomes NaN if any entry is not finite.
  for (Place place = share.first_place(); place.passing < share.passing_end;
       place.passing += kRun) {
    const Tile tile = Formula::values(arguments, place);
    each_entry([&](int i, int j) {
      T entry = tile.at[i][j];
      if (sizeof(T) == 8 && fabs(entry) < kLeastNormal) entry = 0;  // float32 does so by itself.
      zero = fma(entry, T(0), zero);
      if (share.has(i) && place.passing + j < share.passing_end) {
        out[(place.passing + j) * stride + share.own_first + i * kWarp] = entry;
      }
    });
  }
  if (zero != 0) *is_not_finite = 1;
}
