// The nodes other than profiles, which are slow to compile and have a file of their own.
#include "kernels/formula.h"

#include "kernels/combine.h"
#include "kernels/given.h"
#include "kernels/lookup.h"
#include "kernels/ratio.h"

namespace kernelcore {
namespace {

// A balanced tree needs few spare tiles.
template <class Operation, class T>
NodePtr<T> join(std::span<const NodePtr<T>> parts) {
  if (parts.size() == 1) return parts[0];
  const std::size_t half = (parts.size() + 1) / 2;
  const NodePtr<T> left = join<Operation, T>(parts.first(half));
  const NodePtr<T> right = join<Operation, T>(parts.subspan(half));
  if constexpr (std::is_same_v<Operation, std::multiplies<>>) {
    for (const auto& [one, other] : {std::pair(left, right), std::pair(right, left)}) {
      if (const auto* factor = dynamic_cast<const ConstantNode<T>*>(one.get())) {
        return std::make_shared<ScaledNode<T>>(*factor, other);
      }
    }
  }
  return std::make_shared<PairNode<Operation, T>>(left, right);
}

}  // namespace

template <class T>
NodePtr<T> Nodes<T>::ratio(Ratio kind, const AnySides<T>& sides, Matrix<double> row_slopes) {
  return std::visit(
      [&]<class Points>(const Sides<Points>& pair) -> NodePtr<T> {
        return std::make_shared<RatioNode<T, Points>>(kind, pair, row_slopes);
      },
      sides);
}

template <class T>
NodePtr<T> Nodes<T>::lookup(Matrix<const double> table, Sides<DensePoints<T>> sides, Slot slot) {
  std::vector<T> entries;
  for (Index i = 0; i < table.rows; ++i) {
    for (Index j = 0; j < table.cols; ++j) entries.push_back(T(table(i, j)));
  }
  return std::make_shared<LookupNode<T>>(std::move(entries), table.rows - 1, sides, slot);
}

template <class T>
NodePtr<T> Nodes<T>::constant(double value, Slot slot) {
  return std::make_shared<ConstantNode<T>>(T(value), slot);
}

template <class T>
NodePtr<T> Nodes<T>::identity() {
  return std::make_shared<IdentityNode<T>>();
}

template <class T>
NodePtr<T> Nodes<T>::power(NodePtr<T> base, double exponent) {
  return std::make_shared<PowerNode<T>>(std::move(base), exponent);
}

template <class T>
NodePtr<T> Nodes<T>::sum(std::span<const NodePtr<T>> parts) {
  return join<std::plus<>, T>(parts);
}

template <class T>
NodePtr<T> Nodes<T>::product(std::span<const NodePtr<T>> parts) {
  return join<std::multiplies<>, T>(parts);
}

template <class T>
NodePtr<T> Nodes<T>::stored(Matrix<const T> values) {
  return std::make_shared<StoredNode<T>>(values, Picks{});
}

template <class T>
NodePtr<T> Nodes<T>::stored_floats(Matrix<const float> values) {
  return std::make_shared<StoredNode<T, float>>(values, Picks{});
}

template <class T>
NodePtr<T> Nodes<T>::supplied(Supplier<T> supplier) {
  return std::make_shared<SuppliedNode<T>>(std::move(supplier), Picks{});
}

template struct Nodes<float>;
template struct Nodes<double>;

}  // namespace kernelcore
