#include "points/dense.h"

#include "tile/pack.h"

namespace kernelcore {
namespace {

// Writes the points less a centre to consecutive rows, and their squared norms.
template <class T>
void subtract(const std::vector<T>& centre, Matrix<const T> points, T* to, double* norms) {
  for (Index i = 0; i < points.rows; ++i, to += points.cols) {
    for (Index k = 0; k < points.cols; ++k) to[k] = points(i, k) - centre[k];
    norms[i] = squared_norm(to, points.cols);
  }
}

}  // namespace

template <class T>
DensePoints<T>::DensePoints(const DensePoints& whole, std::span<const Index> chosen)
    : narrow_(whole.is_narrow() ? whole.narrow_->subset(chosen) : nullptr),
      owned_(is_narrow() ? 0 : chosen.size() * whole.features()),
      given_{owned_.data(), std::ssize(chosen), whole.features(), whole.features()} {
  if (is_narrow()) return;
  in_blocks([&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      copy_row(whole.given_.row(chosen[i]), features(), &owned_[i * features()]);
    }
  });
}

template <class T>
Matrix<const T> DensePoints<T>::widened() const {
  const Buffer<T>& memory = widened_.get([&] { return narrow_->as_floats<T>(); });
  return {memory.data(), size(), features(), features()};
}

template <class T>
const BytePoints* DensePoints<T>::bytes() const {
  if (is_narrow()) return narrow_.get();
  return found_bytes_.get([&] { return BytePoints::of_floats(given_); }).get();
}

template <class T>
Panels<T> DensePoints<T>::panels() const {
  const Buffer<T>& memory = panels_.get([&] {
    Buffer<T> packed(Panels<T>::size(size(), features()));
    pack<T>({rows()}, packed.data());
    return packed;
  });
  return {memory.data(), features()};
}

template <class T>
Matrix<const T> DensePoints<T>::by_feature() const {
  const Buffer<T>& memory = by_feature_.get([&] {
    const Matrix<const T> points = rows();
    Buffer<T> transposed(size() * features());
    in_blocks([&](Index first, Index count) {
      copy<T>({points.block(first, 0, count, features()), true},
              {&transposed[first], features(), count, size()});
    });
    return transposed;
  });
  return {memory.data(), features(), size(), size()};
}

template <class T>
const std::vector<double>& DensePoints<T>::squared_norms() const {
  if (is_narrow()) return narrow_->moments().squared_norms;
  return squared_norms_.get([&] {
    std::vector<double> norms(size());
    in_blocks([&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) {
        norms[i] = squared_norm(given_.row(i), features());
      }
    });
    return norms;
  });
}

template <class T>
const std::vector<T>& DensePoints<T>::centre() const {
  return centre_.get([&] {
    constexpr Index kSample = 64;
    // Bounds on the squared mean over the mean square: of all features together, and of each.
    constexpr double kOverall = 0.1, kEach = 0.5;
    std::vector<T> mean(features());
    std::vector<double> squares(features());
    for (Index i = 0; i < kSample; ++i) {
      const T* point = rows().row(i * size() / kSample);
      for (Index k = 0; k < features(); ++k) {
        mean[k] += point[k] / kSample;
        squares[k] += double(point[k]) * point[k] / kSample;
      }
    }
    const double total = sum_of(features(), [&](Index k) { return squares[k]; });
    bool near_zero = squared_norm(mean.data(), features()) < kOverall * total;
    for (Index k = 0; k < features(); ++k) {
      near_zero &= double(mean[k]) * mean[k] <= kEach * squares[k];
    }
    if (near_zero) std::ranges::fill(mean, 0);
    return mean;
  });
}

template <class T>
auto DensePoints<T>::centred_panels() const -> const Centred& {
  return centred_panels_.get([&] {
    constexpr Index width = kPanelCols<T>;
    const Index d = features();
    const Matrix<const T> points = rows();
    Centred result{centre(), Buffer<T>(Panels<T>::size(size(), d)), std::vector<double>(size())};
    in_blocks([&](Index first, Index count) {
      const Buffer<T> spare(width * d);
      for (Index j = first; j < first + count; j += width) {
        const Index height = std::min(width, size() - j);
        subtract(result.centre, points.block(j, 0, height, d), spare.data(), &result.norms[j]);
        pack_panel<T>({{spare.data(), height, d, d}}, &result.values[j * d]);
      }
    });
    return result;
  });
}

template <class T>
auto DensePoints<T>::centred_rows(const std::vector<T>& about) const
    -> std::shared_ptr<const Centred> {
  const auto make = [&] {
    const Matrix<const T> points = rows();
    auto result = std::make_shared<Centred>(
        Centred{about, Buffer<T>(size() * features()), std::vector<double>(size())});
    in_blocks([&](Index first, Index count) {
      subtract(about, points.block(first, 0, count, features()),
               &result->values[first * features()], &result->norms[first]);
    });
    return result;
  };
  const std::shared_ptr<const Centred>& kept = centred_rows_.get(make);
  return kept->centre == about ? kept : make();
}

template class DensePoints<float>;
template class DensePoints<double>;

}  // namespace kernelcore
