// A reference to something callable, which must outlive it.
//
// Unlike std::function it needs one small function for each lambda, and the core has hundreds.
#pragma once

namespace kernelcore {

template <class... Arguments>
class FunctionRef {
 public:
  template <class Callable>
  FunctionRef(const Callable& callable)
      : callable_(&callable), call_([](const void* erased, Arguments... arguments) {
          (*static_cast<const Callable*>(erased))(arguments...);
        }) {}

  void operator()(Arguments... arguments) const { call_(callable_, arguments...); }

 private:
  const void* callable_;
  void (*call_)(const void*, Arguments...);
};

}  // namespace kernelcore
