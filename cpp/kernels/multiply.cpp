// The consumers behind K @ V. Each thread holds one tile of K at a time, or in multiply_twice one
// strip of whole rows.
#include "kernels/consumers.h"
#include "kernels/tile_loop.h"
#include "simd/float_mode.h"
#include "tile/thin.h"
#include "tile/wide.h"

namespace kernelcore {
namespace {

// A product aims at this many tasks whatever the thread count, so that the order of its sums is
// fixed.
constexpr Index kEnoughTasks = 256;
// The work of clearing one partial sum and adding it to the result.
constexpr double kSumWork = 3 * kCopyWork;
// A symmetric product may spend this share of its work on partial sums.
constexpr double kShareOfSums = 0.02;
// A thin product takes kPanelVectors vectors in each pass over a tile. The micro-kernel wins from
// four such passes on, if there are rows enough to pay for packing the vectors.
constexpr Index kManyVectors = 4 * kPanelVectors, kManyRows = 8 * kStrip;

// The two kinds of product take tiles of K through the same three calls. Each keeps `parts` sets of
// sums, so that tasks which share rows need no lock, and adds them in a fixed order at the end.

// With a few vectors or a few rows, the vectors are read where they lie.
template <class T>
class ThinProduct {
 public:
  static constexpr Index kHeight = kStrip;

  ThinProduct(Matrix<const T> vectors, Matrix<T> out, Index parts)
      : vectors_(vectors), out_(out), parts_(parts), partial_((parts - 1) * out.rows * out.cols) {
    each_stretch([](T*, T* partial, Index count) { std::fill_n(partial, count, T(0)); });
  }

  // The tile whose first entry is K(top, left).
  void add(Index part, Index top, Index left, Matrix<const T> tile) {
    dot_rows<T>(1, tile, vectors_.block(0, left, out_.rows, tile.cols),
                sums(part).block(0, top, out_.rows, tile.rows));
  }
  // Its transpose, at K(left, top).
  void add_mirrored(Index part, Index top, Index left, Matrix<const T> tile) {
    combine_rows<T>(1, tile, vectors_.block(0, top, out_.rows, tile.rows),
                    sums(part).block(0, left, out_.rows, tile.cols));
  }
  void finish() {
    each_stretch([](T* total, const T* partial, Index count) {
      for (Index i = 0; i < count; ++i) total[i] += partial[i];
    });
  }

 private:
  // Calls visit(total, partial, count) for stretches of the result, with those of each further part
  // in turn.
  template <class Visit>
  void each_stretch(const Visit& visit) {
    if (parts_ == 1) return;
    const double work = kCopyWork * (parts_ - 1) * out_.rows * out_.cols;
    for_ranges(out_.cols, kBlock, work, [&](Index first, Index count) {
      for (Index part = 1; part < parts_; ++part) {
        for (Index k = 0; k < out_.rows; ++k) visit(&out_(k, first), &sums(part)(k, first), count);
      }
    });
  }

  Matrix<T> sums(Index part) {
    if (part == 0) return out_;
    return {&partial_[(part - 1) * out_.rows * out_.cols], out_.rows, out_.cols, out_.cols};
  }

  const Matrix<const T> vectors_;
  const Matrix<T> out_;
  const Index parts_;
  const Buffer<T> partial_;
};

// With many, the vectors and the sums lie in panels, and a tile of K is the left operand of the
// micro-kernel.
template <class T>
class WideProduct {
 public:
  static constexpr Index kHeight = kWideDepth;

  WideProduct(Matrix<const T> vectors, Matrix<T> out, Index parts)
      : out_(out),
        parts_(parts),
        height_(round_up(out.cols, kBlock)),
        packed_(vectors),
        sums_(out.rows, parts * height_) {
    for_ranges(parts * height_, kBlock, kCopyWork * sums_.size(parts * height_),
               [&](Index top, Index) { sums_.clear_block(top); });
  }

