#include "kernels/matrix.h"

#include "kernels/node.h"

namespace kernelcore {

template <class T>
double KernelMatrix<T>::work() const {
  return root->needs().work;
}

template <class T>
bool KernelMatrix<T>::is_serial() const {
  return root->needs().serial;
}

template <class T>
std::optional<AnySides<T>> KernelMatrix<T>::factors() const {
  return root->factors();
}

template <class T>
KernelMatrix<T> KernelMatrix<T>::subset(std::span<const Index> chosen) const {
  Subset points(chosen);
  return {root->restricted(points), std::ssize(chosen), std::ssize(chosen), true};
}

template struct KernelMatrix<float>;
template struct KernelMatrix<double>;

}  // namespace kernelcore
