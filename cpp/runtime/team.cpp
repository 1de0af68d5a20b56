#include "runtime/team.h"

#include <omp.h>

#include <chrono>
#include <climits>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/tally.h"
#include "simd/float_mode.h"

#ifndef _WIN32
#include <pthread.h>

// Only LLVM's and Intel's runtimes define this. conda may put them under code that GCC compiled.
extern "C" [[gnu::weak, gnu::visibility("default")]] int kmp_get_blocktime();
#endif

namespace kernelcore {
namespace {

constexpr std::chrono::milliseconds kPollInterval{50};

// Nothing calls OpenMP while the module loads. That would start its runtime, which on macOS aborts
// beside another copy.
int default_threads = 0, cpu_quota = INT_MAX;

// Whether this process has opened a parallel region, and whether it was forked from one that had
// and can open none of its own.
std::atomic<bool> has_threads = false, has_lost_threads = false;

#ifndef _WIN32
// A forked child inherits the runtime's record of its threads without the threads, and would wait
// for them for ever. With libgomp, ending the pool first lets both processes start a new one.
void before_fork() {
#ifdef KERNELCORE_CAN_PAUSE
  if (!kmp_get_blocktime) omp_pause_resource_all(omp_pause_soft);
#endif
}

// LLVM's runtime only lets its threads sleep in a pause, and scikit-learn turns off the handler
// that would restart it (KMP_INIT_AT_FORK). So there the child works on one thread.
void in_forked_child() {
  if (kmp_get_blocktime) has_lost_threads = has_threads.load();
}

[[maybe_unused]] const int fork_handlers = pthread_atfork(before_fork, nullptr, in_forked_child);
#endif

struct Cancelled {};

// The team whose parallel region this thread is in.
thread_local const Team* current_team = nullptr;

// While its threads are pinned: the core's count, and what OpenMP's own setting was before.
struct Pin {
  int threads = 0, asked = 0;
};
thread_local Pin pin;

// Wakes the thread that listens for Ctrl-C. Short sleeps would not do, since on Windows each lasts
// up to 15 ms.
class Bell {
 public:
  void ring() {
    const std::lock_guard lock(mutex_);
    rung_.notify_one();
  }
  // Whether the condition came true within one interval between polls.
  template <class Condition>
  bool wait_for(const Condition& condition) {
    std::unique_lock lock(mutex_);
    return rung_.wait_for(lock, kPollInterval, condition);
  }

 private:
  std::mutex mutex_;
  std::condition_variable rung_;
};

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

void limit_default_threads(int unasked, int most) { default_threads = unasked, cpu_quota = most; }

int max_threads() {
  if (has_lost_threads) return 1;
  if (pin.threads > 0) return pin.threads;
  const int asked = omp_get_max_threads();
  return asked == default_threads ? std::min({asked, omp_get_num_procs(), cpu_quota}) : asked;
}

void pin_threads() { pin = {.threads = max_threads(), .asked = omp_get_max_threads()}; }

void unpin_threads() {
  if (pin.threads > 0 && omp_get_max_threads() != pin.asked) omp_set_num_threads(pin.asked);
  pin = {};
}

int planned_threads() {
  if (current_team) return 1;
  const int imagined = tallied_threads();
  return imagined > 0 ? imagined : max_threads();
}

Team::Team(double work)
    : size_(work < kLeastSharedWork || omp_in_parallel()
                ? 1
                : int(std::min<double>(planned_threads(), work / kWorkPerThread))),
      enclosing_(current_team) {}

void Team::poll(int thread) const {
  if (cancelled_.load(std::memory_order_relaxed)) throw Cancelled{};
  if (enclosing_ && enclosing_->cancelled_.load(std::memory_order_relaxed)) throw Cancelled{};
  if (thread != 0) return;
  thread_local std::chrono::steady_clock::time_point due;
  if (const auto now = std::chrono::steady_clock::now(); now > due) {
    due = now + kPollInterval;
    check_interrupt();
  }
}

void Team::run_tasks(Index count, Task task, bool listen) {
  if (!is_parallel(count) || tallied_threads() == 0) return share_out(count, task, listen);
  std::vector<double> task_seconds(count);
  const auto timed_task = [&](Index i, int thread) {
    task_seconds[i] = seconds_of([&] { task(i, thread); });
  };
  const double elapsed_seconds = seconds_of([&] { share_out(count, timed_task, listen); });
  add_to_tally(task_seconds, size_, elapsed_seconds);
}

void Team::share_out(Index count, Task task, bool listen) {
  const Subnormals subnormals = FloatMode::current();
  std::atomic<Index> next = 0, finished = 0;
  std::exception_ptr failure;
  std::optional<Bell> bell;
  if (listen && is_parallel(count)) bell.emplace();
  const auto has_ended = [&] { return finished == count || cancelled_; };
  const auto take_tasks = [&](int thread) {
    const FloatMode mode(subnormals);
    try {
      for (Index i; (i = next.fetch_add(1, std::memory_order_relaxed)) < count;) {
        poll(thread);
        task(i, thread);
        if (bell) ++finished;
      }
      while (bell && thread == 0 && !bell->wait_for(has_ended)) poll(thread);
    } catch (...) {
      if (!cancelled_.exchange(true)) failure = std::current_exception();
    }
    if (bell && thread != 0) bell->ring();
  };
  if (!is_parallel(count)) {
    take_tasks(0);
  } else {
    has_threads = true;
    // Every region has all the threads, and those that the work does not need pass through. libgomp
    // would end them if it were asked for fewer, and start new ones for the next large call.
#pragma omp parallel num_threads(max_threads())
    if (const int thread = omp_get_thread_num(); thread < size_) {
      current_team = this;
      take_tasks(thread);
      current_team = nullptr;
    }
  }
  if (failure) std::rethrow_exception(failure);
}

bool is_quicker_side_by_side(Index problems, double threads_each) {
  const int threads = planned_threads();
  if (problems < 2 || threads < 2) return false;
  const double serial_share = 1 / std::max(threads_each, 1.);
  const double in_turn = 1 / (serial_share + (1 - serial_share) / threads);  // By Amdahl's law.
  // Problems differ in length, so threads stand idle for about half of the last.
  const double rounds =
      std::max<double>(ceil_div(problems, threads), double(problems) / threads + 0.5);
  return problems / rounds > in_turn;
}

void for_ranges(Index size, Index step, double work, FunctionRef<Index, Index> task) {
  Team(work).run(ceil_div(size, step),
                 [&](Index i, int) { task(i * step, std::min(step, size - i * step)); });
}

}  // namespace kernelcore
