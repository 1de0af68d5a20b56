#include "hierarchy/hierarchy.h"

#include "hierarchy/far.h"
#include "hierarchy/near.h"
#include "simd/float_mode.h"

namespace kernelcore::hierarchy {

namespace {

constexpr Index kVectorsAtOnce = 32, kPointsOfTask = 8 * kBlock;
// From this many vectors on, a bundle is quicker than taking them one by one. Each of its vectors
// costs this share of a single one.
constexpr Index kLeastBundled = 5;
constexpr double kShareInBundle = 0.5;

// Entry k of each point's vectors, wherever it lies.
template <class T>
struct Entries {
  T* data;
  Index vector_stride, point_stride;
  T& operator()(Index k, Index point) const {
    return data[k * vector_stride + point * point_stride];
  }
};

// Calls visit(k, first, end) in parallel, for runs of points so short that their entries of all
// vectors stay in cache. Subnormal numbers count in it.
template <class Visit>
void each_run(Index count, Index points, const Visit& visit) {
  const FloatMode mode(Subnormals::keep);
  const Index run = kPointsOfTask / round_up(count, kBundle);
  for_ranges(points, kPointsOfTask, kGatherWork * count * points, [&](Index first, Index length) {
    for (Index i = first; i < first + length; i += run) {
      for (Index k = 0; k < count; ++k) visit(k, i, std::min(i + run, first + length));
    }
  });
}

// For each vector, a power of two near its largest entry. With vectors of size 1, no coefficient
// overflows and none that matters is subnormal.
std::vector<double> sizes_of(Entries<const double> vectors, Index count, Index points) {
  std::vector<std::array<double, kVectorsAtOnce>> largest(ceil_div(points, kPointsOfTask));
  each_run(count, points, [&](Index k, Index first, Index end) {
    double most = largest[first / kPointsOfTask][k];
    for (Index i = first; i < end; ++i) most = std::max(most, std::abs(vectors(k, i)));
    largest[first / kPointsOfTask][k] = most;
  });
  std::vector<double> sizes(count, std::numeric_limits<double>::min());
  for (Index k = 0; k < count; ++k) {
    for (const auto& part : largest) sizes[k] = std::max(sizes[k], part[k]);
    sizes[k] = std::ldexp(1., std::ilogb(sizes[k]));
  }
  return sizes;
}

class NearAndFar final : public Hierarchy {
 public:
  NearAndFar(Plan plan, const Goal& goal)
      : layout_(std::move(plan.layout)),
        near_(layout_, plan.near, goal.vectors),
        far_(layout_, plan.far, goal.keeps_memory),
        entry_cost_(goal.entry_cost),
        has_room_for_bundles_(4 * kBundle * far_.bytes() < goal.room) {}
  NearAndFar(const NearAndFar&) = delete;

  Index rows() const override { return layout_.rows->size(); }
  Index cols() const override { return layout_.columns->size(); }
  Index axes() const override { return layout_.term.axes(); }

  double cost(Index vectors) const override {
    const Index counted = is_bundled(vectors) ? Index(kShareInBundle * padded(vectors)) : vectors;
    const double each = far_.cost() + kGatherWork * (rows() + cols());
    return near_.cost(entry_cost_, counted) + counted * each;
  }
  double bytes(Index vectors) const override {
    const double each = near_.bytes() + sizeof(double) * double(rows() + cols());
    return far_.bytes() * (is_bundled(vectors) ? kBundle : 1) +
           std::min(padded(vectors), kVectorsAtOnce) * each;
  }

  void multiply(double scale, Operand<double> vectors, Matrix<double> out) const override {
    for (Index k = 0; k < out.rows; k += kVectorsAtOnce) {
      const Matrix<const double> few = vectors.block(k, 0, kVectorsAtOnce, cols()).stored;
      using Given = Entries<const double>;
      multiply_few(
          scale,
          vectors.transposed ? Given{few.data, 1, few.stride} : Given{few.data, few.stride, 1},
          out.block(k, 0, kVectorsAtOnce, rows()));
    }
  }

  void differentiate(const double* vector, Matrix<double> out) const override {
    const Table sorted(1, cols()), slopes(out.rows, rows());
    const std::span<const Index> from = layout_.columns->order(), to = layout_.rows->order();
    const double size = sizes_of({vector, 0, 1}, 1, cols())[0];
    each_run(1, cols(), [&](Index, Index first, Index end) {
      for (Index i = first; i < end; ++i) sorted.row(0)[i] = vector[from[i]] / size;
    });
    slopes.clear();
    near_.differentiate(sorted.row(0), slopes.matrix());
    far_.differentiate(sorted.row(0), slopes.matrix());
    each_run(out.rows, rows(), [&](Index axis, Index first, Index end) {
      for (Index i = first; i < end; ++i) out(axis, to[i]) += slopes.row(axis)[i] * size;
    });
  }

 private:
  bool is_bundled(Index vectors) const { return vectors >= kLeastBundled && has_room_for_bundles_; }
  Index padded(Index vectors) const {
    return is_bundled(vectors) ? round_up(vectors, kBundle) : vectors;
  }

  void multiply_few(double scale, Entries<const double> vectors, Matrix<double> out) const {
    const Index count = out.rows, width = is_bundled(count) ? padded(count) : 1;
    const Index height = padded(count) / width;
    const Table sorted(height, cols() * width), sums(height, rows() * width);
    const auto entries_of = [&](const Table& table) {
      return Entries<double>{table.row(0), width > 1 ? 1 : table.view().stride, width};
    };
    const Entries<double> given = entries_of(sorted), found = entries_of(sums);
    const std::span<const Index> from = layout_.columns->order(), to = layout_.rows->order();
    const std::vector<double> sizes = sizes_of(vectors, count, cols());
    each_run(padded(count), cols(), [&](Index k, Index first, Index end) {
      const double factor = k < count ? 1 / sizes[k] : 0;
      for (Index i = first; i < end; ++i)
        given(k, i) = k < count ? vectors(k, from[i]) * factor : 0;
    });
    sums.clear();
    near_.multiply(sorted.view(), sums.matrix(), width);
    if (width == 1) {
      far_.multiply(sorted.view(), sums.matrix());
    } else {
      far_.multiply_bundled({given.data, cols(), width, width}, {found.data, rows(), width, width});
    }
    each_run(count, rows(), [&](Index k, Index first, Index end) {
      for (Index i = first; i < end; ++i) out(k, to[i]) += scale * found(k, i) * sizes[k];
    });
  }

  const Layout layout_;
  const NearField near_;
  const FarField far_;
  const double entry_cost_;
  const bool has_room_for_bundles_;
};

}  // namespace

std::unique_ptr<Hierarchy> make_hierarchy(const Term& term, Matrix<const double> x,
                                          std::optional<Matrix<const double>> y, const Goal& goal) {
  return std::make_unique<NearAndFar>(make_plan(term, x, y, goal), goal);
}

}  // namespace kernelcore::hierarchy
