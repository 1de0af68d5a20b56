// A profile applied to the tiles of its metric.
#include <array>
#include <stdexcept>

#include "kernels/build.h"
#include "kernels/expansion.h"
#include "kernels/profiles.h"
#include "kernels/sparse.h"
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

// A profile's derivative in one of its variables, as a profile with no parameters.
template <class Profile>
struct Slope {
  using V = Vec<double>;
  static constexpr std::size_t kParameters = parameter_count<Profile, V>();
  Profile profile;
  Formula<double> formula;

  V operator()(V metric) const {
    metric = min(metric, 1e280);  // An infinite distance would give zero times infinity.
    const int variable = formula.variable;
    [[maybe_unused]] const auto parameter = [&](int i) {
      return Dual(formula.parameters[i], variable == 2 + i ? formula.parameters[i] : 0);
    };
    const Dual seeded(metric, variable == 1 ? metric : V(variable == 0));
    return [&]<int... I>(std::integer_sequence<int, I...>) {
      return profile(seeded, parameter(I)...).slope;
    }(std::make_integer_sequence<int, kParameters>{});
  }
};

template <class Profile, class T>
class FormulaNode : public Node<T> {
  using V = Vec<T>;
  static constexpr std::size_t kParameters = parameter_count<Profile, V>();
  static constexpr double kProfileWork = 16;

 public:
  FormulaNode(Profile profile, const Formula<T>& formula, NodePtr<T> metric)
      : metric_(std::move(metric)), profile_(std::move(profile)) {
    for (std::size_t i = 0; i < kParameters; ++i) parameters_[i] = formula.parameters.at(i);
  }

  Needs needs() const override {
    Needs needs = metric_->needs();
    needs.work += kProfileWork;
    return needs;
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

 private:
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

  const NodePtr<T> metric_;
  const Profile profile_;
  std::array<double, kParameters> parameters_;
};

template <class Metric, class T>
NodePtr<T> make_metric(Matrix<const T> x, Matrix<const T> y, std::vector<T> weights) {
  weights.resize(x.cols, T(weights[0]));
  if constexpr (std::is_same_v<Metric, SquaredDistance>) {
    if (NodePtr<T> expanded = ExpandedDistance<T>::make(x, y, weights)) return expanded;
  }
  return std::make_unique<DenseMetric<Metric, T>>(x, y, std::move(weights));
}

template <class Metric, class T>
NodePtr<T> make_metric(SparseRows<T> x, SparseRows<T> y, std::vector<T> weights) {
  return std::make_unique<SparseMetric<Metric, T>>(x, y, std::move(weights));
}

template <std::size_t I = 0, class T, class Points>
NodePtr<T> find_profile(const Formula<T>& formula, Points x, Points y) {
  if constexpr (I == std::tuple_size_v<Profiles>) {
    throw std::invalid_argument("No native profile is named " + formula.profile + ".");
  } else {
    using Profile = std::tuple_element_t<I, Profiles>;
    if (formula.profile != Profile::name) return find_profile<I + 1>(formula, x, y);
    NodePtr<T> metric = make_metric<typename Profile::Metric>(x, y, formula.weights);
    Profile profile = configure<Profile>(formula.settings);
    if constexpr (std::is_same_v<T, double>) {
      if (formula.variable >= 0) {
        return std::make_unique<FormulaNode<Slope<Profile>, T>>(Slope<Profile>{profile, formula},
                                                                formula, std::move(metric));
      }
    }
    return std::make_unique<FormulaNode<Profile, T>>(std::move(profile), formula,
                                                     std::move(metric));
  }
}

}  // namespace

template <class T, class Points>
NodePtr<T> make_formula(const Formula<T>& formula, Points x, Points y) {
  return find_profile(formula, x, y);
}

template NodePtr<float> make_formula(const Formula<float>&, Matrix<const float>,
                                     Matrix<const float>);
template NodePtr<double> make_formula(const Formula<double>&, Matrix<const double>,
                                      Matrix<const double>);
template NodePtr<float> make_formula(const Formula<float>&, SparseRows<float>, SparseRows<float>);
template NodePtr<double> make_formula(const Formula<double>&, SparseRows<double>,
                                      SparseRows<double>);

}  // namespace kernelcore
