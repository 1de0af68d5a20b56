// A profile applied to the tiles of its metric.
#include <array>
#include <stdexcept>

#include "kernels/formula.h"
#include "kernels/gaussian.h"
#include "kernels/metric_node.h"
#include "kernels/profiles.h"
#include "simd/dual.h"

namespace kernelcore {
namespace {

// How many parameters follow the metric's value in a call of the profile.
template <class Profile, class V, class... Parameters>
constexpr std::size_t parameter_count() {
  if constexpr (std::is_invocable_v<Profile, V, Parameters...>) {
    return sizeof...(Parameters);
  } else {
    return parameter_count<Profile, V, V, Parameters...>();
  }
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
class ProfileNode : public Node<T> {
  using V = Vec<T>;
  using MetricPtr = std::shared_ptr<const AnyMetricNode<T>>;
  static constexpr std::size_t kParameters = parameter_count<Profile, V>();
  // An infinite distance would give a slope of zero times infinity.
  static constexpr double kLargestMetric = 1e280;

 public:
  ProfileNode(Profile profile, std::span<const double> parameters, MetricPtr metric,
              ProfileSlots slots)
      : metric_(std::move(metric)), profile_(std::move(profile)), slots_(std::move(slots)) {
    if (parameters.size() != kParameters || slots_.parameters.size() > kParameters) {
      throw std::invalid_argument(std::string("The profile ") + Profile::name + " takes " +
                                  std::to_string(kParameters) + " parameters.");
    }
    for (std::size_t i = 0; i != kParameters; ++i) parameters_[i] = parameters[i];
  }

  Needs needs() const override {
    Needs needs = metric_->needs();
    needs.work += kProfileWork;
    needs.differentiated = slots_.any();
    needs.spare_tiles += needs.differentiated;
    return needs;
  }
  void prepare(Use use) const override {
    metric_->prepare(use);
    if (slots_.rows.data) metric_->prepare_row_slopes();
  }
  void evaluate(const Tile& tile, T* out) const override {
    metric_->evaluate(tile, out);
    apply(tile, out);
  }
  void evaluate_to(const Tile& tile, T* out, Matrix<T> to) const override {
    metric_->evaluate(tile, out);
    write_through(out, to, [out, profile = bound()](Index i) { return profile(V::load(out + i)); });
  }
  void diagonal(const Tile& tile, T* out) const override {
    metric_->diagonal(tile, out);
    apply(tile, out);
  }
  std::optional<AnySides<T>> factors() const override {
    return std::is_same_v<Profile, Linear> ? metric_->factors() : std::nullopt;
  }

  NodePtr<T> restricted(Subset& subset) const override {
    auto metric = std::static_pointer_cast<const AnyMetricNode<T>>(metric_->restricted(subset));
    return std::make_shared<ProfileNode>(profile_, parameters_, std::move(metric), ProfileSlots{});
  }

  void differentiate(const Tile& tile, [[maybe_unused]] const T* weights, T* out,
                     [[maybe_unused]] double* sums) const override {
    if (!slots_.any()) return evaluate(tile, out);
    if constexpr (std::is_same_v<T, double>) {
      metric_->evaluate(tile, out);
      double* slopes = out + tile.size();
      if (slots_.rows.data) {
        weigh_slopes_in_metric(tile, weights, out, slopes);
        return metric_->differentiate_rows(tile, slopes, slots_.rows);
      }
      for (std::size_t i = 0; i < slots_.parameters.size(); ++i) {
        if (!slots_.parameters[i]) continue;
        Seeds seeds;
        seeds.parameter = i;
        sums[*slots_.parameters[i]] += weigh_slopes(tile, seeds, weights, out, slopes);
      }
      // This last pass leaves the kernel's values in `out`.
      const bool by_feature = slots_.per_feature || slots_.motion;
      const Seeds seeds{.metric = double(by_feature), .log_metric = double(!by_feature)};
      const double total = weigh_slopes(tile, seeds, weights, out, slopes);
      if (slots_.scales && !by_feature) sums[*slots_.scales] += Profile::Metric::power * total;
      if (slots_.scales && by_feature) {
        metric_->differentiate_scales(tile, slopes, sums + *slots_.scales);
      }
      if (slots_.motion) {
        metric_->differentiate_motion(tile, slopes, *slots_.velocities, sums + *slots_.motion);
      }
    }
  }

 private:
  // What a pass differentiates in: the metric, its logarithm, or one of the parameters.
  struct Seeds {
    double metric = 0, log_metric = 0;
    std::optional<std::size_t> parameter = {};
  };

  // Sets `slopes` to the weights times the profile's slope, and returns their sum. Unless the slope
  // is in a parameter, the profile's values replace the metric's.
  double weigh_slopes(const Tile& tile, Seeds seeds, const double* weights, double* metrics,
                      double* slopes) const {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return tile.set_and_sum(slopes, [&](Index i) {
        const V metric = min(V::load(metrics + i), kLargestMetric);
        const Dual result = profile_(Dual(metric, fma(metric, seeds.log_metric, seeds.metric)),
                                     Dual(parameters_[I], double(seeds.parameter == I))...);
        if (!seeds.parameter) result.value.store(metrics + i);
        return result.slope * V::load(weights + i);
      });
    }(std::make_index_sequence<kParameters>{});
  }

  // The same for the slope in the metric, where neither the sum nor the padding is needed.
  void weigh_slopes_in_metric(const Tile& tile, const double* weights, double* metrics,
                              double* slopes) const {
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

  // The profile as a function of the metric alone.
  auto bound() const {
    const auto bind = [this](auto... parameter) {
      return [this, ... value = V(parameter)](V metric) { return profile_(metric, value...); };
    };
    return std::apply(bind, parameters_);
  }
  void apply(const Tile& tile, T* out) const {
    tile.set(out, [out, profile = bound()](Index i) { return profile(V::load(out + i)); });
  }

  const MetricPtr metric_;
  const Profile profile_;
  const ProfileSlots slots_;
  std::array<double, kParameters> parameters_;
};

template <class Metric, class T>
std::shared_ptr<const AnyMetricNode<T>> make_metric(const AnySides<T>& sides,
                                                    const std::vector<double>& scales,
                                                    Summation summation = Summation::fastest) {
  return std::visit(
      [&]<class Points>(const Sides<Points>& pair) -> std::shared_ptr<const AnyMetricNode<T>> {
        return std::make_shared<MetricNode<Metric, T, Points>>(
            pair, std::vector<T>(scales.begin(), scales.end()), summation);
      },
      sides);
}

template <class T, std::size_t I = 0>
NodePtr<T> find_profile(const ProfileTerm& term, const AnySides<T>& sides,
                        const ProfileSlots& slots) {
  if constexpr (I == std::tuple_size_v<Profiles>) {
    throw std::invalid_argument("No native profile is named " + term.name + ".");
  } else {
    using Profile = std::tuple_element_t<I, Profiles>;
    if (term.name != Profile::name) return find_profile<T, I + 1>(term, sides, slots);
    return std::make_shared<ProfileNode<Profile, T>>(
        configure<Profile>(term.settings), term.parameters,
        make_metric<typename Profile::Metric, T>(sides, term.scales), slots);
  }
}

}  // namespace

template <class T>
NodePtr<T> Nodes<T>::profile(const ProfileTerm& term, const AnySides<T>& sides,
                             const ProfileSlots& slots) {
  NodePtr<T> node = find_profile<T>(term, sides, slots);
  if constexpr (std::is_same_v<T, double>) {
    const auto* dense = std::get_if<Sides<DensePoints<T>>>(&sides);
    if (dense && term.name == Gaussian::name && !slots.any()) {
      return with_quick_sums(std::move(node), *dense, term.scales);
    }
  }
  return node;
}

template <class T>
NodePtr<T> Nodes<T>::squared_distance(const AnySides<T>& sides, double scale, Summation summation) {
  return make_metric<SquaredDistance, T>(sides, {scale}, summation);
}

template NodePtr<float> Nodes<float>::squared_distance(const AnySides<float>&, double, Summation);
template NodePtr<double> Nodes<double>::squared_distance(const AnySides<double>&, double,
                                                         Summation);
template NodePtr<float> Nodes<float>::profile(const ProfileTerm&, const AnySides<float>&,
                                              const ProfileSlots&);
template NodePtr<double> Nodes<double>::profile(const ProfileTerm&, const AnySides<double>&,
                                                const ProfileSlots&);

}  // namespace kernelcore
