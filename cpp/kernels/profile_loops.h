// The loops of a profile over a tile. Nothing else is compiled once for each profile.
#pragma once

#include <array>
#include <stdexcept>
#include <string>
#include <tuple>

#include "kernels/formula.h"
#include "kernels/node.h"
#include "kernels/settings.h"
#include "simd/dual.h"

namespace kernelcore {

// What a pass differentiates in: the metric, its logarithm, or one of the parameters.
struct Seeds {
  double metric = 0, log_metric = 0;
  std::optional<std::size_t> parameter = {};
};

template <class T>
class AnyProfileLoops {
 public:
  virtual ~AnyProfileLoops() = default;
  // Replaces the metric's values by the profile's.
  virtual void apply(const Tile& tile, T* values) const = 0;
  // The same, and writes them to `to` as well.
  virtual void apply_to(T* values, Matrix<T> to) const = 0;

  // Derivatives exist in double only.

  // Sets `slopes` to the weights times the profile's slope, and returns their sum. Unless the slope
  // is in a parameter, the profile's values replace the metric's.
  virtual double weigh_slopes(const Tile& tile, Seeds seeds, const T* weights, T* metrics,
                              T* slopes) const = 0;
  // The same for the slope in the metric, where neither the sum nor the padding is needed.
  virtual void weigh_slopes_in_metric(const Tile& tile, const T* weights, T* metrics,
                                      T* slopes) const = 0;
};

// For work that computes the metric by itself. The term's scales are not applied.
std::unique_ptr<const AnyProfileLoops<double>> loops_of(const ProfileTerm& term);

// How many parameters follow the metric's value in a call of the profile.
template <class Profile, class V, class... Parameters>
constexpr std::size_t parameter_count() {
  if constexpr (std::is_invocable_v<Profile, V, Parameters...>) {
    return sizeof...(Parameters);
  } else {
    return parameter_count<Profile, V, V, Parameters...>();
  }
}

inline void require_parameters(const char* name, std::size_t expected, std::size_t given) {
  if (given == expected) return;
  throw std::invalid_argument(std::string("The profile ") + name + " takes " +
                              std::to_string(expected) + " parameters.");
}

template <class Profile>
Profile configure([[maybe_unused]] const Settings& settings) {
  if constexpr (std::is_empty_v<Profile>) {
    return {};
  } else {
    return Profile(settings);
  }
}

template <class Profile, class T>
class ProfileLoops final : public AnyProfileLoops<T> {
  using V = Vec<T>;
  static constexpr std::size_t kParameters = parameter_count<Profile, V>();
  // A profile whose chain of instructions is too long to overlap with the next may come in two
  // stages, each of which gets a pass of its own.
  static constexpr bool kHasStages = requires(Profile profile, V x) { profile.first_stage(x); };
  // An infinite distance would give a slope of zero times infinity.
  static constexpr double kLargestMetric = 1e280;

 public:
  ProfileLoops(const Settings& settings, std::span<const double> parameters)
      : profile_(configure<Profile>(settings)) {
    require_parameters(Profile::name, kParameters, parameters.size());
    for (std::size_t i = 0; i != kParameters; ++i) parameters_[i] = parameters[i];
  }

  void apply(const Tile& tile, T* values) const override {
    run_first_stage(values, tile.rows.count, tile.cols);
    tile.set(values, profile_of(values));
  }
  void apply_to(T* values, Matrix<T> to) const override {
    run_first_stage(values, to.rows, to.cols);
    write_through(values, to, profile_of(values));
  }

  double weigh_slopes([[maybe_unused]] const Tile& tile, [[maybe_unused]] Seeds seeds,
                      [[maybe_unused]] const T* weights, [[maybe_unused]] T* metrics,
                      [[maybe_unused]] T* slopes) const override {
    if constexpr (std::is_same_v<T, double>) {
      return [&]<std::size_t... I>(std::index_sequence<I...>) {
        return tile.set_and_sum(slopes, [&](Index i) {
          const V metric = min(V::load(metrics + i), kLargestMetric);
          const Dual result = profile_(Dual(metric, fma(metric, seeds.log_metric, seeds.metric)),
                                       Dual(parameters_[I], double(seeds.parameter == I))...);
          if (!seeds.parameter) result.value.store(metrics + i);
          return result.slope * V::load(weights + i);
        });
      }(std::make_index_sequence<kParameters>{});
    } else {
      return 0;
    }
  }

  void weigh_slopes_in_metric([[maybe_unused]] const Tile& tile, [[maybe_unused]] const T* weights,
                              [[maybe_unused]] T* metrics,
                              [[maybe_unused]] T* slopes) const override {
    if constexpr (std::is_same_v<T, double>) {
      const auto weigh = [&](auto... parameter) {
        tile.set(slopes, [=, this](Index i) {
          const Dual result =
              profile_(Dual(min(V::load(metrics + i), kLargestMetric), 1), Dual(parameter)...);
          result.value.store(metrics + i);
          return result.slope * V::load(weights + i);
        });
      };
      std::apply(weigh, parameters_);
    }
  }

 private:
  void run_first_stage([[maybe_unused]] T* values, [[maybe_unused]] Index rows,
                       [[maybe_unused]] Index cols) const {
    if constexpr (kHasStages) {
      Tile{{0, rows}, 0, cols}.set(
          values, [=, this](Index i) { return profile_.first_stage(V::load(values + i)); });
    }
  }

  // The function from an offset in a tile of the metric, or of the first stage, to the profile.
  auto profile_of(const T* metrics) const {
    const auto bind = [=, this](auto... parameter) {
      return [metrics, this, ... value = V(parameter)](Index i) {
        if constexpr (kHasStages) {
          return profile_.second_stage(V::load(metrics + i));
        } else {
          return profile_(V::load(metrics + i), value...);
        }
      };
    };
    return std::apply(bind, parameters_);
  }

  const Profile profile_;
  std::array<double, kParameters> parameters_;
};

}  // namespace kernelcore
