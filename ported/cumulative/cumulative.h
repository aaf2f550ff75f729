#pragma once

#include "common/bits.h"
#include "common/kernel.h"

namespace atenport {

// A chain is the elements along the scanned dim at one index of all the others.
struct Scan {
  enum Operand { kOut, kSelf };

  c10::ScalarType dtype;
  Dim along;
  Layout chains;  // Where each starts. The input is the output itself, or lies apart from it.

  // The dim of `chains` in which an operand's elements lie closer than along a chain, if any.
  // The output has the first say.
  std::optional<size_t> closer_dim() const {
    for (const int k : {kOut, kSelf}) {
      std::optional<size_t> closest;
      int64_t least = along.size > 1 && along.stride[k] ? along.stride[k] : INT64_MAX;
      for (size_t d = 0; d < chains.dims.size(); ++d) {
        const Dim& dim = chains.dims[d];
        if (dim.size == 1 || dim.stride[k] == 0 || dim.stride[k] >= least) continue;
        closest = d;
        least = dim.stride[k];
      }
      if (closest) return closest;
    }
    return std::nullopt;
  }
};

struct Sum {
  static constexpr int kIdentity = 0;
  template <class T>
  C10_HOST_DEVICE static T combine(T a, T b) {
    return a + b;
  }
};

struct Product {
  static constexpr int kIdentity = 1;
  template <class T>
  C10_HOST_DEVICE static T combine(T a, T b) {
    return a * b;
  }
};

// Integers wrap alike with a sign and without, so both run as unsigned.
template <class T>
using WithoutSign = std::conditional_t<std::is_integral_v<T>, Bits<sizeof(T)>, T>;

template <class Function>
void dispatch_scan(c10::ScalarType dtype, const Function& function) {
  ATENPORT_DISPATCH_NUMBERS(dtype, "scan", [&] { function(WithoutSign<scalar_t>{}); });
}

inline Kernel<void(const Scan&)> cumsum_kernel, cumprod_kernel;

}  // namespace atenport
