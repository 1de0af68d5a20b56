// The likelihood of a series, and its derivatives.
//
// The filter is one chain of dependent steps. Exponentials, logarithms and roots are kept out of
// that chain, and taken in vectors for a stretch of times. Derivatives are carried along with one
// direction in each lane, which a short chain has the time for.
#include "runtime/team.h"
#include "series/filter.h"
#include "simd/math.h"

namespace kernelcore::series {
namespace {

using V = Vec<double>;

constexpr Index kStretch = 256;

struct Tangent {
  V slope = 0;
  double value = 0;

  Tangent() = default;
  Tangent(double number, V change = 0) : slope(change), value(number) {}

  Tangent reciprocal() const {
    const double result = 1 / value;
    return {result, slope * (-result * result)};
  }
  friend Tangent operator+(Tangent a, Tangent b) { return {a.value + b.value, a.slope + b.slope}; }
  friend Tangent operator-(Tangent a, Tangent b) { return {a.value - b.value, a.slope - b.slope}; }
  friend Tangent operator*(Tangent a, double b) { return {a.value * b, a.slope * b}; }
  friend Tangent operator*(Tangent a, Tangent b) {
    return {a.value * b.value, fma(a.slope, b.value, b.slope * a.value)};
  }
};

// What is taken in vectors, for one stretch of times.
class Stretch {
 public:
  explicit Stretch(const Series& series)
      : series_(series),
        prior_(prior_variance(series.terms)),
        gaps_(series.terms.size() * kStretch),
        decays_(gaps_.size()) {}

  void begin(Index first, Index count) {
    first_ = first, count_ = count;
    const double* times = series_.times.data();
    for (Index term = 0; term < std::ssize(series_.terms); ++term) {
      double *gaps = &gaps_[term * kStretch], *decays = &decays_[term * kStretch];
      const double rate = series_.terms[term].rate;
      for (Index j = first == 0; j < count; ++j) {
        gaps[j] = scaled_gap(rate, times[first + j] - times[first + j - 1]);
      }
      for (Index j = 0; j < count; j += V::size) exp(-V::load(gaps + j)).store(decays + j);
    }
    variances.fill(1);
  }

  double gap(Index term, Index j) const { return gaps_[term * kStretch + j]; }
  Step<double> step(Index term, Index j) const {
    return step_of(gap(term, j), decays_[term * kStretch + j]);
  }

  // Adds the logarithms of the variances. Returns whether all of them are clearly positive.
  bool end(double& log_determinant) const {
    bool is_definite = true;
    for (Index j = 0; j < count_; ++j) is_definite &= variances[j] > kLeastPivot * prior_;
    V total = 0;
    for (Index j = 0; is_definite && j < count_; j += V::size) {
      total = total + log(V::load(&variances[j]));
    }
    log_determinant += sum(total);
    return is_definite;
  }

  void standardise(Matrix<double> errors) const {
    for (Index j = 0; j < count_; j += V::size) {
      const V scale = 1 / sqrt(V::load(&variances[j]));
      const Index count = std::min(V::size, count_ - j);
      for (Index k = 0; k < errors.rows; ++k) {
        double* own = &errors(k, first_ + j);
        if (count == V::size) {
          (V::load(own) * scale).store(own);
        } else {
          (V::load(own, count) * scale).store(own, count);
        }
      }
    }
  }

  std::array<double, kStretch> variances;  // Of the forecasts.

 private:
  const Series& series_;
  const double prior_;
  std::vector<double> gaps_, decays_;
  Index first_ = 0, count_ = 0;
};

template <class Layout>
std::optional<double> whiten_in(const Layout& layout, const Series& series, Matrix<double> errors,
                                const Team& team) {
  Filter<Layout, double> filter(layout);
  Stretch stretch(series);
  std::vector<double> means(errors.rows * layout.size());
  auto steps = layout.template steps<double>();
  double log_determinant = 0;
  for (Index first = 0; first < errors.cols; first += kStretch) {
    const Index count = std::min(kStretch, errors.cols - first);
    stretch.begin(first, count);
    for (Index j = 0; j < count; ++j) {
      const Index i = first + j;
      for (Index term = 0; term < layout.terms(); ++term) {
        steps[term] = stretch.step(term, j);
        if (i > 0 && layout.place(term).waves == 1) continue;
        const SeriesTerm& own = series.terms[term];
        const double angle = angle_at(own, series.times[i]);
        observe(layout.place(term), own.variances.data(), std::cos(angle), std::sin(angle),
                filter.h.data(), filter.g.data());
      }
      filter.advance_by(steps.data());
      stretch.variances[j] = filter.update(series.noise[i]).first;
      for (Index k = 0; k < errors.rows; ++k) {
        errors(k, i) = filter.follow(steps.data(), series.values(k, i), &means[k * layout.size()]);
      }
    }
    if (!stretch.end(log_determinant)) return std::nullopt;
    stretch.standardise(errors);
    team.poll();
  }
  return log_determinant;
}

// How the numbers of a series change along the directions of one vector.
struct Changes {
  struct OfTerm {
    V log_rate, log_period;
    std::vector<Tangent> variances;
  };
  std::vector<OfTerm> terms;
  V log_noise, added_noise;

