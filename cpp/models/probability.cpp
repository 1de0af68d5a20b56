// Probabilities of classes by LIBSVM's method: Platt's sigmoid for each pair, and then the second
// coupling of Wu, Lin and Weng (2004).
#include <cmath>

#include "models/pairs.h"
#include "runtime/team.h"
#include "simd/math.h"
#include "tile/thin.h"

namespace kernelcore::svm {
namespace {

// The limit on Newton's steps for a sigmoid. The coupling gets as many sweeps, or one for each
// class if that is more.
constexpr int kMostSteps = 100;
// A sigmoid is fitted once both derivatives of its loss are smaller than this.
constexpr double kGradientTolerance = 1e-5;
// A step is halved until the loss falls by this share of what its slope promises.
constexpr double kSufficientDecrease = 1e-4;
// The fit ends where a step would have to be shorter than this share of Newton's.
constexpr double kShortestStep = 1e-10;
// The coupling of k classes ends once each entry of Q p is within this / k of p^T Q p.
constexpr double kCouplingTolerance = 1e-5;

// An example with its soft target, and with a weight that is 1 on average.
struct Target {
  double value, weight, probability;
};

// Probabilities just inside 0 and 1 keep the slope finite when the classes are separated. How far
// inside follows from the number of equal rows that would tell as much as a class's weighted ones.
std::vector<Target> soft_targets(std::span<const Example> examples) {
  const double heaviest = std::ranges::max(examples, {}, &Example::weight).weight;
  double sums[2] = {}, squares[2] = {};
  for (const Example& example : examples) {
    const double weight = example.weight / heaviest;
    sums[example.is_first] += weight, squares[example.is_first] += weight * weight;
  }
  const double mean_weight = (sums[0] + sums[1]) / examples.size();
  std::vector<Target> targets;
  for (const auto& [value, weight, is_first] : examples) {
    const double rows =
        squares[is_first] > 0 ? sums[is_first] * sums[is_first] / squares[is_first] : 1;
    const double doubt = 1 / (rows + 2);
    targets.push_back({value, weight / heaviest / mean_weight, is_first ? 1 - doubt : doubt});
  }
  return targets;
}

// The best sigmoid that ignores the values.
Sigmoid flat_sigmoid(std::span<const Target> targets) {
  double firsts = 0, seconds = 0;
  for (const Target& target : targets) {
    firsts += target.weight * target.probability;
    seconds += target.weight * (1 - target.probability);
  }
  return {0, std::log(seconds / firsts)};
}

// The cross-entropy of a sigmoid against soft targets, with its derivatives in slope and offset.
struct CrossEntropy {
  double value = 0, by_slope = 0, by_offset = 0;
  // The diagonal starts just above zero, since all values may be equal.
  double by_slope_twice = 1e-12, by_both = 0, by_offset_twice = 1e-12;

  CrossEntropy(Sigmoid sigmoid, std::span<const Target> targets) {
    for (const auto& [x, weight, target] : targets) {
      const double z = sigmoid.slope * x + sigmoid.offset;
      const double decay = std::exp(-std::abs(z));
      const double probability = (z > 0 ? decay : 1) / (1 + decay);
      const double miss = weight * (target - probability);
      const double curvature = weight * decay / ((1 + decay) * (1 + decay));
      value += weight * ((z > 0 ? target : target - 1) * z + std::log1p(decay));
      by_slope += miss * x, by_offset += miss;
      by_slope_twice += curvature * x * x, by_both += curvature * x, by_offset_twice += curvature;
    }
  }

