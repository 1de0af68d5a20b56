// From kernel values to the values of the pairs of classes, and from those to votes.
#include "models/pairs.h"
#include "runtime/team.h"
#include "simd/vec.h"
#include "tile/thin.h"

namespace kernelcore::svm {

// A support vector takes part only in the pairs of its own class, so the sums go class by class.
void add_pair_values(Matrix<const double> kernel, Matrix<const double> coef,
                     std::span<const Index> counts, Matrix<double> values) {
  const Index classes = counts.size(), others = classes - 1;
  const double work =
      kernel.rows * (double(kernel.cols) * (others + kCopyWork) + kCopyWork * values.cols);
  for_ranges(kernel.rows, kStrip, work, [&](Index top, Index height) {
    std::vector<double> memory(height * others);
    const Matrix<double> sums{memory.data(), height, others, others};
    for (Index own = 0, left = 0; own < classes; left += counts[own++]) {
      std::ranges::fill(memory, 0);
      combine_rows<double>(1, coef.block(left, 0, counts[own], others),
                           kernel.block(top, left, height, counts[own]), sums);
      for (Index i = 0; i < height; ++i) {
        double* row = values.row(top + i);
        // From one lower class to the next, the pair's number rises by the pairs in between.
        for (Index lower = 0, pair = own - 1; lower < own; pair += others - ++lower) {
          row[pair] += sums(i, lower);
        }
        add_multiple(1, sums.row(i) + own, others - own, row + pair_number(own, own + 1, classes));
      }
    }
  });
}

void count_votes(Matrix<const double> values, Zero zero, Matrix<double> scores) {
  using V = Vec<double>;
  const Index classes = scores.cols;
  // The first class wins a pair whose value is above this.
  const double threshold = zero == Zero::first ? -std::numeric_limits<double>::min() : 0;
  const double work = kCopyWork * values.rows * values.cols;
  for_ranges(values.rows, kStrip, work, [&](Index top, Index height) {
    // Each class's wins and sum of values, in the pairs so far where it is the second.
    std::vector<double> wins(classes), confidence(classes);
    for (Index i = top; i < top + height; ++i) {
      const double* value = values.row(i);
      std::ranges::fill(wins, 0), std::ranges::fill(confidence, 0);
      for (Index first = 0; first < classes; ++first) {
        double own_wins = wins[first], total = confidence[first];
        Index second = first + 1;
        V lane_wins = 0, lane_totals = 0;
        for (; second + V::size <= classes; second += V::size, value += V::size) {
          const V v = V::load(value), won = if_less(V(threshold), v, 1, 0);
          lane_wins = lane_wins + won, lane_totals = lane_totals + v;
          (V::load(&wins[second]) + (1 - won)).store(&wins[second]);
          (V::load(&confidence[second]) - v).store(&confidence[second]);
        }
        for (; second < classes; ++second, ++value) {
          const double won = *value > threshold;
          own_wins += won, wins[second] += 1 - won;
          total += *value, confidence[second] -= *value;
        }
        total += sum(lane_totals);
        scores(i, first) = own_wins + sum(lane_wins) + total / (3 * (std::abs(total) + 1));
      }
    }
  });
}

}  // namespace kernelcore::svm
