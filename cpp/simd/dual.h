// A vector with its derivative. A formula written once for Vec is differentiated by running it on
// these. At a kink, such as the root of zero or a clamp that has been reached, the slope is zero.
#pragma once

#include "simd/math.h"
#include "simd/piecewise.h"

namespace kernelcore {

struct Dual {
  using Scalar = double;
  using V = Vec<double>;
  V value, slope;

  Dual(V v, V s) : value(v), slope(s) {}
  Dual(double constant) : value(constant), slope(0) {}

  friend Dual operator+(Dual a, Dual b) { return {a.value + b.value, a.slope + b.slope}; }
  friend Dual operator-(Dual a, Dual b) { return {a.value - b.value, a.slope - b.slope}; }
  friend Dual operator-(Dual a) { return {-a.value, -a.slope}; }
  friend Dual operator*(Dual a, Dual b) {
    return {a.value * b.value, fma(a.slope, b.value, a.value * b.slope)};
  }
  friend Dual operator/(Dual a, Dual b) {
    const V ratio = a.value / b.value;
    return {ratio, (a.slope - ratio * b.slope) / b.value};
  }
  friend Dual fma(Dual a, Dual b, Dual c) { return a * b + c; }
  friend Dual min(Dual a, Dual b) {
    return {min(a.value, b.value), if_less(a.value, b.value, a.slope, b.slope)};
  }
  friend Dual max(Dual a, Dual b) { return -min(-a, -b); }
  friend Dual sqrt(Dual a) {
    const V root = sqrt(a.value);
    return {root, if_less(0, root, 0.5 * a.slope / root, 0)};
  }
  friend Dual exp(Dual a) {
    const V power = exp(a.value);
    return {power, power * a.slope};
  }
  friend Dual decay(Dual a, double rate) {
    const V power = decay(a.value, rate);
    return {power, power * (a.slope * -rate)};
  }
  friend Dual log(Dual a) { return {log(a.value), a.slope / a.value}; }
  friend Dual log_of_normal(Dual a) { return {log_of_normal(a.value), a.slope / a.value}; }
  friend Dual log1p(Dual a) { return {log1p(a.value), a.slope / (1 + a.value)}; }
  friend Dual tanh(Dual a) {
    const V t = tanh(a.value);
    return {t, (1 - t * t) * a.slope};
  }
  friend Dual squared_sin_pi(Dual a) {
    const V sine = cos_and_sin<double>((a.value - rint(a.value)) * (2 * std::numbers::pi)).second;
    return {squared_sin_pi(a.value), std::numbers::pi * sine * a.slope};
  }
  friend Dual if_less(Dual a, Dual b, Dual yes, Dual no) {
    return {if_less(a.value, b.value, yes.value, no.value),
            if_less(a.value, b.value, yes.slope, no.slope)};
  }
  friend Dual pow(Dual a, double n) {
    const V power = pow(a.value, n);
    const V lower = n < 1 ? if_less(0, abs(a.value), power / a.value, 0) : pow(a.value, n - 1);
    return {power, n * lower * a.slope};
  }
  friend Dual look_up(const Piecewise<double>& table, Dual a) {
    const auto [result, rate] = table.evaluate(a.value);
    return {result, rate * a.slope};
  }
};

}  // namespace kernelcore
