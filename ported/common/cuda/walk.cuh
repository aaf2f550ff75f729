// Turns an element's index into its address in one operand, and launches kernels.
//
// Indices are 32-bit, so dividing by a size is a multiply and a shift; larger calls are split into
// several launches. Addresses are always 64-bit: a few elements can lie more than 2^31 apart.
#pragma once

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

#include <ATen/cuda/detail/IntegerDivider.cuh>
#include <algorithm>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <numeric>

#include "common/layout.h"

namespace atenport::cuda {

constexpr int kThreads = 256;
constexpr int kMaxDims = 8;
constexpr int64_t kMaxNumel = int64_t{1} << 30;

// A call of so few 16-byte words is bound by latency, not by bandwidth or arithmetic.
constexpr int64_t kFewWords = 1 << 19;

using Divider = at::cuda::detail::IntDivider<uint32_t>;

// For __launch_bounds__: `blocks`, unless the architecture being compiled for holds fewer.
constexpr int resident(int blocks) {
#if defined(__CUDA_ARCH__) && \
    (__CUDA_ARCH__ == 800 || (__CUDA_ARCH__ >= 900 && __CUDA_ARCH__ < 1010))
  return blocks;
#else
  return std::min(blocks, 1024 / kThreads);
#endif
}

template <class Launch>
void for_each_launch(const Layout& layout, const Launch& piece) {
  layout.split(kMaxNumel, kMaxDims, piece);
}

// The bytes that a block may have. ATENPORT_SHARED_MEMORY lowers it, to try a smaller card's plans.
inline int shared_memory_limit() {
  static const char* const lowered = std::getenv("ATENPORT_SHARED_MEMORY");
  int limit;
  C10_CUDA_CHECK(cudaDeviceGetAttribute(&limit, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                                        c10::cuda::current_device()));
  return lowered && *lowered ? std::min(limit, std::atoi(lowered)) : limit;
}

inline int processors() {
  int count;
  C10_CUDA_CHECK(
      cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, c10::cuda::current_device()));
  return count;
}

template <class Arguments>
void launch(void (*kernel)(Arguments), int64_t blocks, const Arguments& arguments,
            size_t shared_bytes = 0, int threads = kThreads) {
  static std::mutex of_limit;  // Another thread could lower it again before this launch.
  std::unique_lock lock(of_limit, std::defer_lock);
  if (shared_bytes > 48 * 1024) {
    TORCH_CHECK(shared_bytes <= static_cast<size_t>(shared_memory_limit()), "this call needs ",
                shared_bytes, " bytes of shared memory, which is more than this GPU has");
    lock.lock();
    C10_CUDA_CHECK(
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  }
  kernel<<<blocks, threads, shared_bytes, c10::cuda::getCurrentCUDAStream()>>>(arguments);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

struct Position {
  int64_t address;
  uint32_t run;  // This many elements, from here on, are `Walk::stride[0]` apart.
};

// Each operand merges its own dims, so a dense one needs no division whatever the others are.
struct Walk {
  int64_t begin, end;  // The operand's first byte, and one past its last.
  int dims;
  Divider size[kMaxDims];
  int64_t stride[kMaxDims];

  Walk() = default;

  // With `first_dim` 1, an index counts rows instead of elements.
  Walk(const Layout& layout, int operand, size_t first_dim = 0)
      : begin(layout.address[operand]), end(begin + layout.item_size), dims(0) {
    for (const Dim& dim : layout.dims) end += (dim.size - 1) * dim.stride[operand];
    int64_t sizes[kMaxDims] = {1};
    stride[0] = 0;
    for (const Dim& dim : c10::ArrayRef<Dim>(layout.dims).slice(first_dim)) {
      if (dims > 0 && dim.stride[operand] == stride[dims - 1] * sizes[dims - 1]) {
        sizes[dims - 1] *= dim.size;
      } else {
        sizes[dims] = dim.size;
        stride[dims++] = dim.stride[operand];
      }
    }
    dims = std::max(dims, 1);
    for (int d = 0; d < dims; ++d) size[d] = Divider(sizes[d]);
  }

  // The bits of its start and of every stride, which tell its alignment.
  int64_t offsets() const { return std::accumulate(stride, stride + dims, begin, std::bit_or()); }

  __device__ __forceinline__ bool holds(int64_t address, int bytes) const {
    return address >= begin && address + bytes <= end;
  }

  __device__ __forceinline__ Position at(uint32_t index) const {
    if (dims == 1) return {begin + index * stride[0], size[0].divisor - index};
    auto part = size[0].divmod(index);
    Position position{begin + part.mod * stride[0], size[0].divisor - part.mod};
    if (dims == 2) return {position.address + part.div * stride[1], position.run};
#pragma unroll 1
    for (int d = 1; d < dims - 1; ++d) {
      part = size[d].divmod(part.div);
      position.address += part.mod * stride[d];
    }
    position.address += part.div * stride[dims - 1];
    return position;
  }
};

// Tells the compiler that the address is in global memory, which an integer cannot.
template <class T>
__device__ __forceinline__ T& element_at(int64_t address) {
  T* pointer = reinterpret_cast<T*>(address);
  __builtin_assume(__isGlobal(pointer));
  return *pointer;
}

}  // namespace atenport::cuda
