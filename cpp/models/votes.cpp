// From kernel values to the values of the pairs of classes, and from those to votes.
#include "models/pairs.h"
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
        for (Index lower = 0; lower < own; ++lower)
          row[pair_number(lower, own, classes)] += sums(i, lower);
        add_multiple(1, sums.row(i) + own, others - own, row + pair_number(own, own + 1, classes));
      }
    }
  });
}

void count_votes(Matrix<const double> values, Zero zero, Matrix<double> scores) {
  const Index classes = scores.cols;
  // The first class wins a pair whose value is above this.
  const double threshold = zero == Zero::first ? -std::numeric_limits<double>::min() : 0;
  for_ranges(values.rows, kStrip, kCopyWork * values.rows * values.cols,
             [&](Index top, Index height) {
               std::vector<double> confidence(classes);
               for (Index i = top; i < top + height; ++i) {
                 const double* value = values.row(i);
                 double* votes = scores.row(i);
                 std::fill_n(votes, classes, 0);
                 std::ranges::fill(confidence, 0);
                 for (Index first = 0; first < classes; ++first) {
                   Index wins = 0;
                   double total = confidence[first];
                   for (Index second = first + 1; second < classes; ++second, ++value) {
                     const Index won = *value > threshold;
                     wins += won, votes[second] += double(1 - won);
                     total += *value, confidence[second] -= *value;
                   }
                   votes[first] += wins + total / (3 * (std::abs(total) + 1));
                 }
               }
             });
}

}  // namespace kernelcore::svm
