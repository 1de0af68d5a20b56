// A profile applied to the tiles of its metric.
#include <stdexcept>

#include "kernels/formula.h"
#include "kernels/gaussian.h"
#include "kernels/metric_node.h"
#include "kernels/profile_loops.h"
#include "kernels/profiles.h"

namespace kernelcore {
namespace {

// A profile with its parameters, whichever one it is.
template <class T>
struct ChosenProfile {
  std::shared_ptr<const AnyProfileLoops<T>> loops;
  double scale_power;  // As the `power` of its metric.
  bool is_linear, grows;
};

template <class T>
class ProfileNode : public Node<T> {
 public:
  ProfileNode(ChosenProfile<T> profile, MetricPtr<T> metric, ProfileSlots slots)
      : metric_(std::move(metric)), profile_(std::move(profile)), slots_(std::move(slots)) {}

  Needs needs() const override {
    Needs needs = metric_->needs();
    needs.work += kProfileWork;
    if (profile_.grows) needs.bound = kUnbounded;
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
    profile_.loops->apply(tile, out);
  }
  void evaluate_to(const Tile& tile, T* out, Matrix<T> to) const override {
    metric_->evaluate(tile, out);
    profile_.loops->apply_to(out, to);
  }
  void diagonal(const Tile& tile, T* out) const override {
    metric_->diagonal(tile, out);
    profile_.loops->apply(tile, out);
  }
  std::optional<AnySides<T>> factors() const override {
    return profile_.is_linear ? metric_->factors() : std::nullopt;
  }

  NodePtr<T> restricted(Subset& subset) const override {
    return std::make_shared<ProfileNode>(profile_, metric_->restricted_metric(subset),
                                         ProfileSlots{});
  }

  void differentiate(const Tile& tile, [[maybe_unused]] const T* weights, T* out,
                     [[maybe_unused]] double* sums) const override {
    if (!slots_.any()) return evaluate(tile, out);
    if constexpr (std::is_same_v<T, double>) {
      metric_->evaluate(tile, out);
      double* slopes = out + tile.size();
      if (slots_.rows.data) {
        profile_.loops->weigh_slopes_in_metric(tile, weights, out, slopes);
        return metric_->differentiate_rows(tile, slopes, slots_.rows);
      }
      for (std::size_t i = 0; i < slots_.parameters.size(); ++i) {
        if (!slots_.parameters[i]) continue;
        Seeds seeds;
        seeds.parameter = i;
        sums[*slots_.parameters[i]] +=
            profile_.loops->weigh_slopes(tile, seeds, weights, out, slopes);
      }
      // This last pass leaves the kernel's values in `out`.
      const bool by_feature = slots_.per_feature || slots_.motion;
      const Seeds seeds{.metric = double(by_feature), .log_metric = double(!by_feature)};
      const double total = profile_.loops->weigh_slopes(tile, seeds, weights, out, slopes);
      if (slots_.scales && !by_feature) sums[*slots_.scales] += profile_.scale_power * total;
      if (slots_.scales && by_feature) {
        metric_->differentiate_scales(tile, slopes, sums + *slots_.scales);
      }
      if (slots_.motion) {
        metric_->differentiate_motion(tile, slopes, *slots_.velocities, sums + *slots_.motion);
      }
    }
  }

 private:
  const MetricPtr<T> metric_;
  const ChosenProfile<T> profile_;
  const ProfileSlots slots_;
};

template <class T>
using LoopsPtr = std::unique_ptr<const AnyProfileLoops<T>>;

// What differs between profiles in the making of a node.
template <class T>
struct Recipe {
  std::string_view name;
  LoopsPtr<T> (*loops)(const ProfileTerm&);
  MetricPtr<T> (*metric)(const AnySides<T>&, std::span<const double>, Summation);
  double scale_power;
  bool grows;
};

template <class T, class Profile>
LoopsPtr<T> make_loops(const ProfileTerm& term) {
  return LoopsPtr<T>(new ProfileLoops<Profile, T>(term.settings, term.parameters));
}

template <class T, class... Profile>
const Recipe<T>& recipe_named(const std::string& name, std::type_identity<std::tuple<Profile...>>) {
  static constexpr Recipe<T> recipes[] = {
      {Profile::name, make_loops<T, Profile>, make_metric<typename Profile::Metric, T>,
       Profile::Metric::power, std::is_base_of_v<Growing, Profile>}...};
  for (const Recipe<T>& recipe : recipes) {
    if (recipe.name == name) return recipe;
  }
  throw std::invalid_argument("No native profile is named " + name + ".");
}

}  // namespace

std::unique_ptr<const AnyProfileLoops<double>> loops_of(const ProfileTerm& term) {
  return recipe_named<double>(term.name, std::type_identity<Profiles>{}).loops(term);
}

template <class T>
NodePtr<T> Nodes<T>::profile(const ProfileTerm& term, const AnySides<T>& sides,
                             const ProfileSlots& slots) {
  if (slots.parameters.size() > term.parameters.size()) {
    throw std::invalid_argument("The profile " + term.name + " has more slots than parameters.");
  }
  const Recipe<T>& recipe = recipe_named<T>(term.name, std::type_identity<Profiles>{});
  ChosenProfile<T> profile{.loops = recipe.loops(term),
                           .scale_power = recipe.scale_power,
                           .is_linear = term.name == Linear::name,
                           .grows = recipe.grows};
  NodePtr<T> node = std::make_shared<ProfileNode<T>>(
      std::move(profile), recipe.metric(sides, term.scales, Summation::fastest), slots);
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
  return make_metric<SquaredDistance, T>(sides, {&scale, 1}, summation);
}

template NodePtr<float> Nodes<float>::squared_distance(const AnySides<float>&, double, Summation);
template NodePtr<double> Nodes<double>::squared_distance(const AnySides<double>&, double,
                                                         Summation);
template NodePtr<float> Nodes<float>::profile(const ProfileTerm&, const AnySides<float>&,
                                              const ProfileSlots&);
template NodePtr<double> Nodes<double>::profile(const ProfileTerm&, const AnySides<double>&,
                                                const ProfileSlots&);

}  // namespace kernelcore
