#include "hierarchy/expansions.h"

#include "tile/shape.h"

namespace kernelcore::hierarchy {
namespace {

using V = Vec<double>;

constexpr Index kPointsOfPiece = 1024, kPointsAtOnce = 64;
constexpr Index kPiecesOfTask = 8, kCellsOfTask = 16;

}  // namespace

// The polynomials at a few points of a box, with a column for each point. Their tensor is a matrix
// product: of those along the last axis, and of the products of those along the leading axes.
class Expansions::Polynomials {
 public:
  explicit Polynomials(const Shape& shape)
      : shape_(shape),
        last_axis_(shape.axes - 1),
        along_(std::ranges::max(shape.sizes), kPointsAtOnce),
        leading_(shape.product(0, last_axis_), kPointsAtOnce) {}

  // The leading ones are multiplied by the points' factors, if there are any.
  void evaluate(Matrix<const double> points, const Place& corner, const Place& widths,
                const double* factors) {
    count_ = round_up(points.rows, V::size);
    double* first = leading_.row(0);
    for (Index i = 0; i < count_; ++i) first[i] = i >= points.rows ? 0 : factors ? factors[i] : 1;
    for (Index axis = 0; axis < last_axis_; ++axis) {
      evaluate_along(points, axis, corner[axis], widths[axis]);
      // From the end, so that each row is read before its place is taken.
      const Index order = shape_.sizes[axis];
      for (Index row = shape_.product(0, axis + 1) - 1; row >= 0; --row) {
        const double *before = leading_.row(row / order), *next = along_.row(row % order);
        double* product = leading_.row(row);
        for (Index i = 0; i < count_; i += V::size) {
          (V::load(before + i) * V::load(next + i)).store(product + i);
        }
      }
    }
    evaluate_along(points, last_axis_, corner[last_axis_], widths[last_axis_]);
  }

  Matrix<const double> last() const {
    return along_.view().block(0, 0, shape_.sizes[last_axis_], count_);
  }
  Matrix<const double> leading() const {
    return leading_.view().block(0, 0, shape_.size(), count_);
  }

 private:
  void evaluate_along(Matrix<const double> points, Index axis, double corner, double width) {
    const double scale = width > 0 ? 2 / width : 0;
    double places[kPointsAtOnce] = {};
    for (Index i = 0; i < points.rows; ++i) places[i] = (points(i, axis) - corner) * scale - 1;
    std::fill_n(along_.row(0), count_, 1);
    for (Index degree = 1; degree < shape_.sizes[axis]; ++degree) {
      double* row = along_.row(degree);
      for (Index i = 0; i < count_; i += V::size) {
        const V place = V::load(places + i);
        const V value = degree == 1 ? place
                                    : fma(place + place, V::load(row - kPointsAtOnce + i),
                                          -V::load(row - 2 * kPointsAtOnce + i));
        value.store(row + i);
      }
    }
  }

