#include "hierarchy/expansions.h"

#include <map>

#include "hierarchy/bundles.h"
#include "hierarchy/polynomials.h"
#include "tile/pack.h"

namespace kernelcore::hierarchy {
namespace {

using V = Vec<double>;

constexpr Index kPointsOfPiece = 1024, kPointsAtOnce = Polynomials::kPointsAtOnce;
constexpr Index kPiecesOfTask = 8, kCellsOfTask = 16;

}  // namespace

Expansions::Fibres::Fibres(std::span<const Degrees> basis, Index axis) : places(basis.size()) {
  std::map<Degrees, std::vector<Index>> by_start;
  for (Index i = 0; i < std::ssize(basis); ++i) {
    Degrees start = basis[i];
    start[axis] = 0;
    by_start[start].push_back(i);  // The basis has the lower degrees first.
  }
  Index place = 0;
  for (const auto& [start, members] : by_start) {
    ranges.push_back({place, std::ssize(members)});
    for (const Index i : members) places[i] = place++;
  }
}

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
  for (Index axis = 0; axis < shape_.axes; ++axis) {
    fibres_.emplace_back(layout.basis.degrees().first(length), axis);
  }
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
               const Table tensors(2, std::max(shape_.size(), kBundle * std::ssize(places_)));
               for (const Cell& cell : std::span(cells_).subspan(level.first + first, count)) {
                 visit(cell, tensors.matrix());
               }
             });
}

// Adds the coefficients of a box to those of one of its halves, or the other way.
void Expansions::move(const Box& parent, int side, const double* from, double* to, bool downwards,
                      Matrix<double> tensors) const {
  double *before = tensors.row(0), *after = tensors.row(1);
  std::fill_n(before, shape_.size(), 0);
  std::fill_n(after, shape_.size(), 0);
  for (Index i = 0; i < std::ssize(places_); ++i) before[places_[i]] = from[i];
  halves_[side].add(shape_, layout_.levels[parent.level].axis, before, after, downwards);
  for (Index i = 0; i < std::ssize(places_); ++i) to[i] += after[places_[i]];
}

// A polynomial has only lower degrees on a half, so each fibre is multiplied by a triangle.
void Expansions::move_bundle(const Box& parent, int side, const double* from, double* to,
                             bool downwards, Matrix<double> tensors) const {
  constexpr Index kRowsAtOnce = 8;
  const Matrix<const double> map = halves_[side].matrix(downwards);
  const Fibres& fibres = fibres_[layout_.levels[parent.level].axis];
  const Index length = std::ssize(places_);
  const Matrix<double> before{tensors.row(0), length, kBundle, kBundle};
  const Matrix<double> after{tensors.row(1), length, kBundle, kBundle};
  for (Index i = 0; i < length; ++i) {
    copy_row(from + i * kBundle, kBundle, before.row(fibres.places[i]));
  }
  for (const auto [start, size] : fibres.ranges) {
    for (Index top = 0; top < size; top += kRowsAtOnce) {
      const Index end = std::min(top + kRowsAtOnce, size);
      const Index first = downwards ? top : 0, depth = downwards ? size - top : end;
      double* const corner = after.row(start + top);
      multiply_bundles<1>(Upright{map.block(top, first, end - top, depth)},
                          before.view().block(start + first, 0, depth, kBundle),
                          [=](Index i, Index j, V sum) { sum.store(corner + i * kBundle + j); });
    }
  }
  for (Index i = 0; i < length; ++i, to += kBundle) {
    for (Index j = 0; j < kBundle; j += V::size) {
      (V::load(to + j) + V::load(&after(fibres.places[i], j))).store(to + j);
    }
  }
}

// Both call `move` or `move_bundle` between each cell and its halves, by levels.
void Expansions::move_up(Matrix<double> coefficients, Move move_half) const {
  for (Index level = std::ssize(levels_) - 1; level >= 0; --level) {
    each_cell_of(levels_[level], [&](const Cell& cell, Matrix<double> tensors) {
      const Box& box = tree_.boxes()[cell.box];
      double* own = coefficients.row(slot_of_[cell.box]);
      for (Index slot = cell.further_slots.first; slot < cell.further_slots.end(); ++slot) {
        add_multiple(1, coefficients.row(slot), coefficients.cols, own);
      }
      for (const int side : {0, 1}) {
        const BoxId child = box.children[side];
        if (child == kNoBox || slot_of_[child] == kNoSlot) continue;
        (this->*move_half)(box, side, coefficients.row(slot_of_[child]), own, false, tensors);
      }
    });
  }
}

