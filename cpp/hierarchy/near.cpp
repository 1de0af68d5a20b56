#include "hierarchy/near.h"

#include "hierarchy/bundles.h"
#include "kernels/tile_loop.h"
#include "tile/wide.h"

namespace kernelcore::hierarchy {
namespace {

// A task gathers at most this many columns.
constexpr Index kMostColumns = 5 * kBlock;
// Tasks run in waves, and a wave is closed once its tasks write this many sums for each vector. For
// several vectors it is shorter, so that the sums stay in cache.
constexpr Index kSumsOfWave = 1 << 19, kSumsOfShortWave = 1 << 16;
// Threads take turns at stripes of this many sums, when they add up those of a wave.
constexpr Index kStripe = 512;

}  // namespace

NearField::NearField(const Layout& layout, std::span<const Pair> pairs, Index vectors)
    : layout_(layout) {
  const std::vector<Box>&rows = layout.rows->boxes(), &columns = layout.columns->boxes();
  const auto each_partner = [&](const auto& take) {
    for (auto [row, col] : pairs) {
      // Gathering a column costs the less, the more rows share it.
      const bool turn = layout.is_symmetric() && rows[row].points.count < rows[col].points.count;
      if (turn) std::swap(row, col);
      take(row, columns[col].points);
    }
  };
  std::vector<Range> partners;
  const std::vector<Index> starts = sort_into_groups(std::ssize(rows), each_partner, partners);
  const auto partners_of = [&](Index box) {
    return std::span(partners).subspan(starts[box], starts[box + 1] - starts[box]);
  };
  for_ranges(std::ssize(rows), kBlock, kPairWork * partners.size(), [&](Index first, Index count) {
    for (Index box = first; box < first + count; ++box) {
      std::ranges::sort(partners_of(box), {}, &Range::first);
    }
  });
  for (Index box = 0; box < std::ssize(rows); ++box) add_tasks(rows[box].points, partners_of(box));
  form_waves(std::max(kSumsOfWave / std::max<Index>(vectors, 1), kSumsOfShortWave));
}

void NearField::add_tasks(Range box, std::span<const Range> partners) {
  if (partners.empty()) return;
  const Index height = ceil_div(box.count, ceil_div(box.count, kBlock));
  for (Index top = box.first; top < box.end(); top += height) {
    const Range rows{top, std::min(height, box.end() - top)};
    tasks_.push_back({rows, {std::ssize(runs_), 0}});
    for (const Range partner : partners) {
      // Of a box against itself, the rows need only the columns up to their own.
      const bool is_diagonal = layout_.is_symmetric() && partner.first == box.first;
      add_columns(rows, is_diagonal ? Range{box.first, rows.end() - box.first} : partner);
    }
  }
}

void NearField::add_columns(Range rows, Range columns) {
  entries_ += double(rows.count) * columns.count;
  while (columns.count > 0) {
    if (tasks_.back().cols == kMostColumns) tasks_.push_back({rows, {std::ssize(runs_), 0}});
    Task& task = tasks_.back();
    const Index taken = std::min(columns.count, kMostColumns - task.cols);
    if (task.runs.count > 0 && runs_.back().end() == columns.first) {
      runs_.back().count += taken;
    } else {
      runs_.push_back({columns.first, taken});
      ++task.runs.count;
    }
    task.cols += taken;
    columns = {columns.first + taken, columns.count - taken};
  }
}

void NearField::form_waves(Index enough_sums) {
  Index sums = enough_sums;
  for (Index i = 0; i < std::ssize(tasks_); ++i) {
    if (sums >= enough_sums) waves_.push_back({i, 0}), sums = 0;
    Task& task = tasks_[i];
    task.first_sum = sums;
    sums += task.rows.count + (layout_.is_symmetric() ? task.cols : 0);
    ++waves_.back().count;
    largest_wave_ = std::max(largest_wave_, sums);
  }
}

std::span<const Range> NearField::runs_of(const Task& task) const {
  return std::span(runs_).subspan(task.runs.first, task.runs.count);
}

double NearField::cost(double entry_cost, Index vectors) const {
  const double uses = double(vectors) * (layout_.is_symmetric() ? 2 : 1);
  double total = 0;
  for (const Task& task : tasks_) {
    total += kNearTaskWork + near_cost(task.rows.count, task.cols, entry_cost, uses);
  }
  return total;
}

// Calls compute_task(task, sums) for each task, and adds what they write to `out`.
void NearField::in_waves(Matrix<double> out, Index width,
                         FunctionRef<const Task&, Matrix<double>> compute_task) const {
  const Table sums(out.rows, largest_wave_ * width);
  for (const Range wave : waves_) {
    const auto tasks = std::span(tasks_).subspan(wave.first, wave.count);
    const double work = entries_ / tasks_.size() * wave.count * (kProfileWork + out.rows * width);
    Team(work).run(wave.count, [&](Index i, int) { compute_task(tasks[i], sums.matrix()); });
    deliver(tasks, sums.view(), out, width);
  }
}

void NearField::multiply(Matrix<const double> vectors, Matrix<double> out, Index width) const {
  in_waves(out, width,
           [&](const Task& task, Matrix<double> sums) { compute(task, vectors, sums, width); });
}

void NearField::differentiate(const double* vector, Matrix<double> out) const {
  in_waves(out, 1, [&](const Task& task, Matrix<double> sums) {
    const Index height = task.rows.count;
    const Gathered own = gather(task, {vector, 1, layout_.columns->size(), 0}, 1);
    const Table slopes(height, out.rows);
    std::fill_n(slopes.row(0), height * out.rows, 0);
    differentiate_rows(layout_.term.between(own.x.view(), own.y.view(), slopes.matrix()),
                       {own.vectors.row(0), height, task.cols, 0});
    for (Index axis = 0; axis < out.rows; ++axis) {
      for (Index i = 0; i < height; ++i) sums(axis, task.first_sum + i) = slopes.row(i)[axis];
    }
  });
}

NearField::Gathered NearField::gather(const Task& task, Matrix<const double> vectors,
                                      Index width) const {
  const Index count = vectors.rows, axes = layout_.term.axes(), height = task.rows.count;
  Table x(height, axes), y(task.cols, axes), gathered(count, task.cols * width);
  std::copy_n(layout_.rows->coordinates().row(task.rows.first), height * axes, x.row(0));
  Index place = 0;
  for (const Range run : runs_of(task)) {
    std::copy_n(layout_.columns->coordinates().row(run.first), run.count * axes, y.row(place));
    for (Index k = 0; k < count; ++k) {
      std::copy_n(&vectors(k, run.first * width), run.count * width,
                  gathered.row(k) + place * width);
    }
    place += run.count;
  }
  return {layout_.term.embedded(std::move(x)), layout_.term.embedded(std::move(y)),
          std::move(gathered)};
}

void NearField::compute(const Task& task, Matrix<const double> vectors, Matrix<double> sums,
                        Index width) const {
  const Index count = vectors.rows, height = task.rows.count;
  const Gathered parts = gather(task, vectors, width);
  const Table& gathered = parts.vectors;
  const Index mirrored = layout_.is_symmetric() ? task.cols : 0;
  const Matrix<double> own =
      sums.block(0, task.first_sum * width, count, (height + mirrored) * width);
  for (Index k = 0; k < count; ++k) std::fill_n(own.row(k), own.cols, 0);
  const KernelMatrix<double> matrix = layout_.term.between(parts.x.view(), parts.y.view());
  const auto add_bundled = [&](Index i, Index j, Matrix<const double> tile) {
    const auto rows_of = [=]<class T>(T* row, Index first, Index rows) {
      return Matrix<T>{row + first * width, rows, width, width};
    };
    add_bundles(Upright{tile}, rows_of(gathered.view().data, j, tile.cols),
                rows_of(own.data, i, tile.rows));
    if (!mirrored) return;
    add_bundles(Transposed{tile}, rows_of(vectors.data, task.rows.first + i, tile.rows),
                rows_of(own.data, height + j, tile.cols));
  };
  TileLoop<double> loop(matrix, height, 1, 0, width == 1 ? kStrip : kWideDepth);
  loop.run(1, [&](Index, const auto& walk) {
    walk(Rows{0, height}, 0, task.cols, [&](Index i, Index j, Matrix<double> tile) {
      if (width > 1) return add_bundled(i, j, tile.view());
      dot_rows<double>(1, tile.view(), gathered.view().block(0, j, count, tile.cols),
                       own.block(0, i, count, tile.rows));
      if (!mirrored) return;
      combine_rows<double>(1, tile.view(), vectors.block(0, task.rows.first + i, count, tile.rows),
                           own.block(0, height + j, count, tile.cols));
    });
  });
}

void NearField::deliver(std::span<const Task> tasks, Matrix<const double> sums, Matrix<double> out,
                        Index width) const {
  Team team(kCopyWork * tasks.back().first_sum * out.rows * width);
  team.run(team.size(), [&](Index turn, int) {
    // The sums from `from` on belong to the places from `first` up to `end`.
    const auto add = [&](Index from, Index first, Index end) {
      for (Index place = first; place < end;) {
        const Index stripe = place / kStripe, count = std::min(end, (stripe + 1) * kStripe) - place;
        for (Index k = 0; k < out.rows && stripe % team.size() == turn; ++k) {
          add_multiple(1, &sums(k, (from + place - first) * width), count * width,
                       &out(k, place * width));
        }
        place += count;
      }
    };
    for (const Task& task : tasks) {
      const Range rows = task.rows;
      add(task.first_sum, rows.first, rows.end());
      if (!layout_.is_symmetric()) continue;
      Index from = task.first_sum + rows.count;
      for (const Range run : runs_of(task)) {
        // The block of the rows against themselves is whole, and has no mirror image.
        const Index after = std::max(run.first, rows.end());
        add(from, run.first, std::min(run.end(), rows.first));
        add(from + after - run.first, after, run.end());
        from += run.count;
      }
    }
  });
}

}  // namespace kernelcore::hierarchy