  void add(Index part, Index top, Index left, Matrix<const T> tile) {
    add_tile_product(tile, packed_.entries(left, tile.cols), sums(part, top, tile.rows));
  }
  void add_mirrored(Index part, Index top, Index left, Matrix<const T> tile) {
    add_transposed_product(tile, packed_.entries(top, tile.rows), sums(part, left, tile.cols));
  }
  void finish() {
    const double work = kCopyWork * parts_ * out_.rows * out_.cols;
    for_ranges(out_.cols, kWideDepth, work, [&](Index top, Index count) {
      for (Index part = 0; part < parts_; ++part) {
        for (Index k = 0; k < out_.rows; ++k) {
          const T* from = sums(part, top, count).of(k);
          for (Index i = 0; i < count; ++i) out_(k, top + i) += from[i * kPanelCols<T>];
        }
      }
    });
  }

 private:
  PackedEntries<T> sums(Index part, Index first, Index length) const {
    return sums_.entries(part * height_ + first, length);
  }

  const Matrix<T> out_;
  const Index parts_, height_;
  const PackedVectors<T> packed_, sums_;
};

// A task owns a band of rows. With too few bands the columns are divided too.
template <class Product, class T>
void multiply_general(const KernelMatrix<T>& matrix, Matrix<const T> vectors, Matrix<T> out) {
  const Index n = matrix.rows, m = matrix.cols;
  TileLoop<T> loop(matrix, n, double(n) * m, out.rows, Product::kHeight, Use::sums);
  const Index height = std::max(loop.height(), 8 * kStrip), bands = ceil_div(n, height);
  // Each part has sums to add up, which must stay small beside the work of its entries.
  const Index narrowest = kBlock * (matrix.root->needs().work > 4 * out.rows + kBlock ? 1 : 8);
  const Index width = std::max(narrowest, round_up(m * bands / kEnoughTasks, kBlock));
  const Index parts = ceil_div(m, width);
  Product product(vectors, out, parts);
  loop.run(bands * parts, [&](Index task, const auto& walk) {
    const Index top = task % bands * height, part = task / bands;
    for (Index left = part * width; left < std::min(m, (part + 1) * width); left += kBlock) {
      walk(Rows{0, n}.part(top, height), left, std::min(left + kBlock, m),
           [&](Index i, Index j, Matrix<T> tile) { product.add(part, top + i, j, tile.view()); });
    }
  });
  product.finish();
}

// A tile below the diagonal serves its rows and its columns. The points are divided into groups,
// and round r takes the pairs of groups whose numbers add up to r, modulo their count. No two pairs
// of a round share a group, so the sums need no lock and their order is fixed. Where a round has
// few pairs, several rounds run at once, each on a set of sums of its own.
template <class Product, class T>
void multiply_symmetric(const KernelMatrix<T>& matrix, Matrix<const T> vectors, Matrix<T> out) {
  const Index n = matrix.rows;
  TileLoop<T> loop(matrix, n, 0.5 * n * n, 2 * out.rows, Product::kHeight, Use::sums);
  const Index side = round_up(ceil_div(n, kEnoughTasks), kBlock), groups = ceil_div(n, side);
  const double row_work = n * (matrix.root->needs().work / 2 + out.rows);
  const Index affordable = 1 + Index(kShareOfSums * row_work / (kSumWork * out.rows));
  const Index parts = std::min({groups, ceil_div(kEnoughTasks, groups), affordable});
  Product product(vectors, out, parts);
  for (Index round = 0; round < groups; round += parts) {
    loop.run(std::min(parts, groups - round) * groups, [&](Index task, const auto& walk) {
      const Index part = task / groups, group = task % groups;
      const Index other = (round + part + groups - group) % groups;
      if (other > group) return;
      const Index bottom = std::min(n, (group + 1) * side);
      for (Index top = group * side; top < bottom; top += kBlock) {
        for (Index left = other * side; left <= top && left < (other + 1) * side; left += kBlock) {
          walk(Rows{0, n}.part(top, kBlock), left, std::min(left + kBlock, n),
               [&](Index i, Index j, Matrix<T> tile) {
                 product.add(part, top + i, j, tile.view());
                 if (left != top) product.add_mirrored(part, top + i, j, tile.view());
               });
        }
      }
    });
  }
  product.finish();
}

template <class Product, class T>
void multiply_with(const KernelMatrix<T>& matrix, Matrix<const T> vectors, Matrix<T> out) {
  if (matrix.symmetric) return multiply_symmetric<Product>(matrix, vectors, out);
  multiply_general<Product>(matrix, vectors, out);
}

}  // namespace

template <class T>
void multiply(const KernelMatrix<T>& matrix, Matrix<const T> vectors, Matrix<T> out) {
  if (matrix.rows == 0 || matrix.cols == 0 || vectors.rows == 0) return;
  const bool tiny = has_tiny_row(vectors, kSafeToFlush<T>);
  const FloatMode mode(tiny ? Subnormals::keep : Subnormals::flush);
  const bool wide = out.rows >= kManyVectors && matrix.rows >= kManyRows;
  if (wide) return multiply_with<WideProduct<T>>(matrix, vectors, out);
  multiply_with<ThinProduct<T>>(matrix, vectors, out);
}

// A strip of whole rows is kept in cache between the two products.
void multiply_twice(const KernelMatrix<double>& matrix, Matrix<const double> vectors,
                    const double* weights, Matrix<double> images, Matrix<double> out) {
  const Index n = matrix.rows, m = matrix.cols, count = out.rows;
  TileLoop<double> loop(matrix, n, double(n) * m, 2 * count, kStrip, Use::sums);
  const Index height = loop.height(), length = round_up(ceil_div(n, kEnoughTasks), height);
  const Index tasks = ceil_div(n, length), stride = round_up(m, kLine<double>);
  const Buffer<double> memory(tasks * count * stride);
  const Matrix<double> partial{memory.data(), tasks * count, m, stride};
  loop.run(tasks, [&](Index task, const auto& walk) {
    const Matrix<double> sums = partial.block(task * count, 0, count, m);
    std::fill_n(sums.data, count * stride, 0.);
    const Buffer<double> entries(height * stride);
    for (Index top = task * length; top < std::min(n, (task + 1) * length); top += height) {
      const Rows rows = Rows{0, n}.part(top, height);
      const Matrix<double> strip{entries.data(), rows.count, m, stride};
      const Matrix<double> own = images.block(0, top, count, rows.count);
      const auto add_first_product = [&](Index, Index left, Matrix<double> tile) {
        dot_rows<double>(1, tile.view(), vectors.block(0, left, count, tile.cols), own);
      };
      walk(rows, 0, m, add_first_product, strip);
      for (Index k = 0; k < count; ++k) {
        for (Index i = 0; i < rows.count; ++i) own(k, i) *= weights[top + i];
      }
      combine_rows<double>(1, strip.view(), own.view(), sums);
    }
  });
  for_ranges(m, kBlock, kCopyWork * partial.rows * m, [&](Index left, Index width) {
    for (Index i = 0; i < partial.rows; ++i) {
      add_multiple(1, &partial(i, left), width, &out(i % count, left));
    }
  });
}

void combine(const KernelMatrix<double>& matrix, Rows rows, const double* weights, double* out) {
  TileLoop<double> loop(matrix, rows.count, double(rows.count) * matrix.cols, 1, kStrip, Use::sums);
  loop.run(ceil_div(matrix.cols, kBlock), [&](Index task, const auto& walk) {
    walk(rows, task * kBlock, std::min((task + 1) * kBlock, matrix.cols),
         [&](Index i, Index j, Matrix<double> tile) {
           combine_rows<double>(1, tile.view(), {weights + i, 1, tile.rows},
                                {out + j, 1, tile.cols});
         });
  });
}

template void multiply(const KernelMatrix<float>&, Matrix<const float>, Matrix<float>);
template void multiply(const KernelMatrix<double>&, Matrix<const double>, Matrix<double>);

}  // namespace kernelcore