void Expansions::move_down(Matrix<double> coefficients, Move move_half) const {
  for (const Range level : levels_) {
    each_cell_of(level, [&](const Cell& cell, Matrix<double> tensors) {
      const Box& box = tree_.boxes()[cell.box];
      const double* own = coefficients.row(slot_of_[cell.box]);
      for (const int side : {0, 1}) {
        const BoxId child = box.children[side];
        if (child == kNoBox || slot_of_[child] == kNoSlot) continue;
        (this->*move_half)(box, side, own, coefficients.row(slot_of_[child]), true, tensors);
      }
    });
  }
}

void Expansions::gather(const double* vector, Matrix<double> coefficients) const {
  const Index length = std::ssize(places_);
  each_piece([&](const Piece& piece, Matrix<double> tensor, const auto& each_few) {
    each_few(vector, [&](Range, const Polynomials& polynomials) {
      dot_rows<double>(1, polynomials.last(), polynomials.leading(), tensor);
    });
    for (Index i = 0; i < length; ++i) coefficients(piece.slot, i) += tensor.data[places_[i]];
  });
  move_up(coefficients, &Expansions::move);
}

void Expansions::scatter(Matrix<double> coefficients, double* out) const {
  move_down(coefficients, &Expansions::move);
  const auto write_tensor = [&](BoxId box, double* tensor) {
    const double* own = coefficients.row(slot_of_[box]);
    for (Index i = 0; i < std::ssize(places_); ++i) tensor[places_[i]] = own[i];
  };
  add_values(write_tensor, out);
}

void Expansions::scatter_slopes(Matrix<double> coefficients, Matrix<double> out) const {
  move_down(coefficients, &Expansions::move);
  const AxisMap derivative = differentiation(std::ranges::max(shape_.sizes));
  for (Index axis = 0; axis < shape_.axes; ++axis) {
    const auto write_tensor = [&](BoxId box, double* tensor) {
      const double scale = 2 / layout_.levels[tree_.boxes()[box].level].widths[axis];
      const double* own = coefficients.row(slot_of_[box]);
      std::vector<double> scaled(shape_.size());
      for (Index i = 0; i < std::ssize(places_); ++i) scaled[places_[i]] = scale * own[i];
      derivative.add(shape_, axis, scaled.data(), tensor);
    };
    add_values(write_tensor, out.row(axis));
  }
}

// Each point gains the value of the polynomial that write_tensor(box, zeros) gives for its box.
void Expansions::add_values(FunctionRef<BoxId, double*> write_tensor, double* out) const {
  each_piece([&](const Piece& piece, Matrix<double> tensor, const auto& each_few) {
    write_tensor(piece.box, tensor.data);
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

// Calls use(piece, points, first, table) in parallel. The table has a column for each of the
// points, and a row for each of a few polynomials from `first` on, so that it stays in L1.
template <class Use>
void Expansions::each_table(const Use& use) const {
  constexpr Index kPolynomialsAtOnce = 48;
  each_piece([&](const Piece& piece, Matrix<double>, const auto& each_few) {
    alignas(64) double memory[kPolynomialsAtOnce * kPointsAtOnce];
    each_few(nullptr, [&](Range points, const Polynomials& polynomials) {
      for (Index first = 0; first < std::ssize(places_); first += kPolynomialsAtOnce) {
        const Index count = std::min(kPolynomialsAtOnce, std::ssize(places_) - first);
        use(piece, points, first,
            polynomials.tabulate(std::span(places_).subspan(first, count), points.count,
                                 {memory, count, kPointsAtOnce, kPointsAtOnce}));
      }
    });
  });
}

void Expansions::gather_bundle(Matrix<const double> vectors, Matrix<double> coefficients) const {
  each_table([&](const Piece& piece, Range points, Index first, Matrix<const double> table) {
    add_bundles(Upright{table}, vectors.block(points.first, 0, points.count, kBundle),
                {&coefficients(piece.slot, first * kBundle), table.rows, kBundle, kBundle});
  });
  move_up(coefficients, &Expansions::move_bundle);
}

void Expansions::scatter_bundle(Matrix<double> coefficients, Matrix<double> out) const {
  move_down(coefficients, &Expansions::move_bundle);
  each_table([&](const Piece& piece, Range points, Index first, Matrix<const double> table) {
    add_bundles(Transposed{table},
                {&coefficients(slot_of_[piece.box], first * kBundle), table.rows, kBundle, kBundle},
                out.block(points.first, 0, points.count, kBundle));
  });
}

}  // namespace kernelcore::hierarchy
