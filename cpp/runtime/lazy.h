// A value that is made when it is first needed, and never changes afterwards.
//
// There is no lock, since a fork would copy one that another thread holds. Threads that arrive
// together each make the value, and all use the first that is finished. A making that is
// interrupted leaves nothing behind.
#pragma once

#include <atomic>
#include <memory>

namespace kernelcore {

template <class Value>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy&) = delete;
  ~Lazy() { delete value_.load(); }

  // Null until the value has been made.
  const Value* peek() const { return value_.load(std::memory_order_acquire); }

  template <class Make>
  const Value& get(const Make& make) const {
    const Value* found = peek();
    if (found) return *found;
    auto made = std::make_unique<const Value>(make());
    return value_.compare_exchange_strong(found, made.get()) ? *made.release() : *found;
  }

 private:
  mutable std::atomic<const Value*> value_ = nullptr;
};

}  // namespace kernelcore
