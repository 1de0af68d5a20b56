// The posterior of a series, by the smoother of Bryson, Frazier and Bierman.
//
// A forward pass has what the earlier observations tell of the state. A backward pass has the
// information in the later ones' errors. Both are kept only at the ends of stretches of times, and
// a forecast runs them again within its stretch.
//
// Let u be the state's covariance with a new value, given the earlier observations, and let l be h
// less the later information times u. Two new values then have the covariance l_b^T T u_a, where T
// is the product of the filter's steps from the earlier to the later.
#include "linalg/linalg.h"
#include "runtime/team.h"
#include "series/filter.h"
#include "series/model.h"

namespace kernelcore::series {
namespace {

constexpr Index kShortestStretch = 64;
// A stretch is so long that its ends take at most about this many numbers for each time.
constexpr Index kNumbersOfTime = 8;
// Draws have independent noise of this share of the prior's variance, which outweighs rounding.
constexpr double kJitter = 1e-12;

template <class Layout>
class SmootherIn : public Smoother, Model<Layout> {
  using Base = Model<Layout>;
  using Base::add_multiple, Base::product, Base::size, Base::times, Base::layout_, Base::series_;
  using Base::observe_at, Base::slope_of, Base::value_at;
  using Base::set_steps, Base::steps_from, Base::steps_over, Base::steps_to;
  using typename Base::Functional, typename Base::Square, typename Base::Steps,
      typename Base::Vector;

  // Forwards, the explained covariance and the state's means. Backwards, the information and its
  // products with the errors.
  struct Knowledge {
    Square square;
    std::vector<double> vectors;  // One for each row of values.
  };

  // What the backward pass needs of one observation.
  struct Record {
    Vector h, gain;
    Steps steps;  // That lead to it.
    double precision;
    double of_inverse = 0;  // After the backward pass, its entry on the diagonal of the inverse.
  };

 public:
  SmootherIn(const Layout& layout, const Series& series)
      : Base(layout, series),
        prior_(prior_variance(series.terms)),
        length_(std::max(kShortestStretch, 2 * size() * size() / kNumbersOfTime)) {}

  bool condition(Matrix<double> solved, double* diagonal) {
    const Team team(0);
    const Index stretches = ceil_div(times(), length_);
    const Knowledge none{layout_.template square<double>(),
                         std::vector<double>(columns() * size())};
    Pass pass(*this);
    before_.assign(stretches, none);
    for (Index stretch = 0; stretch < stretches; ++stretch) {
      if (!pass.forward(stretch, [](Index) {})) return false;
      if (stretch + 1 < stretches) before_[stretch + 1] = {pass.filter.explained, pass.means};
      team.poll();
    }
    after_.assign(stretches, none);
    for (Index stretch = stretches - 1; stretch >= 0; --stretch) {
      pass.forward(stretch, [](Index) {});
      pass.backward(stretch, [](Index) {});
      for (Index i = first_of(stretch); i < end_of(stretch); ++i) {
        for (Index k = 0; k < columns(); ++k) solved(k, i) = pass.error(i, k);
        if (diagonal) diagonal[i] = pass.record(i).of_inverse;
      }
      if (stretch > 0) after_[stretch - 1] = pass.later;
      team.poll();
    }
    return true;
  }

  void forecast(NewTimes at, Matrix<double> moments, Matrix<double> slopes) const override {
    forecast_into(at, {moments, slopes, {}, {}});
  }

  void covariance(NewTimes at, Matrix<double> out) const override {
    const Joint joint(*this, at);
    Carried carried(out.rows, size());
    each_transition(at, [&](Index b, const double* transition) {
      carried.multiply(b, transition);
      for (Index a = 0; a < b; ++a) out(b, a) = dot(joint.left(b), carried.row(a), size());
      out(b, b) = joint.variance(b);
      std::copy_n(joint.link(b), size(), carried.row(b));
    });
  }

