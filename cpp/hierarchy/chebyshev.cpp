#include "hierarchy/chebyshev.h"

#include <numbers>

#include "tile/thin.h"

namespace kernelcore::hierarchy {
namespace {

// The coefficients of a kernel with a singularity fall with the Euclidean norm of the degrees, and
// those of an entire one with their sum. This power lies between.
constexpr double kNormPower = 1.5;

}  // namespace

AxisMap::AxisMap(Index size, const std::function<double(Index, Index)>& entry)
    : size_(size), entries_(size * size), transposed_(size * size) {
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < size; ++j)
      transposed_[j * size + i] = entries_[i * size + j] = entry(i, j);
  }
}

void AxisMap::add(const Shape& shape, Index axis, const double* in, double* out,
                  bool transposed) const {
  const Index outer = shape.product(0, axis), size = shape.sizes[axis];
  const Index inner = shape.product(axis + 1, shape.axes);
  const auto leading = [&](bool turned) { return matrix(turned).block(0, 0, size, size); };
  if (inner == 1) {
    return combine_rows<double>(1, leading(!transposed), {in, outer, size, size},
                                {out, outer, size, size});
  }
  for (Index first = 0; first < shape.size(); first += size * inner) {
    combine_rows<double>(1, {in + first, size, inner, inner}, leading(transposed),
                         {out + first, size, inner, inner});
  }
}

double chebyshev_node(Index i, Index count) {
  return std::sin(std::numbers::pi * (2 * i - (count - 1)) / (2 * (count - 1)));
}

AxisMap interpolation(Index count) {
  const Index last = count - 1;
  std::vector<double> nodes(count);
  for (Index i = 0; i < count; ++i) nodes[i] = chebyshev_node(i, count);
  const auto weight = [=](Index i) { return i == 0 || i == last ? 0.5 : 1; };
  return AxisMap(count, [&](Index degree, Index i) {
    // The polynomial's value at a node is another node.
    const Index angle = degree * (last - i) % (2 * last);
    return 2 * weight(degree) * weight(i) * nodes[std::abs(last - angle)] / last;
  });
}

AxisMap restriction(Index count, bool upper) {
  // With x = (t + shift) / 2, T_{j+1}(x) = (t + shift) T_j(x) - T_{j-1}(x).
  const double shift = upper ? 1 : -1;
  std::vector<std::vector<double>> rows(count + 1, std::vector<double>(count + 1));
  rows[0][0] = 1, rows[1][0] = shift / 2, rows[1][1] = 0.5;
  for (Index j = 1; j + 1 < count; ++j) {
    for (Index k = 0; k <= j; ++k) {
      rows[j + 1][k] += shift * rows[j][k] - rows[j - 1][k];
      rows[j + 1][k + 1] += rows[j][k] / 2;
      rows[j + 1][std::abs(k - 1)] += rows[j][k] / 2;
    }
  }
  return AxisMap(count, [&](Index j, Index k) { return rows[j][k]; });
}

AxisMap differentiation(Index count) {
  // The derivative of T_j is 2 j (T_{j-1} + T_{j-3} + ...), where T_0 counts half.
  return AxisMap(count, [](Index k, Index j) {
    return j > k && (j - k) % 2 == 1 ? double(k == 0 ? j : 2 * j) : 0;
  });
}

Basis::Basis(Index axes, Index order) : axes_(axes), order_(order) {
  std::vector<double> powers(order);
  for (Index degree = 0; degree < order; ++degree) powers[degree] = std::pow(degree, kNormPower);
  std::vector<std::pair<double, Degrees>> ranked;
  for (Index place = 0; place < Shape{axes, {order, order, order}}.size(); ++place) {
    auto& [norm, degrees] = ranked.emplace_back();
    for (Index axis = 0, rest = place; axis < axes; ++axis, rest /= order) {
      degrees[axis] = std::uint8_t(rest % order);
      norm += powers[degrees[axis]];
    }
  }
  std::ranges::sort(ranked);
  for (const auto& [norm, degrees] : ranked) degrees_.push_back(degrees);

  for (int reversed = 0; reversed < 1 << axes; ++reversed) {
    for (const Degrees& degrees : degrees_) {
      int odd = 0;
      for (Index axis = 0; axis < axes; ++axis) odd ^= reversed >> axis & degrees[axis] & 1;
      signs_.push_back(odd ? -1 : 1);
    }
  }
}

std::vector<Index> Basis::places(const Shape& shape, Index count) const {
  std::vector<Index> result(count);
  for (Index i = 0; i < count; ++i) {
    for (Index axis = 0; axis < axes_ && result[i] >= 0; ++axis) {
      const Index degree = degrees_[i][axis];
      result[i] = degree < shape.sizes[axis] ? result[i] * shape.sizes[axis] + degree : -1;
    }
  }
  return result;
}

}  // namespace kernelcore::hierarchy
