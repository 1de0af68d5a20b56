// The coefficients of the boxes of one tree, and the passes between them and its points.
//
// Upwards, a box's coefficients are the sums over its points of a vector times each polynomial of
// the basis. Downwards they are those of a polynomial, whose values the points receive. The passes
// are each other's transposes, and both move between a box and its halves without error.
#pragma once

#include "hierarchy/plan.h"

namespace kernelcore::hierarchy {

class Expansions {
 public:
  // For the first `length` polynomials, and the boxes that are marked. It refers to its layout.
  Expansions(const Layout& layout, const BoxTree& tree, std::vector<bool> is_marked, Index length);

  // The coefficients are a table with a row for each slot.
  Index slots() const { return slots_; }
  Index slot_of(BoxId box) const { return slot_of_[box]; }
  // Of one pass.
  double cost() const;

  void gather(const double* vector, Matrix<double> coefficients) const;
  // out += the polynomials of all boxes that hold each point. It changes the coefficients.
  void scatter(Matrix<double> coefficients, double* out) const;
  // The same for their derivatives, with a row of `out` for each axis.
  void scatter_slopes(Matrix<double> coefficients, Matrix<double> out) const;

  // The same for one bundle of vectors, with a row for each point. A coefficient is a bundle too.
  void gather_bundle(Matrix<const double> vectors, Matrix<double> coefficients) const;
  void scatter_bundle(Matrix<double> coefficients, Matrix<double> out) const;

 private:
  static constexpr Index kNoSlot = -1;

  // Some points of a box that lie in no half with a slot. The first piece uses the box's own slot.
  struct Piece {
    BoxId box;
    Range points;
    Index slot;
  };
  // A box with a slot, and the slots of its other pieces.
  struct Cell {
    BoxId box;
    Range further_slots;
  };

  // The polynomials in an order in which those that differ only along one axis lie together.
  struct Fibres {
    Fibres(std::span<const Degrees> basis, Index axis);
    std::vector<Index> places;  // Of each polynomial in that order.
    std::vector<Range> ranges;
  };

  void add_cell(BoxId box);
  double piece_cost(double points) const;
  double move_cost() const;
  template <class Visit>
  void each_piece(const Visit& visit) const;
  template <class Visit>
  void each_cell_of(Range level, const Visit& visit) const;
  void move(const Box& parent, int side, const double* from, double* to, bool downwards,
            Matrix<double> tensors) const;
  void move_bundle(const Box& parent, int side, const double* from, double* to, bool downwards,
                   Matrix<double> tensors) const;
  using Move = decltype(&Expansions::move);
  void move_up(Matrix<double> coefficients, Move move_half) const;
  void move_down(Matrix<double> coefficients, Move move_half) const;
  void add_values(FunctionRef<BoxId, double*> write_tensor, double* out) const;
  template <class Use>
  void each_table(const Use& use) const;

  const Layout& layout_;
  const BoxTree& tree_;
  Shape shape_;                 // Of a tensor that holds the polynomials.
  std::vector<Index> places_;   // Of each in it.
  std::vector<Fibres> fibres_;  // For each axis.
  std::vector<AxisMap> halves_;
  std::vector<Index> slot_of_;
  Index slots_ = 0;
  std::vector<Cell> cells_;
  std::vector<Range> levels_;  // Of `cells_`.
  std::vector<Piece> pieces_;
  double points_ = 0;  // In all pieces.
};

}  // namespace kernelcore::hierarchy
