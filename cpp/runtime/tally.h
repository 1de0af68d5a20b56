// How well work would spread over more threads than the machine has.
//
// While a tally is on, work is divided as for that many threads, and runs on the real ones. Each
// task is timed. Afterwards the tasks of a parallel region are dealt out as a team deals them, each
// to the imagined thread that is free first, and the last thread to end gives the region's critical
// path. Memory that the cores would have to share is left out, so the result is a bound.
//
// A long task has regions within it, and the idle threads help with those. Such tasks are taken to
// share the idle threads equally, and to gain from them by Amdahl's law.
//
// The benchmark's --cores turns it on. When it is off, a parallel region pays for one comparison.
#pragma once

#include <span>

#include "runtime/function_ref.h"
#include "runtime/matrix.h"

namespace kernelcore {

// Sums over parallel regions, each of which ends in a barrier.
struct Tally {
  Index tasks = 0, barriers = 0;
  double task_seconds = 0;     // The work.
  double path_seconds = 0;     // The critical path on the imagined threads.
  double elapsed_seconds = 0;  // What the regions took on the real ones.
};

// Zero turns the tally off.
void tally_for_threads(int threads);
int tallied_threads();

struct TaskTime {
  double seconds = 0;    // On one thread.
  double shareable = 0;  // The part of them that helpers shorten.
};

double seconds_of(FunctionRef<> work);
// The regions within the task count towards its time, and not towards the sums.
TaskTime time_task(FunctionRef<> task);

// Adds a region whose tasks, in their order, were meant for a team of this size.
void add_to_tally(std::span<const TaskTime> tasks, int team_size, double elapsed_seconds);

// The sums since the last call.
Tally take_tally();

}  // namespace kernelcore
