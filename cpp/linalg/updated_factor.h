// A small Cholesky factor L whose matrix gains and loses rows, each in time that is quadratic.
#pragma once

#include <cmath>
#include <vector>

#include "tile/thin.h"

namespace kernelcore {

class UpdatedFactor {
 public:
  Index size() const { return rows_.size(); }

  // Adds a last row, given up to its diagonal entry. Its pivot is raised to `floor`. If the pivot
  // is below the negative of that, the matrix is indefinite, and the row is refused.
  bool append(std::vector<double> row, double floor) {
    forward(row);
    const double pivot = row.back() - dot(row.data(), row.data(), size());
    if (!(pivot > -floor)) return false;
    row.back() = std::sqrt(std::max(pivot, floor));
    rows_.push_back(std::move(row));
    return true;
  }

  // Removes a row and its column. Each later row is then one entry too long, and a rotation of two
  // columns clears that entry.
  void remove(Index gone) {
    rows_.erase(rows_.begin() + gone);
    for (Index j = gone; j < size(); ++j) {
      const double length = std::hypot(rows_[j][j], rows_[j][j + 1]);
      const double cosine = rows_[j][j] / length, sine = rows_[j][j + 1] / length;
      for (Index i = j; i < size(); ++i) {
        const double left = rows_[i][j], right = rows_[i][j + 1];
        rows_[i][j] = cosine * left + sine * right;
        rows_[i][j + 1] = cosine * right - sine * left;
      }
      rows_[j].pop_back();
    }
  }

  // Replaces the first size() entries of b by the x with L x = b.
  void forward(std::vector<double>& b) const {
    for (Index i = 0; i < size(); ++i)
      b[i] = (b[i] - dot(rows_[i].data(), b.data(), i)) / rows_[i][i];
  }

  // The same for L^T x = b.
  void backward(std::vector<double>& b) const {
    for (Index i = size() - 1; i >= 0; --i) {
      b[i] /= rows_[i][i];
      add_multiple(-b[i], rows_[i].data(), i, b.data());
    }
  }

 private:
  std::vector<std::vector<double>> rows_;
};

}  // namespace kernelcore
