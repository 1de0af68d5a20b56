// Dot products over a function of the points' norms. Python has checked that the squared norms are
// zero or well inside the range of T.
#pragma once

#include "kernels/formula.h"
#include "kernels/metric_node.h"
#include "tile/thin.h"

namespace kernelcore {

template <class T, class Points>
class RatioNode : public Node<T> {
  using V = Vec<T>;
  static constexpr double kUnscaled[] = {1};

 public:
  RatioNode(Ratio kind, const Sides<Points>& sides, Matrix<double> row_slopes = {})
      : kind_(kind),
        sides_(sides),
        dot_(make_metric<DotProduct, T>(sides, kUnscaled, Summation::fastest)),
        row_slopes_(row_slopes) {}

  Needs needs() const override {
    Needs needs = dot_->needs();
    needs.bound = 1;
    needs.differentiated = row_slopes_.data;
    needs.spare_tiles += needs.differentiated;
    return needs;
  }

  void prepare(Use use) const override {
    dot_->prepare(use);
    if (row_slopes_.data) dot_->prepare_row_slopes();
    x_terms_.get([&] { return terms(*sides_.x); });
    y_terms_.get([&] { return terms(*sides_.y); });
  }

  void evaluate(const Tile& tile, T* out) const override {
    dot_->evaluate(tile, out);
    if (tile.blocks) return divide_blocks(*tile.blocks, out);
    with_ratios(tile, out, [&](const auto& ratio) { tile.set(out, ratio); });
  }

  void evaluate_to(const Tile& tile, T* out, Matrix<T> to) const override {
    dot_->evaluate(tile, out);
    with_ratios(tile, out, [&](const auto& ratio) { write_through(out, to, ratio); });
  }

  void diagonal(const Tile& tile, T* out) const override {
    const double* norms = &sides_.x->squared_norms()[tile.first_col];
    for (Index j = 0; j < tile.cols; ++j) out[j] = kind_ == Ratio::tanimoto || norms[j] > 0;
  }

  // The derivative of an entry in x is a multiple of y less a multiple of x.
  void differentiate(const Tile& tile, [[maybe_unused]] const T* weights, T* out,
                     double* /*sums*/) const override {
    evaluate(tile, out);
    if constexpr (std::is_same_v<Points, DensePoints<double>>) {
      if (!row_slopes_.data) return;
      double* of_y = out + tile.size();
      const double* y_terms = y_terms_.peek()->data() + tile.first_col;
      for (Index i = 0; i < tile.rows.count; ++i) {
        const Index row = tile.rows[i];
        const V x_term = (*x_terms_.peek())[row];
        V of_x = 0;
        for (Index j = 0, at = i * kBlock; j < tile.cols; j += V::size, at += V::size) {
          const Index lanes = std::min(V::size, tile.cols - j);
          const V weight = V::load(weights + at, lanes), value = V::load(out + at, lanes);
          const V y_term = V::load(y_terms + j);
          if (kind_ == Ratio::cosine) {
            (weight * x_term * y_term).store(of_y + at);
            of_x = fma(weight * value, x_term * x_term, of_x);
          } else {
            const V squares = x_term + y_term;
            const V share = if_less(0, squares, weight * (1 + value) / squares, 0);
            (share * (1 + value)).store(of_y + at);
            of_x = fma(share, 2 * value, of_x);
          }
        }
        add_multiple(-sum(of_x), sides_.x->rows().row(row), row_slopes_.cols, row_slopes_.row(row));
      }
      dot_->differentiate_rows(tile, of_y, row_slopes_);
    }
  }

  NodePtr<T> restricted(Subset& subset) const override {
    return std::make_shared<RatioNode>(kind_, subset.of(sides_));
  }

 private:
  // Calls pass(ratio) with the function from an offset in a tile of dot products to the ratio
  // there.
  template <class Pass>
  void with_ratios(const Tile& tile, const T* dots, const Pass& pass) const {
    T x_terms[kBlock];
    for (Index i = 0; i < tile.rows.count; ++i) x_terms[i] = (*x_terms_.peek())[tile.rows[i]];
    const T* y_terms = y_terms_.peek()->data() + tile.first_col;
    const auto of = [&](const auto& ratio) {
      pass([&, dots, y_terms](std::size_t at) {
        return ratio(V::load(dots + at), V(x_terms[at / kBlock]), V::load(y_terms + at % kBlock));
      });
    };
    if (kind_ == Ratio::cosine) return of([](V dot, V x, V y) { return dot * (x * y); });
    of([](V dot, V x, V y) {
      const V rest = x + y - dot;
      return if_less(dot, rest, dot / rest, 1);
    });
  }

  void divide_blocks(const Blocks& blocks, T* out) const {
    const std::vector<double>& squares = sides_.x->squared_norms();
    blocks.each_pair([&](Index offset, Index x, Index y) {
      const double dot = out[offset];
      if (kind_ == Ratio::cosine) {
        out[offset] = T(dot == 0 ? 0 : dot / (std::sqrt(squares[x]) * std::sqrt(squares[y])));
      } else {
        const double rest = squares[x] + squares[y] - dot;
        out[offset] = T(dot < rest ? dot / rest : 1);
      }
    });
  }

  // What each point brings to the ratio, padded to whole vectors: the reciprocal of its norm for
  // the cosine, and the square for Tanimoto's.
  std::vector<T> terms(const Points& points) const {
    std::vector<T> values(round_up(points.size(), V::size));
    std::ranges::transform(points.squared_norms(), values.begin(), [&](double square) {
      return T(kind_ == Ratio::cosine && square > 0 ? 1 / std::sqrt(square) : square);
    });
    return values;
  }

  const Ratio kind_;
  const Sides<Points> sides_;
  const MetricPtr<T> dot_;
  const Matrix<double> row_slopes_;
  Lazy<std::vector<T>> x_terms_, y_terms_;
};

}  // namespace kernelcore
