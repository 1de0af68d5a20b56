#include "runtime/team.h"

#include <omp.h>

#include <chrono>
#include <climits>
#include <cstdlib>
#include <exception>

#include "simd/float_mode.h"

#if defined(KERNELCORE_CAN_PAUSE) && !defined(_WIN32)
#include <pthread.h>
#endif

namespace kernelcore {
namespace {

constexpr double kWorkPerThread = 5e5;  // Some 20 microseconds: more than it takes to wake one.
constexpr std::chrono::milliseconds kPollInterval{50};

const int default_threads = std::getenv("OMP_NUM_THREADS") ? 0 : omp_get_num_procs();
int cpu_quota = INT_MAX;

#if defined(KERNELCORE_CAN_PAUSE) && !defined(_WIN32)
// A forked child inherits libgomp's record of its threads without the threads, and would wait for
// them for ever. Ending the pool first lets both processes start a new one.
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#endif

struct Cancelled {};

}  // namespace

void set_cpu_quota(int cpus) { cpu_quota = cpus; }

int max_threads() {
  const int asked = omp_get_max_threads();
  return asked == default_threads ? std::min({asked, omp_get_num_procs(), cpu_quota}) : asked;
}

Team::Team(double work)
    : size_(work < 2 * kWorkPerThread || omp_in_parallel()
                ? 1
                : int(std::min<double>(max_threads(), work / kWorkPerThread))) {}

void Team::poll(int thread) const {
  if (cancelled_.load(std::memory_order_relaxed)) throw Cancelled{};
  if (thread != 0) return;
  thread_local std::chrono::steady_clock::time_point due;
  if (const auto now = std::chrono::steady_clock::now(); now > due) {
    due = now + kPollInterval;
    check_interrupt();
  }
}

void Team::run_tasks(Index count, const std::function<void(Index, int)>& task) {
  std::atomic<Index> next = 0;
  std::exception_ptr failure;
  const auto take_tasks = [&](int thread) {
    const FloatMode mode(Subnormals::flush);
    try {
      for (Index i; (i = next.fetch_add(1, std::memory_order_relaxed)) < count;) {
        poll(thread);
        task(i, thread);
      }
    } catch (...) {
      if (!cancelled_.exchange(true)) failure = std::current_exception();
    }
  };
  if (size_ == 1 || count < 2) {
    take_tasks(0);
  } else {
#pragma omp parallel num_threads(size_)
    take_tasks(omp_get_thread_num());
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace kernelcore
