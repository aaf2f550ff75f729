// 16-byte loads and stores for operands of any alignment.
//
// Each thread owns slots: aligned 16-byte words of the output. Only the slots at the two ends of a
// contiguous run are partial. An input that is aligned differently is read as two aligned words and
// shifted, and a broadcast one is read as a single element.
#pragma once

#include <c10/util/Half.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

#include <cstring>

#include "common/bits.h"
#include "common/cuda/walk.cuh"

namespace atenport::cuda {

template <class T>
constexpr int kWide = 16 / sizeof(T);

template <class T, int Lanes = kWide<T>>
struct alignas(Lanes * sizeof(T)) Pack {
  T lane[Lanes];
};

// By value: memcpy straight from global memory would be split into narrow loads.
template <class To, class From>
__device__ __forceinline__ To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

template <class T>
__device__ __forceinline__ uint4 repeated(T element) {
  Pack<T> pack;
#pragma unroll
  for (T& lane : pack.lane) lane = element;
  return bits_as<uint4>(pack);
}

// Half types are rounded in pairs, by one instruction.
template <class T, class Wide, int Lanes>
__device__ __forceinline__ Pack<T, Lanes> narrowed(const Wide (&values)[Lanes]) {
  if constexpr (sizeof(T) == 2 && std::is_same_v<Wide, float> && Lanes > 1) {
    Pack<uint32_t, Lanes / 2> pairs;
#pragma unroll
    for (int j = 0; j < Lanes; j += 2) {
      pairs.lane[j / 2] = std::is_same_v<T, c10::Half>
                              ? bits_as<uint32_t>(__floats2half2_rn(values[j], values[j + 1]))
                              : bits_as<uint32_t>(__floats2bfloat162_rn(values[j], values[j + 1]));
    }
    return bits_as<Pack<T, Lanes>>(pairs);
  } else {
    Pack<T, Lanes> pack;
#pragma unroll
    for (int j = 0; j < Lanes; ++j) pack.lane[j] = static_cast<T>(values[j]);
    return pack;
  }
}

struct Slot {
  int64_t address;   // Of lane 0 in the output.
  int col;           // Of lane 0 in its run. It is negative if the run starts inside the word.
  int first, count;  // The lanes that are used. There is nothing to do if count is 0 or less.
};

// Slot number `number` of the run of `length` elements at `start`.
template <class T, bool Aligned = false>
__device__ __forceinline__ Slot slot_of_run(int64_t start, int length, int number) {
  constexpr int kSize = sizeof(T);
  const int col = number * kWide<T> - (Aligned ? 0 : static_cast<int>(start & 15) / kSize);
  const int first = Aligned ? 0 : max(0, -col);
  const int count = Aligned ? (col < length) * kWide<T> : min(kWide<T>, length - col) - first;
  return {start + int64_t{col} * kSize, col, first, count};
}

// The 16 bytes at `address`, with zeros for any beyond the operand's ends. Only the words at those
// ends come here, so the loop stays rolled: unrolled, it would cost every thread registers.
template <class T>
__device__ __forceinline__ uint4 load_clipped(const Walk& operand, int64_t address) {
  using Piece = Bits<sizeof(T) < 8 ? sizeof(T) : 8>;
  unsigned __int128 bits = 0;
#pragma unroll 1
  for (int byte = 0; byte < 16; byte += sizeof(Piece)) {
    if (operand.holds(address + byte, sizeof(Piece))) {
      bits |= static_cast<unsigned __int128>(element_at<Piece>(address + byte)) << 8 * byte;
    }
  }
  return bits_as<uint4>(bits);
}

template <class T>
__device__ __forceinline__ uint4 load_word(const Walk& operand, int64_t word) {
  return operand.holds(word, 16) ? element_at<uint4>(word) : load_clipped<T>(operand, word);
}

// Waits until all that a block's threads have sent for is in shared memory.
__device__ __forceinline__ void await_copies() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
}

__device__ __forceinline__ void prefetch(int64_t address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// A load in flight. Start every load before finishing any, so that their latencies overlap.
// `Aligned` promises whole words, which frees half of the registers.
template <class T, bool Aligned = false>
struct Load {
  static constexpr int kRepeat = -1;
  uint4 low{}, high{};
  int shift = 0;  // In bytes.

  // The operand is contiguous from `lane_0` on.
  __device__ __forceinline__ void start(const Walk& operand, int64_t lane_0) {
    const int64_t word = lane_0 & ~int64_t{15};
    if constexpr (Aligned) {
      low = element_at<uint4>(lane_0);
    } else if (operand.holds(word, 32)) {
      shift = lane_0 & 15;
      low = element_at<uint4>(word);
      if (shift) high = element_at<uint4>(word + 16);
    } else {
      low = load_clipped<T>(operand, lane_0);
    }
  }

  __device__ __forceinline__ void start_repeated(int64_t address) {
    Pack<T> pack{};
    pack.lane[0] = element_at<T>(address);
    low = bits_as<uint4>(pack);
    shift = kRepeat;
  }

  __device__ __forceinline__ Pack<T> finish() const {
    if (shift == kRepeat) return bits_as<Pack<T>>(repeated(bits_as<Pack<T>>(low).lane[0]));
    if (Aligned || shift == 0) return bits_as<Pack<T>>(low);
    // Constant indices keep the words in registers.
    uint32_t words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
    for (int i = 0; i < 6; ++i) words[i] = shift & 8 ? words[i + 2] : words[i];
    if constexpr (sizeof(T) < 8) {
#pragma unroll
      for (int i = 0; i < 5; ++i) words[i] = shift & 4 ? words[i + 1] : words[i];
    }
    if constexpr (sizeof(T) < 4) {
#pragma unroll
      for (int i = 0; i < 4; ++i) words[i] = __funnelshift_r(words[i], words[i + 1], shift * 8);
    }
    return bits_as<Pack<T>>(uint4{words[0], words[1], words[2], words[3]});
  }
};

template <class T>
__device__ __forceinline__ void store(const Slot& slot, const Pack<T>& pack) {
  if (slot.count == kWide<T>) {
    // The intrinsic keeps the compiler from merging this with the narrow stores below.
    __stwb(&element_at<uint4>(slot.address), bits_as<uint4>(pack));
    return;
  }
#pragma unroll
  for (int j = 0; j < kWide<T>; ++j) {
    if (j >= slot.first && j < slot.first + slot.count) {
      element_at<T>(slot.address + j * sizeof(T)) = pack.lane[j];
    }
  }
}

}  // namespace atenport::cuda
