// Passes totals from block to block within one launch, so that each element is read only once.
//
// The tiles of a chain are the leaves of a tree. Each block publishes its own total, and that of
// every node that it is the last leaf of. What comes before a tile is then the earlier siblings of
// each of its ancestors. No block waits for a long line of others, and unlike in the usual
// look-back, the order of operations does not depend on timing: every run gives the same bits.
// A block waits only for lower-numbered ones, which the hardware starts first.
#pragma once

#include <c10/cuda/CUDACachingAllocator.h>

#include "common/cuda/packs.cuh"

namespace atenport::cuda {

template <class Acc>
struct Carries {
  // A value travels in 32-bit pieces, each with a mark that it is there, and so needs no fence.
  static constexpr int kPieces = sizeof(Acc) / 4;
  struct Pieces {
    uint32_t bits[kPieces];
  };

  uint64_t* words = nullptr;  // Level after level; in each, node after node.
  int64_t chains = 0;         // Of all strips and planes.
  int radix_log2 = 0;

  // The returned memory must outlive the launch's enqueueing.
  c10::DataPtr allocate(int64_t chain_count, uint32_t steps, int parts) {
    chains = chain_count;
    for (radix_log2 = 3; 2 << radix_log2 <= parts;) ++radix_log2;
    int64_t nodes = 0;
    for (; steps > 0; steps >>= radix_log2) nodes += steps;
    const size_t bytes = nodes * chains * kPieces * sizeof(uint64_t);
    c10::DataPtr memory = c10::cuda::CUDACachingAllocator::get()->allocate(bytes);
    words = static_cast<uint64_t*>(memory.get());
    C10_CUDA_CHECK(cudaMemsetAsync(words, 0, bytes, c10::cuda::getCurrentCUDAStream()));
    return memory;
  }

  __device__ __forceinline__ void publish(int64_t node, int64_t chain, Acc value) const {
    volatile uint64_t* entry = words + (node * chains + chain) * kPieces;
    const Pieces pieces = bits_as<Pieces>(value);
#pragma unroll
    for (int i = 0; i < kPieces; ++i) entry[i] = uint64_t{1} << 32 | pieces.bits[i];
  }

  __device__ __forceinline__ Acc await(int64_t node, int64_t chain) const {
    const volatile uint64_t* entry = words + (node * chains + chain) * kPieces;
    Pieces pieces;
#pragma unroll
    for (int i = 0; i < kPieces; ++i) {
      uint64_t word;
      while ((word = entry[i]) == 0) __nanosleep(100);
      pieces.bits[i] = word;
    }
    return bits_as<Acc>(pieces);
  }
};

}  // namespace atenport::cuda