  const Shape shape_;
  const Index last_axis_;
  const Table along_, leading_;
  Index count_ = 0;
};

Expansions::Expansions(const Layout& layout, const BoxTree& tree, std::vector<bool> is_marked,
                       Index length)
    : layout_(layout),
      tree_(tree),
      shape_{layout.basis.axes()},
      slot_of_(is_marked.size(), kNoSlot) {
  for (const Degrees& degrees : layout.basis.degrees().first(length)) {
    for (Index axis = 0; axis < shape_.axes; ++axis) {
      shape_.sizes[axis] = std::max<Index>(shape_.sizes[axis], degrees[axis] + 1);
    }
  }
  Index& last = shape_.sizes[shape_.axes - 1];
  last = round_up(last, V::size);
  places_ = layout.basis.places(shape_, length);
  for (const bool upper : {false, true}) {
    halves_.push_back(restriction(std::ranges::max(shape_.sizes), upper));
  }

  // A box has a slot if it is marked, or lies between two that are.
  const std::vector<Box>& boxes = tree.boxes();
  std::vector<bool> at_or_above = is_marked, at_or_below = std::move(is_marked);
  for (Index box = std::ssize(boxes) - 1; box >= 0; --box) {
    for (const BoxId child : boxes[box].children) {
      if (child != kNoBox && at_or_above[child]) at_or_above[box] = true;
    }
  }
  for (BoxId box = 0; box < std::ssize(boxes); ++box) {
    for (const BoxId child : boxes[box].children) {
      if (child != kNoBox && at_or_below[box]) at_or_below[child] = true;
    }
    if (at_or_above[box] && at_or_below[box]) slot_of_[box] = slots_++;
  }
  for (BoxId box = 0; box < std::ssize(boxes); ++box) {
    if (slot_of_[box] != kNoSlot) add_cell(box);
  }
}

void Expansions::add_cell(BoxId id) {
  const Box& box = tree_.boxes()[id];
  Range own = box.points;
  for (const BoxId child : box.children) {
    if (child == kNoBox || slot_of_[child] == kNoSlot) continue;
    const Range taken = tree_.boxes()[child].points;
    own = {taken.first == own.first ? taken.end() : own.first, own.count - taken.count};
  }
  Cell cell{id, {slots_, 0}};
  for (Index first = own.first; first < own.end(); first += kPointsOfPiece) {
    const Range points{first, std::min(kPointsOfPiece, own.end() - first)};
    pieces_.push_back({id, points, first == own.first ? slot_of_[id] : slots_++});
  }
  cell.further_slots.count = slots_ - cell.further_slots.first;
  points_ += own.count;
  if (cells_.empty() || tree_.boxes()[cells_.back().box].level != box.level) {
    levels_.push_back({std::ssize(cells_), 0});
  }
  cells_.push_back(cell);
  ++levels_.back().count;
}

double Expansions::piece_cost(double points) const {
  return points * (kThinWork * shape_.size() + kCoefficientWork * shape_.axes * shape_.sizes[0]);
}

double Expansions::move_cost() const {
  return shape_.size() * (2 * kCoefficientWork + kThinWork * shape_.sizes[0]);
}

double Expansions::cost() const { return piece_cost(points_) + cells_.size() * move_cost(); }

// Calls visit(piece, tensor, each_few) in parallel. In turn, each_few(factors, use) calls
// use(points, polynomials) for the piece's points, a few at a time.
template <class Visit>
void Expansions::each_piece(const Visit& visit) const {
  for_ranges(
      std::ssize(pieces_), kPiecesOfTask, piece_cost(points_), [&](Index first, Index count) {
        Polynomials polynomials(shape_);
        const Table tensor(shape_.product(0, shape_.axes - 1), shape_.sizes[shape_.axes - 1]);
        for (const Piece& piece : std::span(pieces_).subspan(first, count)) {
          const Box& box = tree_.boxes()[piece.box];
          std::fill_n(tensor.row(0), shape_.size(), 0);
          visit(piece, tensor.matrix(), [&](const double* factors, const auto& use) {
            for (Index i = piece.points.first; i < piece.points.end(); i += kPointsAtOnce) {
              const Range few{i, std::min(kPointsAtOnce, piece.points.end() - i)};
              polynomials.evaluate(tree_.coordinates().block(i, 0, few.count, shape_.axes),
                                   box.corner, layout_.levels[box.level].widths,
                                   factors ? factors + i : nullptr);
              use(few, polynomials);
            }
          });
        }
      });
}

// Calls visit(cell, tensors) in parallel, with two tensors of working space.
template <class Visit>
void Expansions::each_cell_of(Range level, const Visit& visit) const {
  for_ranges(level.count, kCellsOfTask, 2 * level.count * move_cost(),
             [&](Index first, Index count) {
               const Table tensors(2, shape_.size());
               for (const Cell& cell : std::span(cells_).subspan(level.first + first, count)) {
                 visit(cell, tensors.matrix());
               }
             });
}

// Adds the coefficients of a box to those of one of its halves, or the other way.
void Expansions::move(const Box& parent, int side, const double* from, double* to, bool downwards,
                      Matrix<double> tensors) const {
  double *before = tensors.row(0), *after = tensors.row(1);
  std::fill_n(before, 2 * shape_.size(), 0);
  for (Index i = 0; i < std::ssize(places_); ++i) before[places_[i]] = from[i];
  halves_[side].add(shape_, layout_.levels[parent.level].axis, before, after, downwards);
  for (Index i = 0; i < std::ssize(places_); ++i) to[i] += after[places_[i]];
}

void Expansions::gather(const double* vector, Matrix<double> coefficients) const {
  const Index length = std::ssize(places_);
  each_piece([&](const Piece& piece, Matrix<double> tensor, const auto& each_few) {
    each_few(vector, [&](Range, const Polynomials& polynomials) {
      dot_rows<double>(1, polynomials.last(), polynomials.leading(), tensor);
    });
    for (Index i = 0; i < length; ++i) coefficients(piece.slot, i) += tensor.data[places_[i]];
  });
  for (Index level = std::ssize(levels_) - 1; level >= 0; --level) {
    each_cell_of(levels_[level], [&](const Cell& cell, Matrix<double> tensors) {
      const Box& box = tree_.boxes()[cell.box];
      double* own = coefficients.row(slot_of_[cell.box]);
      for (Index slot = cell.further_slots.first; slot < cell.further_slots.end(); ++slot) {
        add_multiple(1, coefficients.row(slot), length, own);
      }
      for (const int side : {0, 1}) {
        const BoxId child = box.children[side];
        if (child == kNoBox || slot_of_[child] == kNoSlot) continue;
        move(box, side, coefficients.row(slot_of_[child]), own, false, tensors);
      }
    });
  }
}

void Expansions::scatter(Matrix<double> coefficients, double* out) const {
  for (const Range level : levels_) {
    each_cell_of(level, [&](const Cell& cell, Matrix<double> tensors) {
      const Box& box = tree_.boxes()[cell.box];
      const double* own = coefficients.row(slot_of_[cell.box]);
      for (const int side : {0, 1}) {
        const BoxId child = box.children[side];
        if (child == kNoBox || slot_of_[child] == kNoSlot) continue;
        move(box, side, own, coefficients.row(slot_of_[child]), true, tensors);
      }
    });
  }
  each_piece([&](const Piece& piece, Matrix<double> tensor, const auto& each_few) {
    const double* own = coefficients.row(slot_of_[piece.box]);
    for (Index i = 0; i < std::ssize(places_); ++i) tensor.data[places_[i]] = own[i];
    const Table inner(tensor.rows, kPointsAtOnce);
    each_few(nullptr, [&](Range points, const Polynomials& polynomials) {
      const Matrix<const double> leading = polynomials.leading();
      std::fill_n(inner.row(0), tensor.rows * kPointsAtOnce, 0);
      combine_rows<double>(1, polynomials.last(), tensor.view(), inner.matrix());
      for (Index i = 0; i < points.count; i += V::size) {
        V values = 0;
        for (Index row = 0; row < tensor.rows; ++row) {
          values = fma(V::load(leading.row(row) + i), V::load(inner.row(row) + i), values);
        }
        const Index lanes = std::min(V::size, points.count - i);
        double* to = out + points.first + i;
        (V::load(to, lanes) + values).store(to, lanes);
      }
    });
  });
}

}  // namespace kernelcore::hierarchy