  Sigmoid newton_step() const {
    const double determinant = by_slope_twice * by_offset_twice - by_both * by_both;
    return {(by_both * by_offset - by_offset_twice * by_slope) / determinant,
            (by_both * by_slope - by_slope_twice * by_offset) / determinant};
  }
};

// The probability of the first class of each pair. None is so near 0 or 1 that it overrules the
// rest.
void pair_probabilities(const double* values, const double* slopes, const double* offsets,
                        Index count, double* out) {
  using V = Vec<double>;
  constexpr double kLeast = 1e-7;
  const auto compute = [&](Index k, auto... lanes) {
    const V z = fma(V::load(values + k, lanes...), V::load(slopes + k, lanes...),
                    V::load(offsets + k, lanes...));
    const V decay = exp(-abs(z)), probability = if_less(0, z, decay, 1) / (1 + decay);
    min(max(probability, kLeast), 1 - kLeast).store(out + k, lanes...);
  };
  Index k = 0;
  for (; k + V::size <= count; k += V::size) compute(k);
  if (k < count) compute(k, count - k);
}

// Fills in Q. With r_ij the probability of i against j, p^T Q p is the sum over the pairs of
// (r_ji p_i - r_ij p_j)^2.
void set_disagreement(const double* of_first, Matrix<double> q) {
  for (Index i = 0; i < q.rows; ++i) q(i, i) = 0;
  for (Index i = 0; i < q.rows; ++i) {
    for (Index j = i + 1; j < q.rows; ++j, ++of_first) {
      const double wins = *of_first, loses = 1 - wins;
      q(i, i) += loses * loses, q(j, j) += wins * wins;
      q(i, j) = q(j, i) = -wins * loses;
    }
  }
}

// The p that minimises p^T Q p and sums to 1. There each entry of Q p equals that minimum, and the
// iteration sets one entry after another to meet it. `image` is working space for Q p.
void minimise_disagreement(Matrix<const double> q, double* p, double* image) {
  const Index k = q.rows;
  const double tolerance = kCouplingTolerance / k;
  std::fill_n(p, k, 1. / k);
  for (Index i = 0; i < k; ++i) image[i] = dot(q.row(i), p, k);
  for (Index sweep = 0; sweep < std::max<Index>(kMostSteps, k); ++sweep) {
    double square = dot(p, image, k), total = 1;
    if (std::all_of(image, image + k, [=](double x) { return std::abs(x - square) < tolerance; }))
      return;
    for (Index i = 0; i < k; ++i) {
      const double change = (square / total - image[i]) / q(i, i);
      square += change * (2 * image[i] + change * q(i, i));
      p[i] += change, total += change;
      add_multiple(change, q.row(i), k, image);
    }
    for (Index i = 0; i < k; ++i) p[i] /= total, image[i] /= total;
  }
}

}  // namespace

Sigmoid fit_sigmoid(std::span<const Example> examples) {
  const std::vector<Target> targets = soft_targets(examples);
  Sigmoid sigmoid = flat_sigmoid(targets);
  CrossEntropy here(sigmoid, targets);
  // The loss is convex, so this shows that the best slope is positive. Held-out values that point
  // the wrong way are chance, and say only that the machine has learnt nothing.
  if (here.by_slope <= 0) return sigmoid;
  for (int step = 0; step < kMostSteps; ++step) {
    if (std::max(std::abs(here.by_slope), std::abs(here.by_offset)) < kGradientTolerance) break;
    const Sigmoid direction = here.newton_step();
    const double descent = here.by_slope * direction.slope + here.by_offset * direction.offset;
    for (double length = 1;; length /= 2) {
      if (length < kShortestStep) return sigmoid;
      const Sigmoid trial{sigmoid.slope + length * direction.slope,
                          sigmoid.offset + length * direction.offset};
      const CrossEntropy there(trial, targets);
      if (there.value < here.value + kSufficientDecrease * length * descent) {
        sigmoid = trial, here = there;
        break;
      }
    }
  }
  return sigmoid;
}

void couple(Matrix<const double> values, const double* slopes, const double* offsets,
            Matrix<double> probabilities) {
  const Index k = probabilities.cols, pairs = values.cols;
  const double work = (kProfileWork + 4 * kCopyWork) * values.rows * pairs;
  for_ranges(values.rows, kStrip, work, [&](Index top, Index height) {
    std::vector<double> of_first(pairs), memory(k * k), image(k);
    const Matrix<double> q{memory.data(), k, k, k};
    for (Index i = top; i < top + height; ++i) {
      double* p = probabilities.row(i);
      pair_probabilities(values.row(i), slopes, offsets, pairs, of_first.data());
      if (k == 2) {
        p[0] = of_first[0], p[1] = 1 - of_first[0];
        continue;
      }
      set_disagreement(of_first.data(), q);
      minimise_disagreement(q.view(), p, image.data());
    }
  });
}

}  // namespace kernelcore::svm
