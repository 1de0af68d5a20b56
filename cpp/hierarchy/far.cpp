#include "hierarchy/far.h"

#include "hierarchy/bundles.h"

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

}  // namespace

FarField::FarField(const Layout& layout, std::span<const FarPair> pairs, bool keeps_memory)
    : layout_(layout),
      length_(longest_coupling(layout, pairs)),
      sources_(layout, *layout.columns, boxes_in(layout, *layout.columns, pairs), length_),
      targets_(layout, *layout.rows, boxes_in(layout, *layout.rows, pairs), length_),
      keeps_memory_(keeps_memory) {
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

// Calls cross_batch(batch, space) in parallel, for at most `most` crossings that have one coupling.
// There is working space for each of them, with so many numbers for each coefficient and term.
template <class Cross>
void FarField::each_batch(Index most, Index width, const Cross& cross_batch) const {
  Team team(crossing_cost_ * width);
  const Table spaces(team.size(), round_up(most * width * (length_ + most_rank_), kLine<double>));
  team.run(std::ssize(task_starts_) - 1, [&](Index task, int thread) {
    const Index end = task_starts_[task + 1];
    for (Index first = task_starts_[task], count; first < end; first += count) {
      const Crossing* batch = &crossings_[first];
      const Index longest = std::min(most, end - first);
      for (count = 1; count < longest && batch[count].coupling == batch->coupling;) ++count;
      cross_batch(std::span(batch, count), spaces.row(thread));
    }
  });
}

std::unique_ptr<FarField::Coefficients> FarField::working_memory() const {
  if (std::unique_ptr<Coefficients> kept = spare_.take()) return kept;
  return std::make_unique<Coefficients>(
      Coefficients{{sources_.slots(), length_}, {targets_.slots(), length_}});
}

void FarField::up_and_across(const double* vector, const Table& sources,
                             const Table& targets) const {
  sources.clear(), targets.clear();
  sources_.gather(vector, sources.matrix());
  each_batch(kCrossingsAtOnce, 1, [&](std::span<const Crossing> batch, double* space) {
    cross(batch, sources.view(), targets.matrix(), space);
  });
}

void FarField::differentiate(const double* vector, Matrix<double> out) const {
  if (crossings_.empty()) return;
  const std::unique_ptr<Coefficients> memory = working_memory();
  up_and_across(vector, memory->sources, memory->targets);
  targets_.scatter_slopes(memory->targets.matrix(), out);
}

void FarField::multiply(Matrix<const double> vectors, Matrix<double> out) const {
  if (crossings_.empty()) return;
  std::unique_ptr<Coefficients> memory = working_memory();
  for (Index k = 0; k < vectors.rows; ++k) {
    up_and_across(vectors.row(k), memory->sources, memory->targets);
    targets_.scatter(memory->targets.matrix(), out.row(k));
  }
  if (keeps_memory_) spare_.keep(std::move(memory));
}

// The crossings have one coupling, and their bundles lie side by side in a panel.
template <int Count>
void FarField::cross_bundles(const Crossing* batch, Matrix<const double> sources,
                             Matrix<double> targets, double* space) const {
  using V = Vec<double>;
  constexpr Index width = Count * kBundle;
  const Coupling& coupling = layout_.couplings[batch->coupling];
  const int all_axes = (1 << layout_.basis.axes()) - 1;
  const Matrix<double> panel{space, coupling.length, width, width};
  const Matrix<double> terms{panel.row(panel.rows), coupling.rank(), width, width};
  const double *from[Count], *signs_from[Count], *signs_to[Count];
  double* to[Count];
  for (Index c = 0; c < Count; ++c) {
    from[c] = sources.row(batch[c].source);
    to[c] = targets.row(batch[c].target);
    signs_from[c] = layout_.basis.signs(batch[c].reversed ^ all_axes);
    signs_to[c] = layout_.basis.signs(batch[c].reversed);
  }
  for (Index l = 0; l < panel.rows; ++l) {
    KERNELCORE_UNROLL
    for (Index j = 0; j < width; j += V::size) {
      const Index c = j / kBundle;
      (V::load(from[c] + l * kBundle + j % kBundle) * signs_from[c][l]).store(&panel(l, j));
    }
  }
  multiply_bundles<Count>(Upright{coupling.rows()}, panel.view(), [&](Index r, Index j, V sum) {
    (sum * (coupling.weights[r] * batch[j / kBundle].weight)).store(&terms(r, j));
  });
  multiply_bundles<Count>(Transposed{coupling.rows()}, terms.view(), [&](Index l, Index j, V sum) {
    double* place = to[j / kBundle] + l * kBundle + j % kBundle;
    fma(sum, signs_to[j / kBundle][l], V::load(place)).store(place);
  });
}

void FarField::multiply_bundled(Matrix<const double> vectors, Matrix<double> out) const {
  if (crossings_.empty()) return;
  const Table sources(sources_.slots(), length_ * kBundle);
  const Table targets(targets_.slots(), length_ * kBundle);
  for (Index left = 0; left < vectors.cols; left += kBundle) {
    sources.clear(), targets.clear();
    sources_.gather_bundle(vectors.block(0, left, vectors.rows, kBundle), sources.matrix());
    each_batch(kBundlesAtOnce, kBundle, [&](std::span<const Crossing> batch, double* space) {
      in_groups<kBundlesAtOnce>(std::ssize(batch), [&](Index first, auto count) {
        cross_bundles<count()>(&batch[first], sources.view(), targets.matrix(), space);
      });
    });
    targets_.scatter_bundle(targets.matrix(), out.block(0, left, out.rows, kBundle));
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
