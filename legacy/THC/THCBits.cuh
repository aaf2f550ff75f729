// An op that only moves elements can treat them as integers of their size, and so compile four sets
// of kernels instead of eight.
#pragma once

#include <type_traits>

#include "THC.h"

namespace thc {

template <typename T, typename Of1, typename Of2, typename Of4, typename Of8>
using BySize = std::conditional_t<sizeof(T) <= 2, std::conditional_t<sizeof(T) == 1, Of1, Of2>,
                                  std::conditional_t<sizeof(T) == 4, Of4, Of8>>;

template <typename T>
using Bits = BySize<T, uint8_t, int16_t, int32_t, int64_t>;

template <typename T>
Bits<T> bitsOf(T value) {
  Bits<T> bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

// For passing to an apply, which reads a tensor's fields only through TH_RAW.
template <typename Tensor>
auto* asBits(Tensor* tensor) {
  using Element = decltype(*tensor->storage->data);
  using Integers =
      BySize<Element, THCudaByteTensor, THCudaShortTensor, THCudaIntTensor, THCudaLongTensor>;
  return reinterpret_cast<Integers*>(tensor);
}

}  // namespace thc
