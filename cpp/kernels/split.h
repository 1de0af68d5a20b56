// A distance between sparse points that have dominant features. Those are summed as dense
// differences, which cannot cancel, and the rest as usual.
#pragma once

#include "kernels/sparse.h"

namespace kernelcore {

template <class Metric, class T>
class SplitTiles : public MetricTiles<T> {
 public:
  // The points of y have a split, which those of x follow.
  SplitTiles(const Sides<SparsePoints<T>>& sides, std::span<const T> scales)
      : y_(sides.y->own_split()),
        x_(sides.same() ? y_
                        : std::make_shared<const SplitPoints<T>>(sides.x->rows(), y_->features)),
        dense_scales_(scales_of(y_->features, scales)),
        dense_({x_->dense, y_->dense}, dense_scales_),
        rest_(sparse_tiles<Metric, T>({x_->rest, y_->rest}, scales, Output::add)) {}

  void evaluate(const Tile& tile, T* out) const override {
    dense_.evaluate(tile, out);
    rest_->evaluate(tile, out);
  }

 private:
  static std::vector<T> scales_of(const std::vector<Index>& features, std::span<const T> scales) {
    std::vector<T> chosen;
    for (const Index feature : features) chosen.push_back(T(SparseScales<T>{scales}[feature]));
    return chosen;
  }

  const std::shared_ptr<const SplitPoints<T>> y_, x_;
  const std::vector<T> dense_scales_;
  const DirectTiles<Metric, T> dense_;
  const std::unique_ptr<const MetricTiles<T>> rest_;
};

}  // namespace kernelcore
