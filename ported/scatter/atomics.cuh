// Atomic additions of every type that scatter_add adds as.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "common/cuda/packs.cuh"
#include "scatter/sums.h"

namespace atenport::cuda {

// What partial sums are kept in. Shared memory has no atomics narrower than 32 bits.
template <class T>
using SumOf = std::conditional_t<std::is_integral_v<T>,
                                 std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>,
                                 std::conditional_t<sizeof(T) == 8, double, float>>;

template <class T>
using PairOf = std::conditional_t<std::is_same_v<T, c10::Half>, __half2, __nv_bfloat162>;

template <class T>
__device__ __forceinline__ void add_atomically(T* bin, T term) {
  if constexpr (std::is_same_v<T, bool>) {
    if (term) *bin = true;
  } else if constexpr (std::is_same_v<T, c10::Half>) {
    atomicAdd(reinterpret_cast<__half*>(bin), bits_as<__half>(term));
  } else if constexpr (std::is_same_v<T, c10::BFloat16>) {
    atomicAdd(reinterpret_cast<__nv_bfloat16*>(bin), bits_as<__nv_bfloat16>(term));
  } else if constexpr (std::is_same_v<T, uint64_t>) {
    atomicAdd(reinterpret_cast<unsigned long long*>(bin), term);
  } else if constexpr (sizeof(T) >= 4) {
    atomicAdd(bin, term);
  } else {
    // The word around it is swapped, so that no carry reaches a neighbour.
    const int64_t address = reinterpret_cast<int64_t>(bin);
    uint32_t* const word = &element_at<uint32_t>(address & ~int64_t{3});
    const int shift = (address & 3) * 8;
    const uint32_t mask = uint32_t{T(~T{})} << shift, added = uint32_t{term} << shift;
    for (uint32_t guess = 0, found;; guess = found) {
      found = atomicCAS(word, guess, (guess & ~mask) | ((guess + added) & mask));
      if (found == guess) return;
    }
  }
}

// The hardware adds halves only in pairs: for one alone, atomicAdd retries a swap. So if its
// neighbour lies between `begin` and `end` too, that gets nothing added.
template <class T>
__device__ __forceinline__ void add_in_global(int64_t address, T term, int64_t begin, int64_t end) {
  if constexpr (std::is_same_v<T, float>) {
    asm volatile("red.global.add.f32 [%0], %1;" ::"l"(address), "f"(term));
  } else if constexpr (sizeof(T) == 2 && !std::is_integral_v<T>) {
    const int64_t pair = address & ~int64_t{3};
    if (pair < begin || pair + 4 > end) return add_atomically(&element_at<T>(address), term);
    constexpr uint32_t kNegativeZero = 0x8000;
    const uint32_t bits = term.x;
    const uint32_t both = address & 2 ? bits << 16 | kNegativeZero : kNegativeZero << 16 | bits;
#if __CUDA_ARCH__ >= 900
    if constexpr (std::is_same_v<T, c10::Half>) {
      asm volatile("red.global.add.noftz.f16x2 [%0], %1;" ::"l"(pair), "r"(both));
    } else {
      asm volatile("red.global.add.noftz.bf16x2 [%0], %1;" ::"l"(pair), "r"(both));
    }
#else
    atomicAdd(&element_at<PairOf<T>>(pair), bits_as<PairOf<T>>(both));
#endif
  } else {
    add_atomically(&element_at<T>(address), term);
  }
}

// A 16-byte word of floats or of halves. From sm_90 on, that takes one instruction.
template <class T>
__device__ __forceinline__ void add_word_atomically(int64_t address, uint4 word) {
#if __CUDA_ARCH__ >= 900
  if constexpr (std::is_same_v<T, c10::Half>) {
    asm volatile("red.global.add.noftz.v4.f16x2 [%0], {%1, %2, %3, %4};" ::"l"(address),
                 "r"(word.x), "r"(word.y), "r"(word.z), "r"(word.w));
  } else if constexpr (std::is_same_v<T, c10::BFloat16>) {
    asm volatile("red.global.add.noftz.v4.bf16x2 [%0], {%1, %2, %3, %4};" ::"l"(address),
                 "r"(word.x), "r"(word.y), "r"(word.z), "r"(word.w));
  } else {
    const float4 terms = bits_as<float4>(word);
    asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(address), "f"(terms.x),
                 "f"(terms.y), "f"(terms.z), "f"(terms.w));
  }
#else
  using Piece = std::conditional_t<std::is_same_v<T, float>, float, PairOf<T>>;
  const auto terms = bits_as<Pack<Piece>>(word);
#pragma unroll
  for (int j = 0; j < 4; ++j) atomicAdd(&element_at<Piece>(address) + j, terms.lane[j]);
#endif
}

}  // namespace atenport::cuda
