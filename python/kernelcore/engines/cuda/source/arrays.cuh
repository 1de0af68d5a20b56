// Passes over arrays of the types From and To. CuPy's own would each take longer to compile than
// all of these, and a first call would wait for them. Strides count entries.

__device__ Index thread_number() { return Index(blockIdx.x) * kThreads + threadIdx.x; }

// Threads take adjacent columns of a matrix, and each takes a band of kBand rows.
struct Band {
  Index column, first, end;

  __device__ Band(Index rows, Index columns)
      : column(thread_number() % columns), first(thread_number() / columns * kBand) {
    end = first + kBand < rows ? first + kBand : rows;
  }
};

// Copies `count` columns, or those that `picked` lists. Any further columns of the target repeat
// the last one, or else are zero.
extern "C" __global__ void copy(const From* __restrict__ source, Index row_stride,
                                Index column_stride, const Index* picked, Index count,
                                To* __restrict__ target, Index stride, Index rows, Index columns,
                                Index repeats_last, int* is_not_finite) {
  const Band band(rows, columns);
  const bool is_zero = band.column >= count && !repeats_last;
  const Index place = band.column < count ? band.column : count - 1;
  const From* column = source + (picked ? picked[place] : place) * column_stride;
  To zero = 0;  // It becomes NaN if any value is not finite.
  for (Index row = band.first; row < band.end; ++row) {
    const To value = is_zero ? To(0) : To(column[row * row_stride]);
    target[row * stride + band.column] = value;
    zero += value * 0;
  }
  if (zero != 0 && is_not_finite) *is_not_finite = 1;
}

// The squared norm of each column. If there is a target, it gets the columns less `centre` and
// times `scales`, and the norms are those of these.
extern "C" __global__ void measure(const From* __restrict__ source, Index row_stride,
                                   Index column_stride, Index rows, Index columns, const To* centre,
                                   const To* scales, To* __restrict__ target, To* norms) {
  const Index column = thread_number();
  if (column >= columns) return;
  double sum = 0;
#pragma unroll 8
  for (Index row = 0; row < rows; ++row) {
    To value = source[row * row_stride + column * column_stride];
    if (target) target[row * columns + column] = value = (value - centre[row]) * scales[row];
    sum = fma(double(value), double(value), sum);
  }
  norms[column] = To(sum);
}

// Adds up `count` matrices in their order.
extern "C" __global__ void add_up(const From* __restrict__ parts, Index count, Index part_stride,
                                  Index rows, Index columns, To* __restrict__ target,
                                  Index stride) {
  const Index place = thread_number();
  if (place >= rows * columns) return;
  From sum = 0;
#pragma unroll 8
  for (Index k = 0; k < count; ++k) sum += parts[k * part_stride + place];
  target[place / columns * stride + place % columns] = To(sum);
}

extern "C" __global__ void add_to_diagonal(const From* values, Index count, To* matrix,
                                           Index stride) {
  const Index k = thread_number();
  if (k < count) matrix[k * (stride + 1)] += values[k];
}

// Above the diagonal, the first rows of a square matrix get their mirror images or else zeros.
extern "C" __global__ void fill_upper(To* matrix, Index stride, Index rows, Index columns,
                                      Index mirrors) {
  const Band band(rows, columns);
  if (band.first >= band.column) return;
  const Index end = band.end < band.column ? band.end : band.column;
  To values[kBand];
#pragma unroll
  for (int k = 0; k < kBand; ++k) {
    values[k] = mirrors && band.first + k < end ? matrix[band.column * stride + band.first + k] : 0;
  }
#pragma unroll
  for (int k = 0; k < kBand; ++k) {
    if (band.first + k < end) matrix[(band.first + k) * stride + band.column] = values[k];
  }
}

extern "C" __global__ void check_lower(const To* matrix, Index stride, Index size,
                                       int* is_not_finite) {
  const Band band(size, size);
  To zero = 0;
  for (Index row = band.first > band.column ? band.first : band.column; row < band.end; ++row) {
    zero += matrix[row * stride + band.column] * 0;
  }
  if (zero != 0) *is_not_finite = 1;
}
