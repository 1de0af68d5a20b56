#include "hierarchy/hierarchy.h"

#include "hierarchy/far.h"
#include "hierarchy/near.h"

namespace kernelcore::hierarchy {

namespace {

class NearAndFar final : public Hierarchy {
 public:
  NearAndFar(Plan plan, double entry_cost)
      : layout_(std::move(plan.layout)),
        near_(layout_, plan.near),
        far_(layout_, plan.far),
        entry_cost_(entry_cost) {}
  NearAndFar(const NearAndFar&) = delete;

  Index rows() const override { return layout_.rows->size(); }
  Index cols() const override { return layout_.columns->size(); }

  double cost(Index vectors) const override {
    const double each = far_.cost() + kGatherWork * (rows() + cols());
    return near_.cost(entry_cost_, vectors) + vectors * each;
  }
  double bytes(Index vectors) const override {
    const double each = near_.bytes() + sizeof(double) * double(rows() + cols());
    return far_.bytes() + std::min(vectors, kVectorsAtOnce) * each;
  }

  void multiply(double scale, Matrix<const double> vectors, Matrix<double> out) const override {
    for (Index k = 0; k < vectors.rows; k += kVectorsAtOnce) {
      multiply_few(scale, vectors.block(k, 0, kVectorsAtOnce, cols()),
                   out.block(k, 0, kVectorsAtOnce, rows()));
    }
  }

 private:
  static constexpr Index kVectorsAtOnce = 32;

  void multiply_few(double scale, Matrix<const double> vectors, Matrix<double> out) const {
    const Table sorted(vectors.rows, cols()), sums(vectors.rows, rows());
    const std::span<const Index> from = layout_.columns->order(), to = layout_.rows->order();
    each_entry(sorted, [&](Index k, Index i) { sorted.row(k)[i] = vectors(k, from[i]); });
    each_entry(sums, [&](Index k, Index i) { sums.row(k)[i] = 0; });
    near_.multiply(sorted.view(), sums.matrix());
    far_.multiply(sorted.view(), sums.matrix());
    each_entry(sums, [&](Index k, Index i) { out(k, to[i]) += scale * sums.row(k)[i]; });
  }

  template <class Visit>
  static void each_entry(const Table& table, const Visit& visit) {
    const Index count = table.view().rows, size = table.view().cols;
    for (Index k = 0; k < count; ++k) {
      for_ranges(size, 16 * kBlock, kGatherWork * size, [&](Index first, Index length) {
        for (Index i = first; i < first + length; ++i) visit(k, i);
      });
    }
  }

  const Layout layout_;
  const NearField near_;
  const FarField far_;
  const double entry_cost_;
};

}  // namespace

std::unique_ptr<Hierarchy> make_hierarchy(const Term& term, Matrix<const double> x,
                                          std::optional<Matrix<const double>> y, const Goal& goal) {
  return std::make_unique<NearAndFar>(make_plan(term, x, y, goal), goal.entry_cost);
}

}  // namespace kernelcore::hierarchy
