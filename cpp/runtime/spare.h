// Working memory that one call leaves for the next.
//
// The system takes large blocks back as they are freed, and clears them page by page when they are
// next touched. At a million points, that can take a third of a step of an iteration.
#pragma once

#include <atomic>
#include <memory>

namespace kernelcore {

// Threads may share it. One that finds it empty makes its own. There is no lock for a fork to copy.
template <class T>
class Spare {
 public:
  Spare() = default;
  ~Spare() { delete kept_.load(); }

  // It is null if nothing is kept.
  std::unique_ptr<T> take() const { return std::unique_ptr<T>(kept_.exchange(nullptr)); }
  void keep(std::unique_ptr<T> value) const { delete kept_.exchange(value.release()); }

 private:
  mutable std::atomic<T*> kept_ = nullptr;
};

}  // namespace kernelcore
