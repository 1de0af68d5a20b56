// Dot products over a function of the points' norms. Python has checked that the squared norms are
// zero or well inside the range of T.
#pragma once

#include "kernels/formula.h"
#include "kernels/metric_node.h"

namespace kernelcore {

template <class T, class Points>
class RatioNode : public Node<T> {
  using V = Vec<T>;

 public:
  RatioNode(Ratio kind, const Sides<Points>& sides)
      : kind_(kind), sides_(sides), dot_(sides, {T(1)}) {}

  Needs needs() const override {
    Needs needs = dot_.needs();
    needs.bound = 1;
    return needs;
  }

  void prepare() const override {
    dot_.prepare();
    x_terms_.get([&] { return terms(*sides_.x); });
    y_terms_.get([&] { return terms(*sides_.y); });
  }

  void evaluate(const Tile& tile, T* out) const override {
    dot_.evaluate(tile, out);
    if (tile.blocks) return divide_blocks(*tile.blocks, out);
    const T* y_terms = y_terms_.peek()->data() + tile.first_col;
    for (Index i = 0; i < tile.rows.count; ++i, out += kBlock) {
      const V x_term = (*x_terms_.peek())[tile.rows[i]];
      for (Index j = 0; j < tile.cols; j += V::size) {
        const V dot = V::load(out + j), y_term = V::load(y_terms + j);
        if (kind_ == Ratio::cosine) {
          (dot * (x_term * y_term)).store(out + j);
        } else {
          const V rest = x_term + y_term - dot;
          if_less(dot, rest, dot / rest, 1).store(out + j);
        }
      }
    }
  }

  void diagonal(const Tile& tile, T* out) const override {
    const double* norms = &sides_.x->squared_norms()[tile.first_col];
    for (Index j = 0; j < tile.cols; ++j) out[j] = kind_ == Ratio::tanimoto || norms[j] > 0;
  }

  NodePtr<T> restricted(Subset& subset) const override {
    return std::make_shared<RatioNode>(kind_, subset.of(sides_));
  }

 private:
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
  const MetricNode<DotProduct, T, Points> dot_;
  Lazy<std::vector<T>> x_terms_, y_terms_;
};

}  // namespace kernelcore
