#include "tile/peak.h"

#include <vector>

#include "runtime/team.h"
#include "tile/micro_kernel.h"

namespace kernelcore {

template <class T>
double spin_multiply_adds(double count) {
  using V = Vec<T>;
  constexpr Index kChains = kPanelRows * kPanelVectors, kRounds = 1 << 16;
  constexpr double each = double(kChains) * kRounds * V::size;
  std::vector<T> results(Index(count / each) + 1, T(0.5));
  Team(count).run(Index(results.size()), [&](Index task, int) {
    const V factor = results[task];
    V chains[kChains];
    for (Index i = 0; i < kChains; ++i) chains[i] = i;
    for (Index round = 0; round < kRounds; ++round) {
      KERNELCORE_UNROLL
      for (Index i = 0; i < kChains; ++i) chains[i] = fma(chains[i], factor, factor);
    }
    for (const V& chain : chains) results[task] += sum(chain);
  });
  return each * results.size();
}

template <class T>
void fill(Matrix<T> out) {
  const Index step = ceil_div(out.rows, 4 * max_threads());
  for_ranges(out.rows, step, kCopyWork * out.rows * out.cols, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) std::fill_n(out.row(i), out.cols, T(1));
  });
}

template double spin_multiply_adds<float>(double);
template double spin_multiply_adds<double>(double);
template void fill(Matrix<float>);
template void fill(Matrix<double>);

}  // namespace kernelcore
