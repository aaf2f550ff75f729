// Until PyTorch 1.0 a factory took the type before the sizes: at::zeros(x.type(), {2, 3}).
#pragma once

#include <ATen/ATen.h>

namespace at {

#define ATENPORT_SIZED(NAME)                                                    \
  inline Tensor NAME(const DeprecatedTypeProperties& type, IntArrayRef sizes) { \
    return NAME(sizes, type.options());                                         \
  }
ATENPORT_SIZED(empty)
ATENPORT_SIZED(zeros)
ATENPORT_SIZED(ones)
ATENPORT_SIZED(rand)
ATENPORT_SIZED(randn)
#undef ATENPORT_SIZED

inline Tensor full(const DeprecatedTypeProperties& type, IntArrayRef sizes, const Scalar& value) {
  return full(sizes, value, type.options());
}

#define ATENPORT_COUNTED(NAME)                                            \
  template <typename... Numbers>                                          \
  Tensor NAME(const DeprecatedTypeProperties& type, Numbers... numbers) { \
    return NAME(numbers..., type.options());                              \
  }
ATENPORT_COUNTED(arange)
ATENPORT_COUNTED(range)
ATENPORT_COUNTED(linspace)
ATENPORT_COUNTED(eye)
ATENPORT_COUNTED(randperm)
#undef ATENPORT_COUNTED

}  // namespace at
