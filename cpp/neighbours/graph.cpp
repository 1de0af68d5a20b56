// The waves in which the cells of a graph are worked on.
#include <stdexcept>

#include "neighbours/latent.h"

namespace kernelcore {

Graph::Graph(std::span<const Index> starts, std::span<const Row> neighbours,
             std::span<const Index> cell_starts)
    : starts_(starts),
      neighbours_(neighbours),
      cell_starts_(cell_starts.begin(), cell_starts.end()),
      counts_(starts.size() - 1) {
  // For each point, the first wave in which no earlier cell needs it.
  std::vector<Row> free_from(size());
  for (Index cell = 0; cell + 1 < std::ssize(cell_starts); ++cell) {
    const Index first = cell_starts[cell], end = cell_starts[cell + 1];
    Row wave = 0;
    for (Index point = first; point < end; ++point) {
      Index link = starts[point];
      for (; link < starts[point + 1] && neighbours[link] != kNoRow; ++link) {
        if (neighbours[link] < 0 || neighbours[link] >= point) {
          throw std::logic_error("A neighbour is not an earlier point.");
        }
        wave = std::max(wave, free_from[neighbours[link]]);
      }
      counts_[point] = Row(link - starts[point]);
      widest_ = std::max<Index>(widest_, counts_[point]);
    }
    for (Index point = first; point < end; ++point) {
      free_from[point] = wave + 1;
      for (const Row neighbour : this->neighbours(point)) free_from[neighbour] = wave + 1;
    }
    if (wave == std::ssize(waves_)) waves_.emplace_back();
    waves_[wave].push_back(cell);
  }
}

void Graph::sweep(Team& team, Direction direction, FunctionRef<Index, Index, int> visit) const {
  const Index count = std::ssize(waves_);
  for (Index step = 0; step < count; ++step) {
    const auto& cells = waves_[direction == Direction::rising ? step : count - 1 - step];
    team.run(std::ssize(cells), [&](Index task, int thread) {
      visit(cell_starts_[cells[task]], cell_starts_[cells[task] + 1], thread);
    });
  }
}

void Graph::mark_ancestors(bool* is_marked) const {
  for (Index point = size() - 1; point >= 0; --point) {
    if (!is_marked[point]) continue;
    for (const Row neighbour : neighbours(point)) is_marked[neighbour] = true;
  }
}

}  // namespace kernelcore
