// Dense samples, and the forms of them that the tile engine reads.
//
// No form depends on a kernel or its parameters. So the parts of a composite, the steps of a search
// and the calls of a fitted model all share them.
#pragma once

#include <span>
#include <vector>

#include "runtime/lazy.h"
#include "tile/pack.h"

namespace kernelcore {

// The sum of term(k) for k < count, in several chains that the compiler makes the lanes of a
// vector.
template <class Term>
double sum_of(Index count, const Term& term) {
  constexpr Index kChains = 8;
  double chains[kChains] = {}, total = 0;
  Index k = 0;
  for (; k + kChains <= count; k += kChains) {
    for (Index chain = 0; chain < kChains; ++chain) chains[chain] += term(k + chain);
  }
  for (; k < count; ++k) total += term(k);
  for (const double chain : chains) total += chain;
  return total;
}

template <class T>
double squared_norm(const T* values, Index count) {
  return sum_of(count, [=](Index k) { return double(values[k]) * values[k]; });
}

template <class T>
class DensePoints {
 public:
  // The points less a centre: as rows or as panels, with their squared norms.
  struct Centred {
    std::vector<T> centre;
    Buffer<T> values;
    std::vector<double> norms;
  };

  // It refers to `rows`, which must outlive it and not change.
  explicit DensePoints(Matrix<const T> rows) : rows_(rows) {}

  // The chosen points of `whole`, in memory of their own.
  DensePoints(const DensePoints& whole, std::span<const Index> chosen)
      : owned_(chosen.size() * whole.features()),
        rows_{owned_.data(), std::ssize(chosen), whole.features(), whole.features()} {
    in_blocks([&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) {
        copy_row(whole.rows_.row(chosen[i]), features(), &owned_[i * features()]);
      }
    });
  }

  Index size() const { return rows_.rows; }
  Index features() const { return rows_.cols; }
  Matrix<const T> rows() const { return rows_; }

  Panels<T> panels() const {
    const Buffer<T>& memory = panels_.get([&] {
      Buffer<T> packed(Panels<T>::size(size(), features()));
      pack<T>({rows_}, packed.data());
      return packed;
    });
    return {memory.data(), features()};
  }

  // A row for each feature.
  Matrix<const T> by_feature() const {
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

  const std::vector<double>& squared_norms() const {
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

  // The mean of a few evenly spaced points. If that is near zero it is zero, and the rows then need
  // no centred copy.
  const std::vector<T>& centre() const {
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

  // Panels about the points' own centre.
  const Centred& centred_panels() const {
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

  // Rows about the centre of the points that these are paired with. Those about the first centre
  // that is asked for are kept.
  std::shared_ptr<const Centred> centred_rows(const std::vector<T>& about) const {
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

  // Calls task(first, count) in parallel, for a pass that reads each point once.
  template <class Task>
  void in_blocks(const Task& task) const {
    for_ranges(size(), kBlock, kCopyWork * size() * features(), task);
  }

 private:
  void subtract(const std::vector<T>& about, Index first, Index count, T* to, double* norms) const {
    for (Index i = 0; i < count; ++i, to += features()) {
      const T* point = rows_.row(first + i);
      for (Index k = 0; k < features(); ++k) to[k] = point[k] - about[k];
      norms[i] = squared_norm(to, features());
    }
  }

  const Buffer<T> owned_;
  const Matrix<const T> rows_;
  Lazy<Buffer<T>> panels_, by_feature_;
  Lazy<std::vector<double>> squared_norms_;
  Lazy<std::vector<T>> centre_;
  Lazy<Centred> centred_panels_;
  Lazy<std::shared_ptr<const Centred>> centred_rows_;
};

}  // namespace kernelcore