  // This is a filter again: the Cholesky factorisation of the posterior's covariance.
  void deviations(NewTimes at, Matrix<double> normals) const override {
    const Joint joint(*this, at);
    Carried draws(normals.cols, size()), explained(size(), size());
    Vector link = layout_.template vector<double>();
    each_transition(at, [&](Index b, const double* transition) {
      draws.multiply(normals.cols, transition);
      explained.multiply(size(), transition);
      for (Index i = 0; i < size(); ++i) {
        for (Index j = 0; j < i; ++j) std::swap(explained.row(i)[j], explained.row(j)[i]);
      }
      explained.multiply(size(), transition);
      const double* left = joint.left(b);
      for (Index j = 0; j < size(); ++j) link[j] = dot(explained.row(j), left, size());
      const double pivot = joint.variance(b) + kJitter * prior_ - dot(left, link.data(), size());
      const double root = pivot > kJitter * prior_ / 2 ? std::sqrt(pivot) : 0;
      for (Index j = 0; j < size(); ++j) link[j] = root ? (joint.link(b)[j] - link[j]) / root : 0;
      for (Index i = 0; i < size(); ++i) add_multiple(link[i], link.data(), explained.row(i));
      for (Index k = 0; k < normals.cols; ++k) {
        const double normal = normals(b, k);
        normals(b, k) = dot(left, draws.row(k), size()) + root * normal;
        add_multiple(normal, link.data(), draws.row(k));
      }
    });
  }

 private:
  Index columns() const { return series_.values.rows; }
  Index first_of(Index stretch) const { return stretch * length_; }
  Index end_of(Index stretch) const { return std::min(times(), (stretch + 1) * length_); }
  // A new time belongs to the stretch of the next time, or to the last.
  Index stretch_at(Index place) const { return std::min(place, times() - 1) / length_; }

  // One thread's run through a stretch.
  struct Pass {
    const SmootherIn& owner;
    Filter<Layout, double> filter{owner.layout_};
    std::vector<double> means;
    Knowledge later;
    std::vector<Record> records;
    std::vector<double> errors;  // Of the forecasts, and after `backward` the solved values.

    explicit Pass(const SmootherIn& smoother)
        : owner(smoother),
          records(std::min(owner.length_, owner.times()),
                  {filter.h, filter.h, owner.steps_over(0), 0}),
          errors(records.size() * owner.columns()) {}

    Record& record(Index i) { return records[i % owner.length_]; }
    double& error(Index i, Index k) { return errors[i % owner.length_ * owner.columns() + k]; }

    // Calls visit(place) when all times before that place are known, for each of the stretch's
    // places. Returns whether the matrix is positive definite.
    template <class Visit>
    bool forward(Index stretch, const Visit& visit) {
      const Series& series = owner.series_;
      filter.explained = owner.before_[stretch].square;
      means = owner.before_[stretch].vectors;
      const Index first = owner.first_of(stretch), end = owner.end_of(stretch);
      Record* own = records.data();
      double* own_errors = errors.data();
      for (Index i = first; i < end; ++i, ++own) {
        visit(i);
        owner.set_steps(i > 0 ? series.times[i] - series.times[i - 1] : 0, own->steps);
        owner.observe_at(series.times[i], filter.h, filter.g);
        filter.advance_by(own->steps.data());
        const auto [variance, precision] = filter.update(series.noise[i]);
        if (!(variance > kLeastPivot * owner.prior_)) return false;
        own->h = filter.h, own->gain = filter.gain, own->precision = precision;
        for (Index k = 0; k < owner.columns(); ++k) {
          *own_errors++ =
              filter.follow(own->steps.data(), series.values(k, i), &means[k * owner.size()]);
        }
      }
      if (end == owner.times()) visit(end);
      return true;
    }

