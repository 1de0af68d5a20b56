// A series as its smoother sees it: the steps between times, and what a new value asks of the
// state.
#pragma once

#include "series/state.h"

namespace kernelcore::series {

inline double dot(const double* a, const double* b, Index count) {
  double total = 0;
  for (Index j = 0; j < count; ++j) total += a[j] * b[j];
  return total;
}

template <class Layout>
class Model {
 protected:
  using Vector = typename Layout::template Vector<double>;
  using Square = typename Layout::template Square<double>;
  using Steps = typename Layout::template Steps<double>;

  // A new value, or its derivative in time, as the state sees it.
  struct Functional {
    Vector h, g;
  };

  Model(const Layout& layout, const Series& series) : layout_(layout), series_(series) {}

  Index size() const { return layout_.size(); }
  Index times() const { return series_.values.cols; }

  void add_multiple(double factor, const double* from, double* to) const {
    for (Index j = 0; j < size(); ++j) to[j] += factor * from[j];
  }

  // A symmetric square times a vector.
  Vector product(const Square& square, const Vector& x) const {
    Vector result = layout_.template vector<double>();
    for (Index i = 0; i < size(); ++i) add_multiple(x[i], &square[i * size()], result.data());
    return result;
  }

  void set_steps(double gap, Steps& steps) const {
    for (Index term = 0; term < layout_.terms(); ++term) {
      const double scaled = scaled_gap(series_.terms[term].rate, gap);
      steps[term] = step_of(scaled, std::exp(-scaled));
    }
  }

  Steps steps_over(double gap) const {
    Steps steps = layout_.template steps<double>();
    set_steps(gap, steps);
    return steps;
  }

  // From the time before a place, and to the time after it. Where there is none, any step will do.
  Steps steps_from(Index place, double time) const {
    return steps_over(place > 0 ? time - series_.times[place - 1] : 0);
  }
  Steps steps_to(Index place, double time) const {
    return steps_over(place < times() ? series_.times[place] - time : 0);
  }

  void observe_at(double time, Vector& h, Vector& g) const {
    for (Index term = 0; term < layout_.terms(); ++term) {
      const SeriesTerm& own = series_.terms[term];
      const bool turns = layout_.place(term).waves > 1;
      const double angle = turns ? angle_at(own, time) : 0;
      observe(layout_.place(term), own.variances.data(), turns ? std::cos(angle) : 1.,
              turns ? std::sin(angle) : 0., h.data(), g.data());
    }
  }

  Functional value_at(double time) const {
    Functional value{layout_.template vector<double>(), layout_.template vector<double>()};
    observe_at(time, value.h, value.g);
    return value;
  }

  // The waves turn, the earlier observations recede, and the later ones come nearer.
  Functional slope_of(const Functional& value) const {
    Functional slope = value;
    for (Index term = 0; term < layout_.terms(); ++term) {
      const auto [first, order, waves] = layout_.place(term);
      const double rate = series_.terms[term].rate;
      for (Index entry = 0; entry < order * waves; ++entry) {
        const Index i = first + entry, wave = entry % waves, k = entry / waves;
        slope.h[i] = rate * ((k > 0 ? value.h[i - waves] : 0) - value.h[i]);
        slope.g[i] = rate * (value.g[i] - (k + 1 < order ? value.g[i + waves] : 0));
        if (wave == 0) continue;
        const Index harmonic = (wave + 1) / 2, partner = wave % 2 ? i + 1 : i - 1;
        const double speed = 2 * std::numbers::pi * harmonic / series_.terms[term].period;
        slope.h[i] += (wave % 2 ? -speed : speed) * value.h[partner];
        slope.g[i] += (wave % 2 ? -speed : speed) * value.g[partner];
      }
    }
    return slope;
  }

  const Layout layout_;
  const Series& series_;
};

}  // namespace kernelcore::series
