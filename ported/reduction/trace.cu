// A diagonal is at most the square root of memory long, so one block sums it in a single launch.
#include "common/cuda/groups.cuh"
#include "reduction.h"

namespace atenport::cuda {

constexpr int kTraceThreads = 1024;

template <class T>
__global__ void __launch_bounds__(kTraceThreads) trace_block(const Trace call) {
  using Sum = TraceSum<T>;
  __shared__ Bits<sizeof(Sum)> exchange[kTraceThreads];
  const T* diagonal = static_cast<const T*>(call.first);
  Sum sum{};
#pragma unroll 8
  for (int64_t i = threadIdx.x; i < call.count; i += blockDim.x) {
    sum += static_cast<Sum>(diagonal[i * call.step]);
  }
  sum = merge_group(sum, blockDim.x, 1, reinterpret_cast<Sum*>(exchange),
                    [](Sum a, Sum b) { return a + b; });
  if (threadIdx.x == 0) *static_cast<TraceResult<T>*>(call.out) = static_cast<TraceResult<T>>(sum);
}

void trace(const Trace& call) {
  const int threads = std::max(power_of_two_from(call.count, kTraceThreads), kWarp);
  ATENPORT_DISPATCH_ALL(call.dtype, "trace", [&] {
    trace_block<scalar_t><<<1, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(call);
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

ATENPORT_KERNEL(trace_kernel, cuda, trace);

}  // namespace atenport::cuda
