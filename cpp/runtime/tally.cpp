#include "runtime/tally.h"

#include <atomic>
#include <chrono>
#include <mutex>
#include <utility>
#include <vector>

namespace kernelcore {
namespace {

// What it is taken to cost to start a team whose threads are spinning, and to wait for its end.
constexpr double kBarrierSeconds = 3e-6;

std::atomic<int> imagined_threads = 0;
std::mutex sums_lock;
Tally sums;
// Those of the regions within the task that this thread is timing, if any.
thread_local Tally* sums_of_task = nullptr;

// When the last task ends, if each starts as soon as a thread is free.
double critical_path(std::span<const TaskTime> tasks, int threads) {
  struct Running {
    TaskTime time;
    double left = 1;  // The share of it that is not yet done.
  };
  std::vector<Running> running;
  double now = 0;
  for (auto next = tasks.begin(); next != tasks.end() || !running.empty();) {
    while (next != tasks.end() && std::ssize(running) < threads) running.push_back({*next++});
    const double share_saved = 1 - double(running.size()) / threads;
    const auto whole = [&](const Running& task) {
      return task.time.seconds - share_saved * task.time.shareable;
    };
    const auto rest = [&](const Running& task) { return task.left * whole(task); };
    const auto first_to_end = std::ranges::min_element(running, {}, rest);
    const double step = rest(*first_to_end);
    running.erase(first_to_end);
    for (Running& task : running) task.left -= step > 0 ? step / whole(task) : 0;
    now += step;
  }
  return now;
}

}  // namespace

void tally_for_threads(int threads) { imagined_threads = threads; }

int tallied_threads() { return imagined_threads.load(std::memory_order_relaxed); }

double seconds_of(FunctionRef<> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

TaskTime time_task(FunctionRef<> task) {
  Tally inner;
  struct Restore {
    Tally* outer;
    ~Restore() { sums_of_task = outer; }
  } const restore{std::exchange(sums_of_task, &inner)};
  const double elapsed = seconds_of(task), serial = elapsed - inner.elapsed_seconds;
  const double saved = std::max(0., inner.task_seconds - inner.path_seconds);
  return {serial + inner.task_seconds, saved / (1 - 1. / tallied_threads())};
}

void add_to_tally(std::span<const TaskTime> tasks, int team_size, double elapsed_seconds) {
  const double path_seconds = critical_path(tasks, team_size) + kBarrierSeconds;
  const std::lock_guard guard(sums_lock);
  Tally& tally = sums_of_task ? *sums_of_task : sums;
  tally.tasks += std::ssize(tasks);
  tally.barriers += 1;
  for (const TaskTime& task : tasks) tally.task_seconds += task.seconds;
  tally.path_seconds += path_seconds;
  tally.elapsed_seconds += elapsed_seconds;
}

Tally take_tally() {
  const std::lock_guard guard(sums_lock);
  return std::exchange(sums, {});
}

}  // namespace kernelcore