  Changes(const Series& series, Matrix<const double> directions) {
    Index column = 0;
    const auto next = [&] {
      double lanes[V::size] = {};
      for (Index lane = 0; lane < directions.rows; ++lane) lanes[lane] = directions(lane, column);
      ++column;
      return V::load(lanes);
    };
    for (const SeriesTerm& term : series.terms) {
      OfTerm& own = terms.emplace_back();
      own.log_rate = next();
      own.log_period = next();
      for (const double variance : term.variances) own.variances.emplace_back(variance, next());
    }
    log_noise = next();
    added_noise = next();
  }
};

KERNELCORE_INLINE Step<Tangent> with_changes(Step<double> step, double gap, V log_rate) {
  return {Tangent(step[0], log_rate * (-gap * step[0])),
          Tangent(step[1], log_rate * ((1 - gap) * step[1])),
          Tangent(step[2], log_rate * ((2 - gap) * step[2]))};
}

// The cosine and the sine of a term's first harmonic. Turning all times together changes nothing,
// so the first is held still, which keeps the digits of timestamps.
std::pair<Tangent, Tangent> wave_at(const Series& series, Index term, Index i, V log_period) {
  const SeriesTerm& own = series.terms[term];
  const double angle = angle_at(own, series.times[i]);
  const double speed = -2 * std::numbers::pi * (series.times[i] - series.times[0]) / own.period;
  const double cosine = std::cos(angle), sine = std::sin(angle);
  return {{cosine, log_period * (-speed * sine)}, {sine, log_period * (speed * cosine)}};
}

template <class Layout>
std::optional<double> differentiate_in(const Layout& layout, const Series& series,
                                       const Changes& changes, Index rows_of_run,
                                       Matrix<double> slopes, double* misfits, const Team& team) {
  const Index n = series.values.cols, draws = series.values.rows;
  Filter<Layout, Tangent> filter(layout);
  Stretch stretch(series);
  std::vector<Tangent> means(draws * layout.size());
  auto steps = layout.template steps<Tangent>();
  double log_determinant = 0;
  V twice_slope = 0;
  for (Index first = 0, count; first < n; first += count) {
    const Index run = first / rows_of_run, end_of_run = std::min(n, (run + 1) * rows_of_run);
    count = std::min(kStretch, end_of_run - first);
    stretch.begin(first, count);
    for (Index j = 0; j < count; ++j) {
      const Index i = first + j;
      for (Index term = 0; term < layout.terms(); ++term) {
        const Changes::OfTerm& own = changes.terms[term];
        steps[term] = with_changes(stretch.step(term, j), stretch.gap(term, j), own.log_rate);
        if (i > 0 && layout.place(term).waves == 1) continue;
        const auto [cosine, sine] = wave_at(series, term, i, own.log_period);
        observe(layout.place(term), own.variances.data(), cosine, sine, filter.h.data(),
                filter.g.data());
      }
      filter.advance_by(steps.data());
      const double noise = series.noise[i];
      const auto [variance, precision] =
          filter.update({noise, fma(changes.log_noise, noise, changes.added_noise)});
      stretch.variances[j] = variance.value;
      double excess = 0;
      for (Index k = 0; k < draws; ++k) {
        const Tangent error =
            filter.follow(steps.data(), series.values(k, i), &means[k * layout.size()]);
        const double pull = error.value * precision.value;
        misfits[k] += pull * error.value;
        excess += pull * pull - precision.value;
        twice_slope = fma(error.slope, -2 * pull, twice_slope);
      }
      twice_slope = fma(variance.slope, excess, twice_slope);
    }
    if (!stretch.end(log_determinant)) return std::nullopt;
    if (first + count == end_of_run) {
      (twice_slope * 0.5).store(slopes.row(run), slopes.cols);
      twice_slope = 0;
    }
    team.poll();
  }
  return log_determinant;
}

}  // namespace

std::optional<double> whiten(const Series& series, Matrix<double> errors) {
  const Team team(0);
  return with_layout(series.terms,
                     [&](const auto& layout) { return whiten_in(layout, series, errors, team); });
}

std::optional<double> differentiate(const Series& series, Matrix<const double> directions,
                                    Index rows_of_run, Matrix<double> slopes, double* misfits) {
  const Index size = AnyLayout(series.terms).size();
  Team team(kCopyWork * series.values.cols * size * size * directions.rows);
  std::optional<double> log_determinant;
  team.run_long(ceil_div(directions.rows, V::size), [&](Index task, int) {
    const Changes changes(series, directions.block(task * V::size, 0, V::size, directions.cols));
    const Matrix<double> own_slopes = slopes.block(0, task * V::size, slopes.rows, V::size);
    std::vector<double> own_misfits(series.values.rows);
    const std::optional<double> found = with_layout(series.terms, [&](const auto& layout) {
      return differentiate_in(layout, series, changes, rows_of_run, own_slopes, own_misfits.data(),
                              team);
    });
    if (task > 0) return;
    log_determinant = found;
    std::ranges::copy(own_misfits, misfits);
  });
  return log_determinant;
}

}  // namespace kernelcore::series