    // Calls visit(place) when all times from that place on are known, as of the first of them.
    template <class Visit>
    void backward(Index stretch, const Visit& visit) {
      const Index size = owner.size(), first = owner.first_of(stretch);
      later = owner.after_[stretch];
      if (owner.end_of(stretch) == owner.times()) visit(owner.times());
      for (Index i = owner.end_of(stretch) - 1; i >= first; --i) {
        Record& own = records[i - first];
        Vector half = owner.product(later.square, own.gain);
        const double weight = own.precision + dot(own.gain.data(), half.data(), size);
        own.of_inverse = weight;
        for (Index j = 0; j < size; ++j) half[j] = weight / 2 * own.h[j] - half[j];
        for (Index j = 0; j < size; ++j) {
          owner.add_multiple(own.h[j], half.data(), &later.square[j * size]);
          owner.add_multiple(half[j], own.h.data(), &later.square[j * size]);
        }
        for (Index k = 0; k < owner.columns(); ++k) {
          double& solved = errors[(i - first) * owner.columns() + k];
          solved = solved * own.precision - dot(own.gain.data(), &later.vectors[k * size], size);
          owner.add_multiple(solved, own.h.data(), &later.vectors[k * size]);
        }
        visit(i);
        const Step<double>* steps = own.steps.data();
        retreat(owner.layout_, steps, later.square.data(), size);
        for (Index j = 0; j < size; ++j) retreat(owner.layout_, steps, &later.square[j * size]);
        for (Index k = 0; k < owner.columns(); ++k) {
          retreat(owner.layout_, steps, &later.vectors[k * size]);
        }
      }
    }
  };

  // Any but the first may lack data. The last two have u and l in their rows.
  struct Outputs {
    Matrix<double> moments, slopes, links, lefts;
  };

  // A functional after the forward pass: h at the time before, what G makes of that, and u.
  struct Halfway {
    Vector h, explained, link;
  };

  Halfway from_earlier(const Pass& pass, Functional own, const Steps& steps, double* means) const {
    retreat(layout_, steps.data(), own.h.data());
    for (Index k = 0; k < columns(); ++k) {
      means[k] = dot(own.h.data(), &pass.means[k * size()], size());
    }
    const Vector explained = product(pass.filter.explained, own.h);
    Vector moved = explained;
    advance(layout_, steps.data(), moved.data());
    add_multiple(-1, moved.data(), own.g.data());
    return {own.h, explained, own.g};
  }

  // Returns u at the time after.
  Vector from_later(const Pass& pass, Vector link, const Steps& steps, double* means) const {
    advance(layout_, steps.data(), link.data());
    for (Index k = 0; k < columns(); ++k) {
      means[k] += dot(link.data(), &pass.later.vectors[k * size()], size());
    }
    return link;
  }

  // For the new times from `first` up to `end`, which are those of one stretch.
  void forecast_stretch(Pass& pass, NewTimes at, Index first, Index end, Outputs out) const {
    const Index stretch = stretch_at(at.places[first]), last = columns();
    std::vector<Vector> links, slope_links;
    Index b = first;
    pass.forward(stretch, [&](Index place) {
      for (; b < end && at.places[b] == place; ++b) {
        const Steps steps = steps_from(place, at.times[b]);
        const Functional own = value_at(at.times[b]);
        const Halfway value = from_earlier(pass, own, steps, out.moments.row(b));
        out.moments(b, last) = prior_ - dot(value.h.data(), value.explained.data(), size());
        links.push_back(value.link);
        if (out.links.data) {
          std::ranges::copy(value.link, out.links.row(b));
          std::ranges::copy(own.h, out.lefts.row(b));
        }
        if (!out.slopes.data) continue;
        const Halfway slope = from_earlier(pass, slope_of(own), steps, out.slopes.row(b));
        out.slopes(b, last) = -2 * dot(slope.h.data(), value.explained.data(), size());
        slope_links.push_back(slope.link);
      }
    });
    pass.backward(stretch, [&](Index place) {
      while (b > first && at.places[b - 1] == place) {
        const Steps steps = steps_to(place, at.times[--b]);
        const Vector link = from_later(pass, links[b - first], steps, out.moments.row(b));
        Vector informed = product(pass.later.square, link);
        out.moments(b, last) -= dot(link.data(), informed.data(), size());
        if (out.slopes.data) {
          const Vector slope = from_later(pass, slope_links[b - first], steps, out.slopes.row(b));
          out.slopes(b, last) -= 2 * dot(slope.data(), informed.data(), size());
        }
        if (!out.links.data) continue;
        retreat(layout_, steps.data(), informed.data());
        add_multiple(-1, informed.data(), out.lefts.row(b));
      }
    });
  }

