// The tile loop. A consumer divides the matrix into tasks, and is handed each tile while it is hot.
#pragma once

#include <stdexcept>
#include <string>

#include "kernels/node.h"
#include "runtime/team.h"

namespace kernelcore {

template <class T>
void require_finite(Matrix<const T> values) {
  if (all_finite(values)) return;
  throw std::range_error(std::string("The kernel is not finite on this input: it overflows ") +
                         (sizeof(T) == 8 ? "float64" : "float32") +
                         ", or takes a fractional power of a negative number. Scale the features, "
                         "or change the kernel's parameters.");
}

template <class T>
class TileLoop {
 public:
  // `rows` bounds the rows of any one task. The consumer adds `work` for each of `entries`.
  TileLoop(const KernelMatrix<T>& matrix, Index rows, double entries, double work,
           bool tall = false)
      : root_(*matrix.root),
        needs_(root_.needs()),
        height_(tall || needs_.tall ? kBlock : kStrip),
        team_(needs_.serial ? 0 : entries * (needs_.work + work)),
        space_(Tile{{0, std::min(rows, height())}}.size() * (1 + needs_.spare_tiles)),
        scratch_(team_.size() * space_) {}

  Index height() const { return height_; }

  int threads() const { return team_.size(); }

  // Calls task(index, walk) for each index below `count`. In turn, walk(rows, begin, end, consume)
  // calls consume(i, j, values) for each tile of those rows and the columns from begin to end,
  // where i counts within `rows`. Given a matrix as well, it first writes each tile there at (i,
  // j).
  template <class Task>
  void run(Index count, const Task& task) {
    team_.run(count, [&](Index index, int thread) {
      T* values = scratch_.data() + thread * space_;
      task(index, [&](Rows rows, Index begin, Index end, const auto& consume, Matrix<T> to = {}) {
        for (Index i = 0; i < rows.count; i += height()) {
          for (Index j = begin; j < end; j += kBlock) {
            const Tile tile{rows.part(i, height()), j, std::min(kBlock, end - j)};
            const Matrix<T> result{values, tile.rows.count, tile.cols, kBlock};
            if (to.data) {
              root_.evaluate_to(tile, values, to.block(i, j, result.rows, result.cols));
            } else {
              root_.evaluate(tile, values);
            }
            if (needs_.may_overflow()) require_finite(result.view());
            consume(i, j, result);
            if (needs_.tall) team_.poll(thread);
          }
        }
        team_.poll(thread);
      });
    });
  }

 private:
  const Node<T>& root_;
  const Needs needs_;
  const Index height_;
  Team team_;
  const Index space_;
  const Buffer<T> scratch_;
};

}  // namespace kernelcore
