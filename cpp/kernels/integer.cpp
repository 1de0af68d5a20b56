#include "kernels/integer.h"

#include "simd/word_loop.h"

namespace kernelcore {
namespace {

static_assert(kWordRows == kPanelRows && kWordVectors == kPanelVectors);

// Each word, and each sum that a kernel gives, takes the room of `Spacing` 32-bit numbers.
template <class T, Index Spacing>
class IntegerTiles final : public MetricTiles<T> {
  using Result = IntegerSums::Result;
  static constexpr Index kWidth = kPanelCols<float> / Spacing;

 public:
  explicit IntegerTiles(const IntegerSums& sums)
      : kernel_(*sums.kernel),
        words_(sums.x->words(kernel_.rows)),
        rows_(sums.x->word_rows(kernel_.rows)),
        panels_(sums.y->word_panels(kernel_.columns)),
        of_sum_(sums.result == Result::squared_distance ? -2 : 1),
        factor_(sums.factor),
        row_terms_(sums.x->size()),
        column_terms_(round_up(sums.y->size(), kWidth)) {
    if (sums.result == Result::sum_itself) return;
    const double of_norm = sums.result == Result::squared_distance;
    const double p = sums.x->offset(kernel_.rows), q = sums.y->offset(kernel_.columns);
    const BytePoints::Moments &x = sums.x->moments(), &y = sums.y->moments();
    for (Index i = 0; i < sums.x->size(); ++i) {
      const double excess = q * (x.sums[i] + p * sums.x->features());
      row_terms_[i] = of_norm * x.squared_norms[i] - of_sum_ * excess;
    }
    for (Index j = 0; j < sums.y->size(); ++j) {
      column_terms_[j] = of_norm * y.squared_norms[j] - of_sum_ * p * y.sums[j];
    }
  }

  void evaluate(const Tile& tile, T* out) const override {
    const std::byte* rows[kBlock];
    double row_terms[kBlock];
    for (Index i = 0; i < round_up(tile.rows.count, kPanelRows); ++i) {
      const Index row = tile.rows[std::min(i, tile.rows.count - 1)];
      rows[i] = rows_.row(row);
      row_terms[i] = row_terms_[row];
    }
    for (Index left = 0; left < tile.cols; left += kWidth) {
      for (Index top = 0; top < tile.rows.count; top += kPanelRows) {
        const Index count = std::min<Index>(kPanelRows, tile.rows.count - top);
        tile.fetch_destination<T>(top, left, kWidth);
        register_tile(rows + top, row_terms + top, count, tile.first_col + left,
                      out + top * kBlock + left);
      }
    }
  }

 private:
  void register_tile(const std::byte* const* rows, const double* row_terms, Index count,
                     Index first_col, T* out) const {
    alignas(64) std::int32_t sums[kPanelRows][kWidth * Spacing];
    alignas(64) double totals[kPanelRows][kWidth];
    const double of_sum = of_sum_, factor = factor_;
    for (Index begin = 0; begin < words_; begin += kernel_.most_words) {
      const Index end = std::min(begin + kernel_.most_words, words_);
      kernel_.fold(rows, count, panels_.row(first_col / kWidth), begin, end, sums[0]);
      for (Index i = 0; i < count; ++i) {
        const double* earlier = begin == 0 ? &column_terms_[first_col] : totals[i];
        if (end < words_) {
          for (Index j = 0; j < kWidth; ++j) {
            totals[i][j] = earlier[j] + of_sum * sums[i][j * Spacing];
          }
        } else {
          finish(sums[i], earlier, of_sum, row_terms[i], factor, out + i * kBlock);
        }
      }
    }
  }

  static void finish(const std::int32_t* sums, const double* earlier, double of_sum,
                     double row_term, double factor, T* __restrict out) {
    for (Index j = 0; j < kWidth; ++j) {
      out[j] = T((earlier[j] + row_term + of_sum * sums[j * Spacing]) * factor);
    }
  }

  const WordKernel& kernel_;
  const Index words_;
  const Matrix<const std::byte> rows_, panels_;
  const double of_sum_, factor_;
  std::vector<double> row_terms_, column_terms_;
};

}  // namespace

template <class T>
std::unique_ptr<const MetricTiles<T>> integer_tiles(const IntegerSums& sums) {
  if (word_bytes(sums.kernel->rows) == 8) return std::make_unique<IntegerTiles<T, 2>>(sums);
  return std::make_unique<IntegerTiles<T, 1>>(sums);
}

template std::unique_ptr<const MetricTiles<float>> integer_tiles(const IntegerSums&);
template std::unique_ptr<const MetricTiles<double>> integer_tiles(const IntegerSums&);

}  // namespace kernelcore
