// The only way that native work runs: numbered tasks, shared out among OpenMP threads.
//
// What a task computes never depends on which thread takes it or on how many there are, so results
// are the same bits at every thread count. Tasks treat subnormals as their caller does, the first
// exception cancels the rest and is rethrown by the caller, and Ctrl-C is noticed between tasks.
//
// Callers keep their side of that promise by adding the sums of tasks in a fixed order, and by
// splitting a sum according to the shapes alone. Only where no sum is split may the size of a task
// follow the thread count.
#pragma once

#include <atomic>

#include "runtime/function_ref.h"
#include "runtime/matrix.h"
#include "runtime/work.h"

namespace kernelcore {

// Throws if the user has asked to stop. Set by the bindings.
inline void (*check_interrupt)() = [] {};

// Whether this thread holds Python's lock. Set by the bindings.
inline bool (*holds_gil)() = [] { return false; };

// Caps OpenMP's default thread count, which is `unasked`. Any other count has been set by the user,
// and is obeyed as it is.
void limit_default_threads(int unasked, int most);
int max_threads();
// Between these two, the calling thread keeps its present count whatever OpenMP is told, and after
// them OpenMP's setting is as it was. A BLAS that runs on OpenMP is limited through that setting.
void pin_threads();
void unpin_threads();
// The number of threads that work is divided for. It is max_threads(), or the number that a tally
// imagines. Within a parallel task it is 1, unless the task is a long one. Such a task counts on
// its share of the idle threads, which grows as the others end.
int planned_threads();

class Team {
 public:
  using Task = FunctionRef<Index, int>;

  // `work` is roughly the number of multiply-adds; little work stays on the calling thread.
  explicit Team(double work);
  int size() const { return size_; }

  // Calls task(index, thread) for each index below `count`, starting them in rising order.
  void run(Index count, Task task) { run_tasks(count, task, false); }
  // The same for tasks that may each take seconds. A thread that has none left joins the teams that
  // the other tasks make. If it is the calling thread, which alone hears Ctrl-C, it also listens.
  // Long tasks within long tasks have helpers too, but no deeper ones do.
  void run_long(Index count, Task task) { run_tasks(count, task, true); }
  // For use inside a long task: throws if the run, or one around it, has been interrupted or
  // has failed.
  void poll() const;

 private:
  bool is_parallel(Index count) const { return size_ > 1 && count > 1; }
  void run_tasks(Index count, Task task, bool are_long);
  void share_out(Index count, Task task, bool are_long);

  int size_;
  const Team* enclosing_;  // The team within whose parallel task this one was made, if any.
  std::atomic<bool> cancelled_ = false;
};

// Threads end at about the same time if each gets this many tasks.
inline constexpr Index kTasksPerThread = 6;

// A step for ranges that gives every thread several: a multiple of `unit`, and at most `most`. It
// depends on the thread count, so it is only for work whose result does not depend on the step.
inline Index even_step(Index size, Index unit, Index most) {
  // The number of threads takes a system call, and makes no difference to so little.
  if (size < 2 * kTasksPerThread * unit) return unit;
  return std::clamp(size / (kTasksPerThread * planned_threads()) / unit * unit, unit, most);
}

// Whether independent problems end clearly sooner as long tasks of one team, than in turn with all
// threads. Alone, none would gain more than a factor of `threads_each` from any number of threads.
bool is_quicker_side_by_side(Index problems, double threads_each);

// Calls task(first, count) for consecutive ranges of `step` that cover `size`.
void for_ranges(Index size, Index step, double work, FunctionRef<Index, Index> task);

}  // namespace kernelcore
