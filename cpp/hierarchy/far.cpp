#include "hierarchy/far.h"

#include "tile/micro_kernel.h"

namespace kernelcore::hierarchy {
namespace {

constexpr Index kEnoughTasks = 256, kMostSlotsOfTask = 64;
constexpr Index kCrossingsAtOnce = 4 * kPanelRows;

Index longest_coupling(const Layout& layout, std::span<const FarPair> pairs) {
  Index length = 1;
  for (const FarPair& pair : pairs)
    length = std::max(length, layout.couplings[pair.coupling].length);
  return length;
}

// For each box of a tree, whether a pair has it.
std::vector<bool> boxes_in(const Layout& layout, const BoxTree& tree,
                           std::span<const FarPair> pairs) {
  std::vector<bool> is_marked(tree.boxes().size());
  for (const FarPair& pair : pairs) {
    if (&tree == layout.rows.get()) is_marked[pair.boxes.row] = true;
    if (&tree == layout.columns.get()) is_marked[pair.boxes.col] = true;
  }
  return is_marked;
}

void clear(Matrix<double> table) {
  for_ranges(
      table.rows, kBlock, kCopyWork * table.rows * table.cols,
      [&](Index first, Index count) { std::fill_n(table.row(first), count * table.stride, 0); });
}

}  // namespace

FarField::FarField(const Layout& layout, std::span<const FarPair> pairs)
    : layout_(layout),
      length_(longest_coupling(layout, pairs)),
      sources_(layout, *layout.columns, boxes_in(layout, *layout.columns, pairs), length_),
      targets_(layout, *layout.rows, boxes_in(layout, *layout.rows, pairs), length_) {
  const Index step = std::clamp<Index>(targets_.slots() / kEnoughTasks, 1, kMostSlotsOfTask);
  const int all_axes = (1 << layout.basis.axes()) - 1;
  const auto each_crossing = [&](const auto& take) {
    const auto add = [&](BoxId row, BoxId col, std::int32_t coupling, int reversed, double weight) {
      const auto target = std::int32_t(targets_.slot_of(row));
      take(target / step,
           {target, std::int32_t(sources_.slot_of(col)), coupling, reversed, weight});
    };
    for (auto [boxes, coupling, reversed, weight] : pairs) {
      if (layout.is_symmetric()) {
        // A box against itself takes half of each direction, which makes its block symmetric.
        if (boxes.row == boxes.col) weight /= 2;
        add(boxes.col, boxes.row, coupling, reversed ^ all_axes, weight);
      }
      add(boxes.row, boxes.col, coupling, reversed, weight);
    }
  };
  const Index tasks = ceil_div(targets_.slots(), step);
  task_starts_ = sort_into_groups(tasks, each_crossing, crossings_);
  Team(kPairWork * crossings_.size()).run(tasks, [&](Index task, int) {
    std::ranges::stable_sort(crossings_.begin() + task_starts_[task],
                             crossings_.begin() + task_starts_[task + 1], {}, &Crossing::coupling);
  });
  for (const Crossing& crossing : crossings_) {
    const Coupling& coupling = layout.couplings[crossing.coupling];
    crossing_cost_ += coupling_cost(coupling.rank(), coupling.length);
    most_rank_ = std::max(most_rank_, coupling.rank());
  }
}

double FarField::bytes() const {
  return sizeof(double) * double(sources_.slots() + targets_.slots()) * length_;
}

void FarField::multiply(Matrix<const double> vectors, Matrix<double> out) const {
  if (crossings_.empty()) return;
  const Table sources(sources_.slots(), length_), targets(targets_.slots(), length_);
  Team team(crossing_cost_);
  const Table spaces(team.size(),
                     round_up(kCrossingsAtOnce * (length_ + most_rank_), kLine<double>));
  for (Index k = 0; k < vectors.rows; ++k) {
    clear(sources.matrix()), clear(targets.matrix());
    sources_.gather(vectors.row(k), sources.matrix());
    team.run(std::ssize(task_starts_) - 1, [&](Index task, int thread) {
      const Index end = task_starts_[task + 1];
      for (Index first = task_starts_[task], count; first < end; first += count) {
        const Crossing* batch = &crossings_[first];
        const Index most = std::min(kCrossingsAtOnce, end - first);
        for (count = 1; count < most && batch[count].coupling == batch->coupling;) ++count;
        cross({batch, batch + count}, sources.view(), targets.matrix(), spaces.row(thread));
      }
    });
    targets_.scatter(targets.matrix(), out.row(k));
  }
}

// The crossings of a batch have one coupling.
void FarField::cross(std::span<const Crossing> batch, Matrix<const double> sources,
                     Matrix<double> targets, double* space) const {
  const Coupling& coupling = layout_.couplings[batch[0].coupling];
  const Index count = std::ssize(batch), length = coupling.length, rank = coupling.rank();
  const int all_axes = (1 << layout_.basis.axes()) - 1;
  const Matrix<double> coefficients{space, count, length, length};
  const Matrix<double> terms{space + count * length, count, rank, rank};
  for (Index i = 0; i < count; ++i) {
    const double* signs = layout_.basis.signs(batch[i].reversed ^ all_axes);
    const double* from = sources.row(batch[i].source);
    std::transform(from, from + length, signs, coefficients.row(i), std::multiplies<>());
  }
  std::fill_n(terms.data, count * rank, 0);
  dot_rows<double>(1, coupling.rows(), coefficients.view(), terms);
  for (Index i = 0; i < count; ++i) {
    for (Index r = 0; r < rank; ++r) terms(i, r) *= coupling.weights[r] * batch[i].weight;
  }
  deliver(batch, terms.view(), targets);
}

// Adds the coupling's vectors, times each crossing's row of terms, to the crossing's target.
void FarField::deliver(std::span<const Crossing> batch, Matrix<const double> terms,
                       Matrix<double> targets) const {
  using V = Vec<double>;
  const Matrix<const double> vectors = layout_.couplings[batch[0].coupling].rows();
  const double *rows[kCrossingsAtOnce], *signs[kCrossingsAtOnce];
  double* to[kCrossingsAtOnce];
  for (Index i = 0; i < terms.rows; ++i) {
    rows[i] = terms.row(i), to[i] = targets.row(batch[i].target);
    signs[i] = layout_.basis.signs(batch[i].reversed);
  }
  const Index whole = vectors.cols / V::size;
  in_groups<kPanelVectors>(whole, [&](Index group, auto width) {
    const Index left = group * V::size;
    in_groups<kPanelRows>(terms.rows, [&](Index top, auto height) {
      micro_kernel<height(), decltype(width)::value>(MultiplyAdd{}, rows + top, vectors.data + left,
                                                     vectors.stride, 0, vectors.rows)
          .each([&](Index i, Index j, V sum) {
            double* place = to[top + i] + left + j;
            fma(sum, V::load(signs[top + i] + left + j), V::load(place)).store(place);
          });
    });
  });
  for (Index j = whole * V::size; j < vectors.cols; ++j) {
    for (Index i = 0; i < terms.rows; ++i) {
      for (Index r = 0; r < vectors.rows; ++r) to[i][j] += signs[i][j] * rows[i][r] * vectors(r, j);
    }
  }
}

}  // namespace kernelcore::hierarchy
