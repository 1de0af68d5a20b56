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
  // `rows` bounds the rows of any one task. The consumer adds `work` for each of `entries`, and
  // wants tiles of `height` rows unless the kernel wants taller ones.
  TileLoop(const KernelMatrix<T>& matrix, Index rows, double entries, double work,
           Index height = kStrip, Use use = Use::entries)
      : root_(*matrix.root),
        use_(use),
        needs_(root_.needs()),
        height_(needs_.tall ? kBlock : height),
        team_(needs_.serial ? 0 : entries * (needs_.work + work)),
        space_(Tile{{0, std::min(rows, height_)}}.size() * (1 + needs_.spare_tiles)),
        scratch_(team_.size() * space_) {
    if (entries > 0) root_.prepare(use);
  }

  Index height() const { return height_; }

  int threads() const { return team_.size(); }

  // Calls task(index, each_tile) for each index below `count`. In turn, each_tile(rows, begin, end,
  // visit) calls visit(i, tile, space) for each tile of those rows and of the columns from begin to
  // end. Here i counts within `rows`, and `space` has room for the tile and its spare ones.
  template <class Task>
  void run_tiles(Index count, const Task& task) {
    team_.run(count, [&](Index index, int thread) {
      task(index, [&](Rows rows, Index begin, Index end, const auto& visit) {
        for (Index i = 0; i < rows.count; i += height_) {
          for (Index j = begin; j < end; j += kBlock) {
            const Tile tile{.rows = rows.part(i, height_),
                            .first_col = j,
                            .cols = std::min(kBlock, end - j),
                            .use = use_};
            visit(i, tile, scratch_.data() + thread * space_);
            if (needs_.tall) team_.poll();
          }
        }
        team_.poll();
      });
    });
  }

  // The same with the tiles evaluated: walk(rows, begin, end, consume) calls consume(i, j, values).
  // Given a matrix as well, it first writes each tile to that matrix at (i, j).
  template <class Task>
  void run(Index count, const Task& task) {
    run_tiles(count, [&](Index index, const auto& each_tile) {
      task(index, [&](Rows rows, Index begin, Index end, const auto& consume, Matrix<T> to = {}) {
        each_tile(rows, begin, end, [&](Index i, const Tile& tile, T* values) {
          const Matrix<T> result{values, tile.rows.count, tile.cols, kBlock};
          if (to.data) {
            evaluate_to(tile, values, to.block(i, tile.first_col, result.rows, result.cols));
          } else {
            root_.evaluate(tile, values);
          }
          if (needs_.may_overflow()) require_finite(result.view());
          consume(i, tile.first_col, result);
        });
      });
    });
  }

 private:
  void evaluate_to(Tile tile, T* values, Matrix<T> to) const {
    constexpr Index bytes = sizeof(T);
    tile.destination = {reinterpret_cast<const std::byte*>(to.data), to.rows, to.cols * bytes,
                        to.stride * bytes};
    root_.evaluate_to(tile, values, to);
  }

  const Node<T>& root_;
  const Use use_;
  const Needs needs_;
  const Index height_;
  Team team_;
  const Index space_;
  const Buffer<T> scratch_;
};

}  // namespace kernelcore
