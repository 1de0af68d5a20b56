// Writes the diagonal of a symmetric matrix, in tiles of one entry.

extern "C" __global__ void diagonal(const __grid_constant__ Arguments arguments, Index count,
                                    T* out, int* is_not_finite) {
  const int point = blockIdx.x * kThreads + threadIdx.x;
  if (point >= count) return;
  out[point] = Formula::values(arguments, {{point}, point}).at[0][0];
  if (out[point] * 0 != 0) *is_not_finite = 1;
}
