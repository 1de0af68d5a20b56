#include "runtime/tally.h"

#include <atomic>
#include <mutex>
#include <numeric>
#include <utility>
#include <vector>

namespace kernelcore {
namespace {

// What it is taken to cost to start a team whose threads are spinning, and to wait for its end.
constexpr double kBarrierSeconds = 3e-6;

std::atomic<int> imagined_threads = 0;
std::mutex sums_lock;
Tally sums;

}  // namespace

void tally_for_threads(int threads) { imagined_threads = threads; }

int tallied_threads() { return imagined_threads.load(std::memory_order_relaxed); }

void add_to_tally(std::span<const double> task_seconds, int team_size, double elapsed_seconds) {
  std::vector<double> busy_until(team_size);
  for (const double seconds : task_seconds) *std::ranges::min_element(busy_until) += seconds;

  const std::lock_guard guard(sums_lock);
  sums.tasks += std::ssize(task_seconds);
  sums.barriers += 1;
  sums.task_seconds += std::accumulate(busy_until.begin(), busy_until.end(), 0.);
  sums.path_seconds += std::ranges::max(busy_until) + kBarrierSeconds;
  sums.elapsed_seconds += elapsed_seconds;
}

Tally take_tally() {
  const std::lock_guard guard(sums_lock);
  return std::exchange(sums, {});
}

}  // namespace kernelcore
