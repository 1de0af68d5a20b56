// A support vector classifier of many classes is a machine for each pair of them.
//
// Pairs are numbered in the order (0, 1), (0, 2), ..., (1, 2), ..., and a positive value favours
// the first. A sample has a coefficient against each class but its own: against class c it is
// number c, or c - 1 if its own class is lower.
#pragma once

#include "qp/qp.h"

namespace kernelcore::svm {

constexpr Index pair_count(Index classes) { return classes * (classes - 1) / 2; }

// For first < second.
constexpr Index pair_number(Index first, Index second, Index classes) {
  return pair_count(classes) - pair_count(classes - first) + second - first - 1;
}

// One entry of each array for each row of the kernel matrix.
struct Classes {
  Index count;
  std::span<const Index> labels;
  std::span<const double> limits;   // On the size of a row's coefficient.
  std::span<const double> weights;  // In the calibration of probabilities. They are positive.
  std::optional<double> nu;         // Without it, the limits hold the factor C.
  // A random permutation, which deals the rows into folds. Empty if no probabilities are wanted.
  std::span<const Index> shuffle;
  // Whether the weights count cases of samples that recur in several classes. To hold out one row
  // would then leave only its sample's other classes in, and so point away from its own.
  bool are_counts;
};

// The first class of a pair has the probability 1 / (1 + exp(slope value + offset)).
struct Sigmoid {
  double slope = 0, offset = 0;
};

struct PairFit {
  qp::Ending ending;
  Index steps;
  double gap, intercept;
  Sigmoid sigmoid;
};

// `coef` has a row for each sample. `report` hears how many pairs are done, and the gap of another.
std::vector<PairFit> fit_pairs(const KernelMatrix<double>& matrix, const Classes& classes,
                               const qp::Options& options,
                               const std::function<void(Index done, double gap)>& report,
                               Matrix<double> coef);

// values += each pair's sum of coefficients times kernel values. `kernel` has a column, and `coef`
// a row, for each support vector. They are in order of class, and `counts` has the number in each.
void add_pair_values(Matrix<const double> kernel, Matrix<const double> coef,
                     std::span<const Index> counts, Matrix<double> values);

// Which class of a pair a value of exactly zero votes for.
enum class Zero { first, second };

// For each class its votes, and less than a third of one more for their confidence.
void count_votes(Matrix<const double> values, Zero zero, Matrix<double> scores);

// What a pair's sigmoid is fitted to: a row's decision value, its weight and its class.
struct Example {
  double value, weight;
  bool is_first;
};

// Platt's sigmoid. A higher value never makes the first class less probable.
Sigmoid fit_sigmoid(std::span<const Example> examples);

// The probabilities of the classes that agree best with those of the pairs.
void couple(Matrix<const double> values, const double* slopes, const double* offsets,
            Matrix<double> probabilities);

}  // namespace kernelcore::svm
