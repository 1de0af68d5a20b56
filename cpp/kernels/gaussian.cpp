#include "kernels/gaussian.h"

#include "kernels/dense.h"

namespace kernelcore {
namespace {

using V = Vec<double>;
using Points = DensePoints<double>;

// Fewer rows do not pay for packing the columns a second time, nor fewer columns for weighing the
// rows in each tile.
constexpr Index kLeastRows = 384, kLeastColumns = 96;

// A point's depth is |u|^2 log2(e) / 2, so that the kernel between it and the centre is 2^-depth.
constexpr double kDepthPerSquare = std::numbers::log2e / 2;
// One side of a tile lies within 6 length scales of the centre. With kShallow features that bounds
// the error of an entry by 3e-13, and it is seldom a tenth of that.
constexpr double kNearDepth = 6 * 6 * kDepthPerSquare;
// The other lies within 31, so that no entry underflows.
constexpr double kFarDepth = 31 * 31 * kDepthPerSquare;

// The exponents of the tiles, to base two.
class Exponents {
 public:
  Exponents(const Sides<Points>& sides, std::span<const double> scales)
      : x_(sides.x->rows()), centre_(sides.y->centre().data()) {
    if (!std::ranges::all_of(scales, is_moderate<double>)) return;
    for (Index k = 0; k < x_.cols; ++k) {
      const double scale = scales[scales.size() == 1 ? 0 : k];
      weights_[k] = scale * scale * std::numbers::log2e;
    }
    if (is_often_near(x_) || is_often_near(sides.y->rows())) prepare_columns(*sides.y);
  }

  // False, and writes nothing, if the tile's points are too far from the centre.
  bool evaluate(const Tile& tile, double* out) const {
    if (!panels_.data) return false;
    const Index height = round_up(tile.rows.count, kPanelRows);
    double weighted[kBlock][kShallow], depths[kBlock] = {};
    for (Index i = 0; i < height; ++i) {
      depths[i] = weigh(x_.row(tile.rows[std::min(i, tile.rows.count - 1)]), weighted[i]);
    }
    const double deepest_row = *std::max_element(depths, depths + height);
    const auto [nearer, farther] = std::minmax(deepest_row, deepest_[tile.first_col / kBlock]);
    if (nearer > kNearDepth || farther > kFarDepth) return false;

    // These are copies, since the compiler cannot tell that writing to `out` leaves members alone.
    const Panels<double> panels = panels_.from(tile.first_col);
    const double* column_terms = &minus_depths_[tile.first_col];
    const Index cols = tile.cols;
    for (Index top = 0; top < height; top += kPanelRows) {
      for (Index left = 0; left < cols; left += kPanelCols<double>) {
        RegisterTile<double> sums{};
        sums.change([&](Index i, Index j, V) {
          return V::load(column_terms + left + j) - depths[top + i];
        });
        fold_features(sums, MultiplyAdd{}, weighted + top, panels.from(left).data,
                      kPanelCols<double>, 0, panels.depth);
        sums.each([&](Index i, Index j, V sum) { sum.store(out + (top + i) * kBlock + left + j); });
      }
    }
    return true;
  }

 private:
  // Writes the centred point times the weights, and returns its depth.
  double weigh(const double* point, double* weighted) const {
    V twice_depth = 0;
    for (Index k = 0; k < x_.cols; k += V::size) {
      const Index lanes = std::min(V::size, x_.cols - k);
      const V offset = V::load(point + k, lanes) - V::load(centre_ + k, lanes);
      const V product = offset * V::load(weights_ + k);
      product.store(weighted + k);
      twice_depth = fma(offset, product, twice_depth);
    }
    return sum(twice_depth) / 2;
  }

  // Whether most of a sample is near the centre. With fewer, hardly a whole strip would be.
  bool is_often_near(Matrix<const double> points) const {
    constexpr Index kSample = 16, kEnough = 12;
    Index near = 0;
    for (Index i = 0; i < kSample; ++i) {
      double weighted[kShallow];
      near += weigh(points.row(i * points.rows / kSample), weighted) <= kNearDepth;
    }
    return near >= kEnough;
  }

  void prepare_columns(const Points& y) {
    constexpr Index width = kPanelCols<double>;
    panels_ = {y.centred_panels().values.data(), y.features()};
    minus_depths_ = Buffer<double>(round_up(y.size(), width));
    deepest_.resize(ceil_div(y.size(), kBlock));
    y.in_blocks([&](Index first, Index count) {
      V deepest = 0;
      for (Index j = first; j < first + round_up(count, width); j += V::size) {
        V twice_depth = 0;
        for (Index k = 0; k < y.features(); ++k) {
          const V offset = V::load(panels_.of(j) + k * width);
          twice_depth = fma(offset, offset * weights_[k], twice_depth);
        }
        (twice_depth * -0.5).store(&minus_depths_[j]);
        deepest = max(deepest, twice_depth * 0.5);
      }
      deepest_[first / kBlock] = largest(deepest);
    });
  }

  const Matrix<const double> x_;
  const double* centre_;
  double weights_[kShallow] = {};  // The squared scales times log2(e).
  // The rest are for the columns, and are empty if too few tiles would be served.
  Panels<double> panels_;
  Buffer<double> minus_depths_;
  std::vector<double> deepest_;  // In each kBlock of them.
};

// Turns a row of a tile from exponents into entries. The last batch may run on into its padding.
void exponentiate(double* row, Index count) {
  static_assert(kBlock % (kBatch * V::size) == 0);
  for (Index j = 0; j < count; j += kBatch * V::size) raise_two_to<kBatch>(row + j);
}

class GaussianNode final : public Node<double> {
 public:
  GaussianNode(NodePtr<double> general, const Sides<Points>& sides, std::span<const double> scales)
      : general_(std::move(general)), sides_(sides), scales_(scales.begin(), scales.end()) {}

  Needs needs() const override { return general_->needs(); }
  void prepare(Use use) const override {
    general_->prepare(use);
    if (use == Use::sums) exponents_.get([&] { return Exponents(sides_, scales_); });
  }
  void evaluate(const Tile& tile, double* out) const override {
    if (!write_exponents(tile, out)) return general_->evaluate(tile, out);
    for (Index i = 0; i < tile.rows.count; ++i) exponentiate(out + i * kBlock, tile.cols);
  }
  void evaluate_to(const Tile& tile, double* out, Matrix<double> to) const override {
    if (!write_exponents(tile, out)) return general_->evaluate_to(tile, out, to);
    for (Index i = 0; i < to.rows; ++i) {
      exponentiate(out + i * kBlock, to.cols);
      copy_row(out + i * kBlock, to.cols, to.row(i));
    }
  }
  void diagonal(const Tile& tile, double* out) const override { general_->diagonal(tile, out); }
  NodePtr<double> restricted(Subset& subset) const override {
    return with_quick_sums(general_->restricted(subset), subset.of(sides_), scales_);
  }

 private:
  bool write_exponents(const Tile& tile, double* out) const {
    return tile.use == Use::sums && exponents_.peek()->evaluate(tile, out);
  }

  const NodePtr<double> general_;
  const Sides<Points> sides_;
  const std::vector<double> scales_;
  Lazy<Exponents> exponents_;
};

}  // namespace

NodePtr<double> with_quick_sums(NodePtr<double> general, const Sides<Points>& sides,
                                std::span<const double> scales) {
  const bool few = sides.x->size() < kLeastRows || sides.y->size() < kLeastColumns;
  if (few || sides.x->features() > kShallow) return general;
  return std::make_shared<GaussianNode>(std::move(general), sides, scales);
}

}  // namespace kernelcore
