// The threads of a run of long tasks. Those that have no task left help with the tasks of the rest.
//
// Each thread has a desk, at which it posts a job with some seats. Idle threads go round the desks
// and take the seats. The owner works at its job too, and waits only for helpers that have arrived,
// so it loses little if none comes. OpenMP's nested regions would not do: they fix each task's
// threads in advance, and libgomp starts new ones for every region.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/function_ref.h"
#include "runtime/matrix.h"

namespace kernelcore {

// The time between two checks for Ctrl-C.
inline constexpr std::chrono::milliseconds kPollInterval{50};

// Wakes threads that wait for a condition on atomics. Short sleeps would not do, since on Windows
// each lasts up to 15 ms.
class Bell {
 public:
  void ring() {
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);
    rung_.notify_all();
  }

  // Whether the condition came true within about one interval between polls.
  template <class Condition>
  bool wait_for(const Condition& condition) {
    using Clock = std::chrono::steady_clock;
    for (const auto end = Clock::now() + kTimeAwake; Clock::now() < end;) {
      if (condition()) return true;
      std::this_thread::yield();
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    const bool came_true = rung_.wait_for(lock, kPollInterval, condition);
    --sleepers_;
    return came_true;
  }

 private:
  // Most jobs follow the last within this time, and are over before a sleeping thread has woken.
  static constexpr std::chrono::milliseconds kTimeAwake{1};

  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable rung_;
};

class Crew {
 public:
  // It is called with the number of a seat, and must not throw.
  using Job = FunctionRef<int>;

  // A thread has so many desks, since it may post a job from within another.
  static constexpr int kDepths = 2;

  Crew(int threads, Index tasks)
      : threads_(threads), desks_(kDepths * threads), unfinished_(tasks) {}

  // The threads that fall to each task which is running, with its own.
  int share() const { return int(ceil_div(threads_, std::max<Index>(unfinished_, 1))); }

  void finish_task() {
    if (--unfinished_ <= 0) bell_.ring();
  }
  // Sends the idle threads home, although tasks are unfinished.
  void disband() {
    unfinished_ = 0;
    bell_.ring();
  }

  // Thread `owner` does the job in seat 0, and others may take the rest of the seats. While it
  // waits for them to leave it calls `poll` at intervals, which must not throw.
  void work_together(int owner, int depth, int seats, Job job, FunctionRef<> poll) {
    Desk& desk = desks_[depth * threads_ + owner];
    desk.job = &job;
    desk.free_seats = seats - 1;
    bell_.ring();
    job(0);
    desk.free_seats = 0;
    while (!bell_.wait_for([&] { return desk.visitors == 0; })) poll();
  }

  // Takes any free seat until all tasks are finished, and calls `poll` in between.
  void help(FunctionRef<> poll) {
    const auto is_wanted = [](const Desk& desk) { return desk.free_seats > 0; };
    while (unfinished_ > 0) {
      bell_.wait_for([&] { return unfinished_ <= 0 || std::ranges::any_of(desks_, is_wanted); });
      for (Desk& desk : desks_) {
        if (is_wanted(desk)) visit(desk);
      }
      poll();
    }
  }

 private:
  struct alignas(kLine<std::byte>) Desk {
    const Job* job = nullptr;
    std::atomic<int> free_seats = 0, visitors = 0;
  };

  // A visitor is counted before it asks for a seat. So an owner that has withdrawn its seats, and
  // then counts no visitors, knows that nobody can reach its job.
  void visit(Desk& desk) {
    ++desk.visitors;
    if (const int seat = desk.free_seats--; seat > 0) (*desk.job)(seat);
    if (--desk.visitors == 0) bell_.ring();
  }

  const int threads_;
  std::vector<Desk> desks_;
  std::atomic<Index> unfinished_;
  Bell bell_;
};

}  // namespace kernelcore
