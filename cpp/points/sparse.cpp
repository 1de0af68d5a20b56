#include "points/sparse.h"

#include <cmath>
#include <cstdint>

#include "points/dominant.h"
#include "points/feature_index.h"

namespace kernelcore {

template <class T, class Integer>
bool is_canonical(const SparseRows<T, Integer>& a, Index stored) {
  if (a.starts[0] != 0 || a.stored() != stored) return false;
  for (Index i = 0; i < a.rows; ++i) {
    if (a.starts[i] > a.starts[i + 1] || a.starts[i + 1] > stored) return false;
    Index last = -1;
    for (Index p = a.starts[i]; p < a.starts[i + 1]; last = a.features[p++]) {
      if (a.features[p] <= last || a.values[p] == 0 || !std::isfinite(a.values[p])) return false;
    }
    if (last >= a.cols) return false;
  }
  return true;
}

template <class T>
SparsePoints<T>::SparsePoints(SparseRows<T> rows) : rows_(rows) {}

template <class T>
SparsePoints<T>::SparsePoints(const SparsePoints& whole, std::span<const Index> chosen)
    : starts_{0} {
  const SparseRows<T>& from = whole.rows_;
  for (const Index i : chosen) {
    const Index begin = from.starts[i], end = from.starts[i + 1];
    features_.insert(features_.end(), from.features + begin, from.features + end);
    values_.insert(values_.end(), from.values + begin, from.values + end);
    starts_.push_back(values_.size());
  }
  rows_ = {starts_.data(), features_.data(), values_.data(), std::ssize(chosen), from.cols};
}

template <class T>
SparsePoints<T>::~SparsePoints() = default;

template <class T>
const std::vector<FeatureIndex>& SparsePoints<T>::indices() const {
  return indices_.get([&] {
    std::vector<FeatureIndex> blocks(ceil_div(size(), kBlock));
    for_ranges(size(), kBlock, kIndexWork * rows_.stored(), [&](Index first, Index count) {
      blocks[first / kBlock] = FeatureIndex(rows_, first, count);
    });
    return blocks;
  });
}

template <class T>
const std::vector<double>& SparsePoints<T>::squared_norms() const {
  return squared_norms_.get([&] { return row_sums([](Index, double x) { return x * x; }); });
}

template <class T>
const std::vector<double>& SparsePoints<T>::absolute_sums() const {
  return absolute_sums_.get([&] { return row_sums([](Index, double x) { return std::abs(x); }); });
}

template <class T>
const std::shared_ptr<const SplitPoints<T>>& SparsePoints<T>::own_split() const {
  return own_split_.get([&] {
    std::vector<Index> features = dominant_features(rows_);
    return features.empty() ? nullptr
                            : std::make_shared<const SplitPoints<T>>(rows_, std::move(features));
  });
}

template <class T>
SplitPoints<T>::SplitPoints(const SparseRows<T>& from, std::vector<Index> chosen)
    : features(std::move(chosen)), dense_values_(from.rows * features.size()), starts_{0} {
  const Index width = features.size();
  for (Index i = 0; i < from.rows; ++i) {
    for (Index p = from.starts[i], k = 0; p < from.starts[i + 1]; ++p) {
      while (k < width && features[k] < from.features[p]) ++k;
      if (k < width && features[k] == from.features[p]) {
        dense_values_[i * width + k] = from.values[p];
      } else {
        rest_features_.push_back(from.features[p]), rest_values_.push_back(from.values[p]);
      }
    }
    starts_.push_back(rest_values_.size());
  }
  dense = std::make_shared<const DensePoints<T>>(
      Matrix<const T>{dense_values_.data(), from.rows, width, width});
  rest = std::make_shared<const SparsePoints<T>>(SparseRows<T>{
      starts_.data(), rest_features_.data(), rest_values_.data(), from.rows, from.cols});
}

template bool is_canonical(const SparseRows<float, std::int32_t>&, Index);
template bool is_canonical(const SparseRows<double, std::int32_t>&, Index);
template bool is_canonical(const SparseRows<float, std::int64_t>&, Index);
template bool is_canonical(const SparseRows<double, std::int64_t>&, Index);
template class SparsePoints<float>;
template class SparsePoints<double>;
template struct SplitPoints<float>;
template struct SplitPoints<double>;

}  // namespace kernelcore
