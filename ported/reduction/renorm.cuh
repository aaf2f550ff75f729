// What renorm's CUDA kernels share.
#pragma once

#include <ATen/OpMathType.h>
#include <c10/cuda/CUDACachingAllocator.h>

#include "common/cuda/groups.cuh"
#include "reduction.h"

namespace atenport::cuda {

template <class T>
using RealOf = typename c10::scalar_value_type<at::opmath_type<T>>::type;

template <class T>
__device__ __forceinline__ T scaled(T element, RealOf<T> factor) {
  return static_cast<T>(static_cast<at::opmath_type<T>>(element) * factor);
}

// Zero adds nothing to any norm, so lanes that are not the slice's are cleared.
template <class T>
__device__ __forceinline__ Pack<T> only_lanes(Pack<T> pack, int first, int count) {
  if (count >= kWide<T>) return pack;
#pragma unroll
  for (int j = 0; j < kWide<T>; ++j) {
    if (j < first || j >= first + count) pack.lane[j] = T{};
  }
  return pack;
}

template <class Real>
__device__ __forceinline__ Real merge_totals(const Norm<Real>& norm, Real total, int size,
                                             int spacing, Real* exchange) {
  return merge_group(total, size, spacing, exchange,
                     [&](Real a, Real b) { return norm.merge(a, b); });
}

inline int attribute(cudaDeviceAttr which) {
  int value;
  C10_CUDA_CHECK(cudaDeviceGetAttribute(&value, which, c10::cuda::current_device()));
  return value;
}

// Runs the whole call, unless its layout or size does not suit. It is in renorm_teams.cu.
bool try_teams(const Renorm& call);

// Each slice's factor, in the real type that the call computes in. It is in renorm_factors.cu.
c10::DataPtr factors_of(const Renorm& call);

}  // namespace atenport::cuda
