// The state of a series: its layout, how it moves, and how it is observed.
//
// A term has a wave for its constant, and two for each further harmonic. Each wave has `order`
// numbers, each of which is (1 + d/ds) of the one before. In those the transition is
// triangular: exp(-s) (1, s, s^2 / 2). A term's state has all waves' first numbers, then their
// second ones, and so on.
//
// A Number is a double, or one that carries derivatives.
#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "series/series.h"
#include "simd/vec.h"

namespace kernelcore::series {

inline constexpr Index kHighestOrder = 3;
// The covariance of each number of a wave with its first.
inline constexpr double kWithFirst[kHighestOrder] = {1, 1, 2. / 3};
// Over more decay lengths than this, nothing at all is remembered.
inline constexpr double kLongestGap = 1e3;

// The first row of one term's transition.
template <class Number>
using Step = std::array<Number, kHighestOrder>;

struct TermPlace {
  Index first, order, waves;
};

class AnyLayout {
 public:
  template <class Number>
  using Vector = std::vector<Number>;
  template <class Number>
  using Square = std::vector<Number>;
  template <class Number>
  using Steps = std::vector<Step<Number>>;

  explicit AnyLayout(std::span<const SeriesTerm> terms) {
    for (const SeriesTerm& term : terms) {
      places_.push_back({size_, term.order, 2 * std::ssize(term.variances) - 1});
      size_ += term.order * places_.back().waves;
    }
  }
  Index size() const { return size_; }
  Index terms() const { return std::ssize(places_); }
  TermPlace place(Index term) const { return places_[term]; }

  template <class Number>
  Vector<Number> vector() const {
    return Vector<Number>(size_, 0.);
  }
  template <class Number>
  Square<Number> square() const {
    return Square<Number>(size_ * size_, 0.);
  }
  template <class Number>
  Steps<Number> steps() const {
    return Steps<Number>(places_.size());
  }

 private:
  std::vector<TermPlace> places_;
  Index size_ = 0;
};

// One Matern kernel alone, whose state fits the registers.
template <int Order>
struct PlainLayout {
  template <class Number>
  using Vector = std::array<Number, Order>;
  template <class Number>
  using Square = std::array<Number, Order * Order>;
  template <class Number>
  using Steps = std::array<Step<Number>, 1>;

  static constexpr Index size() { return Order; }
  static constexpr Index terms() { return 1; }
  static constexpr TermPlace place(Index) { return {0, Order, 1}; }

  template <class Number>
  static Vector<Number> vector() {
    return {};
  }
  template <class Number>
  static Square<Number> square() {
    return {};
  }
  template <class Number>
  static Steps<Number> steps() {
    return {};
  }
};

// Calls body(layout) with the quickest that suits the terms.
template <class Body>
auto with_layout(std::span<const SeriesTerm> terms, const Body& body) {
  const bool is_plain = terms.size() == 1 && terms[0].variances.size() == 1;
  if (is_plain && terms[0].order == 1) return body(PlainLayout<1>{});
  if (is_plain && terms[0].order == 2) return body(PlainLayout<2>{});
  if (is_plain) return body(PlainLayout<3>{});
  return body(AnyLayout(terms));
}

inline double scaled_gap(double rate, double gap) {
  return rate == 0 ? 0 : std::min(rate * gap, kLongestGap);
}

inline Step<double> step_of(double scaled_gap, double decay) {
  return {decay, decay * scaled_gap, decay * scaled_gap * scaled_gap / 2};
}

// Multiplies by the transition. Each entry of the state is a run of `width` numbers.
template <class Layout, class Number>
KERNELCORE_INLINE void advance(const Layout& layout, const Step<Number>* steps, Number* state,
                               Index width = 1) {
  for (Index term = 0; term < layout.terms(); ++term) {
    const auto [first, order, waves] = layout.place(term);
    const Step<Number> step = steps[term];
    const Index run = waves * width;
    for (Index k = 0; k < order; ++k) {
      Number* own = state + first * width + k * run;
      if (order - k == 1) {
        for (Index j = 0; j < run; ++j) own[j] = step[0] * own[j];
      } else if (order - k == 2) {
        for (Index j = 0; j < run; ++j) own[j] = step[0] * own[j] + step[1] * own[run + j];
      } else {
        for (Index j = 0; j < run; ++j) {
          own[j] = step[0] * own[j] + step[1] * own[run + j] + step[2] * own[2 * run + j];
        }
      }
    }
  }
}

// The same by its transpose.
template <class Layout>
KERNELCORE_INLINE void retreat(const Layout& layout, const Step<double>* steps, double* state,
                               Index width = 1) {
  for (Index term = 0; term < layout.terms(); ++term) {
    const auto [first, order, waves] = layout.place(term);
    const Step<double> step = steps[term];
    const Index run = waves * width;
    for (Index k = order - 1; k >= 0; --k) {
      double* own = state + first * width + k * run;
      for (Index j = 0; j < run; ++j) own[j] *= step[0];
      for (Index lag = 1; lag <= k; ++lag) {
        for (Index j = 0; j < run; ++j) own[j] += step[lag] * own[j - lag * run];
      }
    }
  }
}

// Calls visit(entry of the state) for the first number of each wave. Elsewhere h is zero.
template <class Layout, class Visit>
KERNELCORE_INLINE void each_wave(const Layout& layout, const Visit& visit) {
  for (Index term = 0; term < layout.terms(); ++term) {
    const TermPlace place = layout.place(term);
    for (Index wave = 0; wave < place.waves; ++wave) visit(place.first + wave);
  }
}

inline double angle_at(const SeriesTerm& term, double time) {
  return 2 * std::numbers::pi * std::fmod(time, term.period) / term.period;
}

// Sets one term's part of h and of g, given the cosine and the sine of its first harmonic.
template <class Number>
KERNELCORE_INLINE void observe(TermPlace place, const Number* variances, Number cosine, Number sine,
                               Number* h, Number* g) {
  h += place.first, g += place.first;
  h[0] = 1.;
  for (Index wave = 1; wave < place.waves; wave += 2) {
    h[wave] = wave == 1 ? cosine : h[wave - 2] * cosine - h[wave - 1] * sine;
    h[wave + 1] = wave == 1 ? sine : h[wave - 1] * cosine + h[wave - 2] * sine;
  }
  for (Index k = 0; k < place.order; ++k) {
    for (Index wave = 0; wave < place.waves; ++wave) {
      g[k * place.waves + wave] = variances[(wave + 1) / 2] * h[wave] * kWithFirst[k];
    }
  }
}

}  // namespace kernelcore::series
