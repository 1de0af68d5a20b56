// Windows: the kernels of a density estimate, as functions of a squared distance.
//
// Each is 1 at zero and never rises. One with a tail gives its logarithm, so that no distance is
// too great for it. A compact one gives its value, which is 0 from the bandwidth on.
#pragma once

#include <cmath>

#include "simd/math.h"
#include "stats/mixture.h"

namespace kernelcore {

// Distances are multiplied by a power of two near the reciprocal of the bandwidth. That rounds
// nothing, so a point at exactly the bandwidth is still seen to lie on the edge.
struct Bandwidth {
  double scale;
  double radius;  // The scaled bandwidth.
  double edge;    // The least squared distance whose rounded root reaches the radius.

  explicit Bandwidth(double bandwidth)
      : scale(std::ldexp(1, -std::ilogb(bandwidth))),
        radius(bandwidth * scale),
        edge(radius * radius) {
    while (std::sqrt(std::nextafter(edge, 0)) >= radius) edge = std::nextafter(edge, 0);
  }
};

namespace windows {

using V = Vec<double>;

// How a compact window bends as a function of the squared distance. Those with tails are convex.
enum class Bend { convex, straight_inside, step };

struct Gaussian {
  explicit Gaussian(Bandwidth h) : factor(-0.5 / (h.radius * h.radius)) {}
  V logarithm(V r2) const { return factor * r2; }
  double factor;
};

struct Exponential {
  explicit Exponential(Bandwidth h) : factor(-1 / h.radius) {}
  V logarithm(V r2) const { return factor * sqrt(r2); }
  double factor;
};

struct Tophat {
  static constexpr Bend bend = Bend::step;
  explicit Tophat(Bandwidth h) : edge(h.edge) {}
  V value(V r2) const { return if_less(r2, edge, 1, 0); }
  double edge;
};

struct Epanechnikov {
  static constexpr Bend bend = Bend::straight_inside;
  explicit Epanechnikov(Bandwidth h)
      : edge(h.edge), square(h.radius * h.radius), factor(1 / square) {}
  V value(V r2) const { return if_less(r2, edge, (square - r2) * factor, 0); }
  double edge, square, factor;
};

struct Linear {
  static constexpr Bend bend = Bend::convex;
  explicit Linear(Bandwidth h) : radius(h.radius), factor(1 / h.radius) {}
  V value(V r2) const { return max(radius - sqrt(r2), 0) * factor; }
  double radius, factor;
};

// As the sine of the way to the edge, it keeps its digits where it is small.
struct Cosine {
  static constexpr Bend bend = Bend::convex;
  explicit Cosine(Bandwidth h) : way_to_edge(h) {}
  V value(V r2) const { return sin_pi(0.5 * way_to_edge.value(r2)); }
  Linear way_to_edge;
};

template <class W>
concept Compact = requires { W::bend; };

// Calls body(window) with the window of this name.
template <class Body>
auto with_window(Window name, Bandwidth h, const Body& body) {
  switch (name) {
    case Window::tophat:
      return body(Tophat(h));
    case Window::epanechnikov:
      return body(Epanechnikov(h));
    case Window::exponential:
      return body(Exponential(h));
    case Window::linear:
      return body(Linear(h));
    case Window::cosine:
      return body(Cosine(h));
    default:
      return body(Gaussian(h));
  }
}

}  // namespace windows
}  // namespace kernelcore
