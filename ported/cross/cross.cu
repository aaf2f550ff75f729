#include <ATen/OpMathType.h>

#include "common/cuda/packs.cuh"
#include "cross.h"

namespace atenport::cuda {

template <class T>
__device__ __forceinline__ void cross_triple(T* out, const T* a, const T* b) {
  using Math = at::opmath_type<T>;
#pragma unroll
  for (int k = 0; k < 3; ++k) {
    const int after = (k + 1) % 3, before = (k + 2) % 3;
    out[k] = static_cast<T>(Math(a[after]) * Math(b[before]) - Math(a[before]) * Math(b[after]));
  }
}

struct Strided {
  Walk operands[3];
  int64_t component_stride[3];
  uint32_t triples;
};

template <class T>
constexpr int kTriplesPerThread = sizeof(T) <= 2   ? 4
                                  : sizeof(T) == 4 ? 2
                                                   : 1;

template <class T>
__global__ void __launch_bounds__(kThreads) strided_kernel(const __grid_constant__ Strided call) {
  constexpr int kSteps = kTriplesPerThread<T>;
  const uint32_t first = blockIdx.x * kSteps * kThreads + threadIdx.x;
  T in[kSteps][2][3];
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    const uint32_t index = min(first + step * kThreads, call.triples - 1);
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int64_t address = call.operands[1 + i].at(index).address;
#pragma unroll
      for (int k = 0; k < 3; ++k) {
        in[step][i][k] = element_at<T>(address + k * call.component_stride[1 + i]);
      }
    }
  }
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    if (first + step * kThreads >= call.triples) return;
    T out[3];
    cross_triple(out, in[step][0], in[step][1]);
    const int64_t address = call.operands[0].at(first + step * kThreads).address;
#pragma unroll
    for (int k = 0; k < 3; ++k) element_at<T>(address + k * call.component_stride[0]) = out[k];
  }
}

struct Interleaved {
  Walk operands[3];  // Each as a flat array of components.
  uint32_t components;
};

// Three packs hold whole triples, but threads that load three neighbouring packs each are not
// coalesced. So a block loads packs in order, and regroups them in shared memory.
template <class T>
__global__ void __launch_bounds__(kThreads)
    interleaved_kernel(const __grid_constant__ Interleaved call) {
  __shared__ uint4 shared[2][3 * kThreads];
  auto slot_of = [&](int step) {
    return slot_of_run<T>(call.operands[0].begin, call.components,
                          (blockIdx.x * 3 + step) * kThreads + threadIdx.x);
  };
  uint4 words[2][3];
#pragma unroll
  for (int n = 0; n < 6; ++n) {
    const Walk& input = call.operands[1 + n / 3];
    const uint32_t word = (blockIdx.x * 3 + n % 3) * kThreads + threadIdx.x;
    words[n / 3][n % 3] = load_word<T>(input, input.begin + int64_t{word} * 16);
  }
#pragma unroll
  for (int n = 0; n < 6; ++n) shared[n / 3][n % 3 * kThreads + threadIdx.x] = words[n / 3][n % 3];
  __syncthreads();

  struct Words {
    uint4 word[3];
  };
  struct Triples {
    T component[3 * kWide<T>];
  };
  Words& mine = reinterpret_cast<Words*>(shared[0])[threadIdx.x];
  const auto a = bits_as<Triples>(mine);
  const auto b = bits_as<Triples>(reinterpret_cast<Words*>(shared[1])[threadIdx.x]);
  Triples out;
#pragma unroll
  for (int i = 0; i < 3 * kWide<T>; i += 3) {
    cross_triple(out.component + i, a.component + i, b.component + i);
  }
  mine = bits_as<Words>(out);
  __syncthreads();

#pragma unroll
  for (int step = 0; step < 3; ++step) {
    store(slot_of(step), bits_as<Pack<T>>(shared[0][step * kThreads + threadIdx.x]));
  }
}

template <class T>
void launch_interleaved(Layout layout) {
  layout.dims[0].size *= 3;
  layout.dims[0].stride.fill(sizeof(T));
  const Interleaved call{{{layout, 0}, {layout, 1}, {layout, 2}}, uint32_t(layout.numel())};
  launch(interleaved_kernel<T>, ceil_div(call.components, 3 * kThreads * kWide<T>), call);
}

void cross(const Cross& call) {
  ATENPORT_DISPATCH_NUMBERS(call.dtype, "cross", [&] {
    call.layout.split(kMaxNumel / 4, kMaxDims, [&](const Layout& layout) {
      const bool aligned = (layout.address[0] | layout.address[1] | layout.address[2]) % 16 == 0;
      if (call.is_interleaved() && aligned) {
        return launch_interleaved<scalar_t>(layout);
      }
      const auto [out, a, b] = call.component_stride;
      launch(
          strided_kernel<scalar_t>,
          ceil_div(layout.numel(), kThreads * kTriplesPerThread<scalar_t>),
          Strided{{{layout, 0}, {layout, 1}, {layout, 2}}, {out, a, b}, uint32_t(layout.numel())});
    });
  });
}

ATENPORT_KERNEL(cross_kernel, cuda, cross);

}  // namespace atenport::cuda