  void forecast_into(NewTimes at, Outputs out) const {
    std::vector<Index> starts;  // Of the new times of each task, which lie in one stretch.
    const Index count = std::ssize(at.times);
    for (Index b = 0; b < count; ++b) {
      const bool is_new = b == 0 || stretch_at(at.places[b]) != stretch_at(at.places[b - 1]);
      if (is_new || b - starts.back() == 4 * length_) starts.push_back(b);
    }
    const Index tasks = std::ssize(starts);
    starts.push_back(count);
    Team team(8 * kCopyWork * size() * (size() + columns()) * (tasks * length_ + count));
    std::vector<std::optional<Pass>> passes(team.size());
    team.run(tasks, [&](Index task, int thread) {
      if (!passes[thread]) passes[thread].emplace(*this);
      forecast_stretch(*passes[thread], at, starts[task], starts[task + 1], out);
    });
  }

  // The variance, u and l of each new time.
  class Joint {
   public:
    Joint(const SmootherIn& owner, NewTimes at)
        : size_(owner.size()),
          columns_(owner.columns()),
          stride_(2 * size_ + columns_ + 1),
          numbers_(std::ssize(at.times) * stride_) {
      const auto part = [&](Index first, Index width) {
        return Matrix<double>{&numbers_[first], std::ssize(at.times), width, stride_};
      };
      owner.forecast_into(at,
                          {part(2 * size_, columns_ + 1), {}, part(0, size_), part(size_, size_)});
    }
    const double* link(Index b) const { return &numbers_[b * stride_]; }
    const double* left(Index b) const { return link(b) + size_; }
    double variance(Index b) const { return link(b)[stride_ - 1]; }

   private:
    const Index size_, columns_, stride_;
    const Buffer<double> numbers_;
  };

  // States in rows, which begin as zeros.
  class Carried {
   public:
    Carried(Index rows, Index size) : size_(size), now_(rows * size), next_(rows * size) {}
    double* row(Index i) { return &now_[i * size_]; }

    // The first so many, by a square matrix.
    void multiply(Index rows, const double* square) {
      if (rows == 0) return;
      std::fill_n(next_.begin(), rows * size_, 0);
      multiply_add<double>(1, {{now_.data(), rows, size_, size_}}, {{square, size_, size_, size_}},
                           {next_.data(), rows, size_, size_});
      now_.swap(next_);
    }

   private:
    const Index size_;
    std::vector<double> now_, next_;
  };

  // Calls visit(b, T) for each new time, with the T that leads there from the one before.
  template <class Visit>
  void each_transition(NewTimes at, const Visit& visit) const {
    const Team team(0);
    Pass pass(*this);
    Square transition = layout_.template square<double>();
    Index stretch = -1;
    for (Index b = 0; b < std::ssize(at.times); ++b) {
      std::ranges::fill(transition, 0);
      for (Index j = 0; j < size(); ++j) transition[j * size() + j] = 1;
      const Index from = std::max<Index>(b - 1, 0);
      double time = at.times[from];
      for (Index i = at.places[from]; i < at.places[b]; ++i) {
        if (stretch != i / length_) {
          stretch = i / length_;
          pass.forward(stretch, [](Index) {});
          team.poll();
        }
        advance(layout_, steps_to(i, time).data(), transition.data(), size());
        time = series_.times[i];
        const Record& own = pass.record(i);
        const Vector observed = product(transition, own.h);
        for (Index j = 0; j < size(); ++j) {
          add_multiple(-own.gain[j], observed.data(), &transition[j * size()]);
        }
      }
      advance(layout_, steps_over(at.times[b] - time).data(), transition.data(), size());
      visit(b, transition.data());
      team.poll();
    }
  }

  const double prior_;
  const Index length_;  // Of a stretch.
  // For each stretch: as of the time before it, and from the times after it as of its last.
  std::vector<Knowledge> before_, after_;
};

}  // namespace

std::unique_ptr<Smoother> Smoother::of(const Series& series, Matrix<double> solved,
                                       double* diagonal) {
  return with_layout(series.terms, [&]<class Layout>(const Layout& layout) {
    auto smoother = std::make_unique<SmootherIn<Layout>>(layout, series);
    return smoother->condition(solved, diagonal) ? std::unique_ptr<Smoother>(std::move(smoother))
                                                 : nullptr;
  });
}

}  // namespace kernelcore::series
