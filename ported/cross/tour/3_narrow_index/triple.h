#pragma once

#include <c10/core/DeviceGuard.h>
#include <c10/core/ScalarType.h>

#include "lines.h"

struct Triples {
  c10::ScalarType dtype;
  int64_t count;
  bool fits_32_bits;
  Lines out, a, b;
};

template <class T, class Index>
C10_HOST_DEVICE void cross_triple(const Triples& call, Index triple) {
  auto components = [triple](const Lines& lines) {
    return [data = static_cast<T*>(lines.data), start = lines.start(triple),
            step = Index(lines.step)](Index k) -> T& { return data[start + k * step]; };
  };
  const auto out = components(call.out), a = components(call.a), b = components(call.b);
  out(0) = a(1) * b(2) - a(2) * b(1);
  out(1) = a(2) * b(0) - a(0) * b(2);
  out(2) = a(0) * b(1) - a(1) * b(0);
}

void cross_cpu(const Triples& call);
// Weak, so that it is null in a build with no CUDA file.
[[gnu::weak]] void cross_cuda(const Triples& call);

inline void cross_kernel(c10::Device device, const Triples& call) {
  if (device.is_cpu()) return cross_cpu(call);
  TORCH_CHECK(device.is_cuda() && cross_cuda, "cross was built with no kernel for ", device);
  const c10::DeviceGuard guard(device);
  cross_cuda(call);
}
