#include "runtime/team.h"

#include <omp.h>

#include <chrono>
#include <climits>
#include <exception>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/crew.h"
#include "runtime/tally.h"
#include "simd/float_mode.h"

#ifndef _WIN32
#include <pthread.h>

// Only LLVM's and Intel's runtimes define this. conda may put them under code that GCC compiled.
extern "C" [[gnu::weak, gnu::visibility("default")]] int kmp_get_blocktime();
#endif

namespace kernelcore {
namespace {

// Problems side by side hold more memory, so they must be this much quicker than in turn.
constexpr double kLeastGainSideBySide = 1.1;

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

// What this thread is doing in a parallel region.
struct Place {
  const Team* team = nullptr;  // Whose task it runs.
  Crew* crew = nullptr;        // Where that task can find helpers, if anywhere.
  int thread = 0;              // Its number in the region.
  int depth = 0;               // The jobs of that crew within which the task lies.
};
thread_local Place place;

template <class Work>
void run_at(Place there, const Work& work) {
  const Place before = std::exchange(place, there);
  work();
  place = before;
}

// While its threads are pinned: the core's count, and what OpenMP's own setting was before.
struct Pin {
  int threads = 0, asked = 0;
};
thread_local Pin pin;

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
  if (place.team && !place.crew) return 1;
  if (const int imagined = tallied_threads(); imagined > 0) return imagined;
  return place.crew ? place.crew->share() : max_threads();
}

Team::Team(double work)
    : size_(work < kLeastSharedWork || (!place.crew && omp_in_parallel())
                ? 1
                : int(std::min<double>(planned_threads(), work / kWorkPerThread))),
      enclosing_(place.team) {}

void Team::poll() const {
  for (const Team* team = this; team; team = team->enclosing_) {
    if (team->cancelled_.load(std::memory_order_relaxed)) throw Cancelled{};
  }
  if (place.thread != 0) return;
  thread_local std::chrono::steady_clock::time_point due;
  if (const auto now = std::chrono::steady_clock::now(); now > due) {
    due = now + kPollInterval;
    check_interrupt();
  }
}

void Team::run_tasks(Index count, Task task, bool are_long) {
  if (!is_parallel(count) || tallied_threads() == 0) return share_out(count, task, are_long);
  std::vector<TaskTime> times(count);
  const auto timed_task = [&](Index i, int thread) {
    times[i] = time_task([&] { task(i, thread); });
  };
  add_to_tally(times, size_, seconds_of([&] { share_out(count, timed_task, are_long); }));
}

void Team::share_out(Index count, Task task, bool are_long) {
  const Subnormals subnormals = FloatMode::current();
  std::atomic<Index> next = 0;
  std::exception_ptr failure;
  std::optional<Crew> crew;
  const auto attempt = [&](const auto& work) {
    try {
      work();
    } catch (...) {
      if (!cancelled_.exchange(true)) failure = std::current_exception();
      if (crew) crew->disband();
    }
  };
  const auto take_tasks = [&](int thread) {
    const FloatMode mode(subnormals);
    attempt([&] {
      for (Index i; (i = next.fetch_add(1, std::memory_order_relaxed)) < count;) {
        poll();
        task(i, thread);
        if (crew) crew->finish_task();
      }
    });
  };
  const auto listen = [&] { attempt([&] { poll(); }); };

  // A helper may need the GIL to check for Ctrl-C, so a thread that holds it must not wait for one.
  if (!is_parallel(count) || (place.crew && holds_gil())) {
    take_tasks(0);
  } else if (place.crew) {
    const Place owner = place;
    const int depth = owner.depth + 1;
    Crew* const helpers = are_long && depth < Crew::kDepths ? owner.crew : nullptr;
    const auto job = [&](int seat) {
      run_at({.team = this, .crew = helpers, .thread = place.thread, .depth = depth},
             [&] { take_tasks(seat); });
    };
    const int seats = int(std::min<Index>(size_, count));
    owner.crew->work_together(owner.thread, owner.depth, seats, job, listen);
  } else {
    const int threads = max_threads();
    if (are_long) crew.emplace(std::min(size_, threads), count);
    has_threads = true;
    // Every region has all the threads, and those that the work does not need pass through. libgomp
    // would end them if it were asked for fewer, and start new ones for the next large call.
#pragma omp parallel num_threads(threads)
    if (const int thread = omp_get_thread_num(); thread < size_) {
      run_at({.team = this, .crew = crew ? &*crew : nullptr, .thread = thread}, [&] {
        take_tasks(thread);
        if (crew) crew->help(listen);
      });
    }
  }
  if (failure) std::rethrow_exception(failure);
}

bool is_quicker_side_by_side(Index problems, double threads_each) {
  const int threads = planned_threads();
  const double serial_share = 1 / std::max(threads_each, 1.);
  // By Amdahl's law, with so many serial parts at once.
  const auto time = [&](Index at_once) {
    return serial_share / at_once + (1 - serial_share) / threads;
  };
  return time(1) > kLeastGainSideBySide * time(std::clamp<Index>(problems, 1, threads));
}

void for_ranges(Index size, Index step, double work, FunctionRef<Index, Index> task) {
  Team(work).run(ceil_div(size, step),
                 [&](Index i, int) { task(i * step, std::min(step, size - i * step)); });
}

}  // namespace kernelcore
