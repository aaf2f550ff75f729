// Until PyTorch 1.0 a factory took the type before the sizes: at::zeros(x.type(), {2, 3}).
#pragma once

#include <ATen/ATen.h>

namespace at {

inline Tensor empty(const DeprecatedTypeProperties& type, IntArrayRef sizes) {
  return empty(sizes, type.options());
}

inline Tensor zeros(const DeprecatedTypeProperties& type, IntArrayRef sizes) {
  return zeros(sizes, type.options());
}

inline Tensor ones(const DeprecatedTypeProperties& type, IntArrayRef sizes) {
  return ones(sizes, type.options());
}

}  // namespace at
