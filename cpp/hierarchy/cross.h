// Cross approximation: a symmetric matrix, definite or not, as a short sum of weight q q^T.
//
// It reads only a few rows for each term. Each step starts from the worst of a sample of the
// entries, moves along rows and columns to a peak of the error, and eliminates one or two rows
// there, as rook pivoting does (Ashcraft, Grimes and Lewis, 1998).
#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "tile/thin.h"

namespace kernelcore::hierarchy {

struct LowRank {
  Index length = 0;
  std::vector<double> weights, vectors;  // A row of `length` for each weight.

  Index rank() const { return std::ssize(weights); }
  Matrix<const double> rows() const { return {vectors.data(), rank(), length, length}; }
};

class CrossApproximation {
 public:
  struct Entry {
    Index row, col;
    double value;
  };
  using ReadRow = std::function<void(Index row, double* values)>;

  CrossApproximation(Index size, ReadRow read_row, std::vector<Entry> sample)
      : read_row_(std::move(read_row)), sample_(std::move(sample)) {
    terms_.length = size;
  }

  Index rank() const { return terms_.rank(); }
  const LowRank& terms() const { return terms_; }

  // Adds terms until it finds no error above the tolerance. False if it runs out of rank first.
  bool reach(double tolerance, Index most_rank) {
    while (step(tolerance)) {
      if (rank() > most_rank) return false;
    }
    return true;
  }

 private:
  // A diagonal entry of this share of its row's peak is a stable pivot.
  static constexpr double kDiagonalShare = 0.6;
  // The search moves on only for a peak that is this much higher.
  static constexpr double kGain = 1.2;

  // A row of the error.
  struct Row {
    Index number, peak_place;
    std::vector<double> values;

    double peak() const { return std::abs(values[peak_place]); }
    bool is_pivot() const { return std::abs(values[number]) >= kDiagonalShare * peak(); }
  };

  Row error_row(Index number) const {
    const Index size = terms_.length;
    Row row{number, 0, std::vector<double>(size)};
    read_row_(number, row.values.data());
    std::vector<double> shares(rank());
    for (Index r = 0; r < rank(); ++r) shares[r] = terms_.weights[r] * terms_.rows()(r, number);
    subtract_rows(terms_.rows(), shares.data(), row.values.data());
    double peak = 0;
    for (Index j = 0; j < size; ++j) {
      if (std::abs(row.values[j]) > peak) peak = std::abs(row.values[j]), row.peak_place = j;
    }
    return row;
  }

  // Whether it has added any term.
  bool step(double tolerance) {
    const auto size_of = [](const Entry& entry) { return std::abs(entry.value); };
    Row row = error_row(std::ranges::max_element(sample_, {}, size_of)->row);
    std::optional<Row> partner;
    while (!row.is_pivot()) {
      partner = error_row(row.peak_place);
      if (partner->peak() <= kGain * row.peak() && !partner->is_pivot()) break;
      row = *std::exchange(partner, std::nullopt);
    }
    if (!(row.peak() > tolerance)) return false;
    if (!partner) {
      add_term(row.values[row.number], 1, row, 0, row);
      return true;
    }
    // A rotation makes the block of the two rows diagonal.
    const double a = row.values[row.number], b = partner->values[partner->number];
    const double c = row.values[partner->number], angle = std::atan2(2 * c, a - b) / 2;
    const double cos = std::cos(angle), sin = std::sin(angle), twist = 2 * c * cos * sin;
    add_term(a * cos * cos + b * sin * sin + twist, cos, row, sin, *partner);
    add_term(a * sin * sin + b * cos * cos - twist, -sin, row, cos, *partner);
    return true;
  }

  void add_term(double pivot, double share, const Row& row, double other_share, const Row& other) {
    const Index size = terms_.length;
    terms_.weights.push_back(pivot);
    terms_.vectors.resize(rank() * size);
    double* q = &terms_.vectors[(rank() - 1) * size];
    for (Index j = 0; j < size; ++j) {
      q[j] = (share * row.values[j] + other_share * other.values[j]) / pivot;
    }
    for (Entry& entry : sample_) entry.value -= pivot * q[entry.row] * q[entry.col];
  }

  const ReadRow read_row_;
  std::vector<Entry> sample_;  // With what is left of their values.
  LowRank terms_;
};

}  // namespace kernelcore::hierarchy
