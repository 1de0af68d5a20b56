#include "points/dense.h"

#include "tile/pack.h"

namespace kernelcore {

template <class T>
DensePoints<T>::DensePoints(const DensePoints& whole, std::span<const Index> chosen)
    : owned_(chosen.size() * whole.features()),
      rows_{owned_.data(), std::ssize(chosen), whole.features(), whole.features()} {
  in_blocks([&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      copy_row(whole.rows_.row(chosen[i]), features(), &owned_[i * features()]);
    }
  });
}

template <class T>
Panels<T> DensePoints<T>::panels() const {
  const Buffer<T>& memory = panels_.get([&] {
    Buffer<T> packed(Panels<T>::size(size(), features()));
    pack<T>({rows_}, packed.data());
    return packed;
  });
  return {memory.data(), features()};
}

template <class T>
Matrix<const T> DensePoints<T>::by_feature() const {
  const Buffer<T>& memory = by_feature_.get([&] {
    Buffer<T> transposed(size() * features());
    in_blocks([&](Index first, Index count) {
      copy<T>({rows_.block(first, 0, count, features()), true},
              {&transposed[first], features(), count, size()});
    });
    return transposed;
  });
  return {memory.data(), features(), size(), size()};
}

template <class T>
const std::vector<double>& DensePoints<T>::squared_norms() const {
  return squared_norms_.get([&] {
    std::vector<double> norms(size());
    in_blocks([&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) {
        norms[i] = squared_norm(rows_.row(i), features());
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
      const T* point = rows_.row(i * size() / kSample);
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
    Centred result{centre(), Buffer<T>(Panels<T>::size(size(), d)), std::vector<double>(size())};
    in_blocks([&](Index first, Index count) {
      const Buffer<T> spare(width * d);
      for (Index j = first; j < first + count; j += width) {
        const Index height = std::min(width, size() - j);
        subtract(result.centre, j, height, spare.data(), &result.norms[j]);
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
    auto result = std::make_shared<Centred>(
        Centred{about, Buffer<T>(size() * features()), std::vector<double>(size())});
    in_blocks([&](Index first, Index count) {
      subtract(about, first, count, &result->values[first * features()], &result->norms[first]);
    });
    return result;
  };
  const std::shared_ptr<const Centred>& kept = centred_rows_.get(make);
  return kept->centre == about ? kept : make();
}

template <class T>
void DensePoints<T>::subtract(const std::vector<T>& about, Index first, Index count, T* to,
                              double* norms) const {
  for (Index i = 0; i < count; ++i, to += features()) {
    const T* point = rows_.row(first + i);
    for (Index k = 0; k < features(); ++k) to[k] = point[k] - about[k];
    norms[i] = squared_norm(to, features());
  }
}

template class DensePoints<float>;
template class DensePoints<double>;

}  // namespace kernelcore
