// Passes values from block to block within one launch. Each mailbox is written once.
#pragma once

#include <c10/cuda/CUDACachingAllocator.h>

#include "common/cuda/packs.cuh"

namespace atenport::cuda {

template <class Value>
struct Mailboxes {
  // A value travels in 32-bit pieces, each with a mark that it is there, and so needs no fence.
  static constexpr int kPieces = sizeof(Value) / 4;
  struct Pieces {
    uint32_t bits[kPieces];
  };

  uint64_t* words = nullptr;  // Piece after piece, so that neighbouring mailboxes share sectors.
  int64_t count = 0;

  // The returned memory must outlive the launch's enqueueing. `spare` empty words follow these.
  c10::DataPtr allocate(int64_t mailboxes, int64_t spare = 0) {
    count = mailboxes;
    const size_t bytes = (count * kPieces + spare) * sizeof(uint64_t);
    c10::DataPtr memory = c10::cuda::CUDACachingAllocator::get()->allocate(bytes);
    words = static_cast<uint64_t*>(memory.get());
    C10_CUDA_CHECK(cudaMemsetAsync(words, 0, bytes, c10::cuda::getCurrentCUDAStream()));
    return memory;
  }

  __device__ __forceinline__ void publish(int64_t mailbox, Value value) const {
    volatile uint64_t* entry = words + mailbox;
    const Pieces pieces = bits_as<Pieces>(value);
#pragma unroll
    for (int i = 0; i < kPieces; ++i) entry[i * count] = uint64_t{1} << 32 | pieces.bits[i];
  }

  __device__ __forceinline__ Value await(int64_t mailbox) const {
    const volatile uint64_t* entry = words + mailbox;
    for (;; __nanosleep(100)) {
      Pieces pieces;
      uint32_t arrived = 1;
#pragma unroll
      for (int i = 0; i < kPieces; ++i) {
        const uint64_t word = entry[i * count];
        pieces.bits[i] = word;
        arrived &= word >> 32;
      }
      if (arrived) return bits_as<Value>(pieces);
    }
  }
};

}  // namespace atenport::cuda
