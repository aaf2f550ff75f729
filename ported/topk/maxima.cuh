// The best key of each group of neighbouring elements. This is the only pass over a long slice, and
// its work does not depend on the values.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "common/cuda/packs.cuh"
#include "topk/entries.cuh"

namespace atenport::cuda {

constexpr int kWordsPerThread = 4, kRowsAtOnce = 8;

// T is an unsigned integer of the element's size.
template <class T>
struct Maxima {
  using Key = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  static constexpr int kUnused = 8 * (sizeof(Key) - sizeof(T));

  Walk starts;
  int64_t stride, length;
  Order<Key> order;
  c10::ScalarType dtype;
  bool largest;
  int group_bits;
  Divider inner;   // The groups of a slice if it is contiguous. Otherwise the threads of a group.
  uint32_t tasks;  // `inner` times the other of the two.
  T* keys;         // With `inner` as the fastest dim.

  __device__ __forceinline__ Key key_of(T element) const { return order(Key{element} << kUnused); }

  // Leaves the best of each lane in the first pack, two lanes to an instruction.
  template <class Pair, int Count>
  __device__ __forceinline__ void fold_pairs(Pack<T> (&packs)[Count]) const {
    auto best = bits_as<Pack<Pair>>(packs[0]);
#pragma unroll
    for (int i = 1; i < Count; ++i) {
      const auto next = bits_as<Pack<Pair>>(packs[i]);
#pragma unroll
      for (int j = 0; j < kWide<Pair>; ++j) {
        Pair& own = best.lane[j];
        own = largest ? __hmax2_nan(own, next.lane[j]) : __hmin2(own, next.lane[j]);
      }
    }
    packs[0] = bits_as<Pack<T>>(best);
  }

  template <int Lanes, int Count>
  __device__ __forceinline__ void raise(Key (&best)[Lanes], Pack<T, Lanes> (&packs)[Count]) const {
    int unfolded = Count;
    if constexpr (sizeof(T) == 2 && Lanes > 1) {
      if (dtype == c10::kHalf) fold_pairs<__half2>(packs), unfolded = 1;
      if (dtype == c10::kBFloat16) fold_pairs<__nv_bfloat162>(packs), unfolded = 1;
    }
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (i == unfolded) break;
#pragma unroll
      for (int j = 0; j < Lanes; ++j) best[j] = max(best[j], key_of(packs[i].lane[j]));
    }
  }
};

// Contiguous slices. Up to a warp of threads share a group.
template <class T>
__global__ void __launch_bounds__(kThreads)
    row_maxima_kernel(const __grid_constant__ Maxima<T> call) {
  using Key = typename Maxima<T>::Key;
  const int team_bits = call.group_bits - std::countr_zero<unsigned>(kWordsPerThread * kWide<T>);
  const int team = 1 << team_bits, member = threadIdx.x & (team - 1);
  const uint32_t task = blockIdx.x * (kThreads >> team_bits) + (threadIdx.x >> team_bits);
  const auto [slice, group] = call.inner.divmod(min(task, call.tasks - 1));
  const int64_t start = call.starts.at(slice).address, end = start + call.length * sizeof(T);
  const int64_t group_bytes = int64_t{sizeof(T)} << call.group_bits;
  const int64_t first = (start & ~int64_t{15}) + group * group_bytes;

  Key best = 0;
  if (first >= start && first + group_bytes <= end) {
    Pack<T> packs[kWordsPerThread];
#pragma unroll
    for (int i = 0; i < kWordsPerThread; ++i) {
      packs[i] = bits_as<Pack<T>>(element_at<uint4>(first + (member + i * team) * 16));
    }
    Key lanes[kWide<T>] = {};
    call.raise(lanes, packs);
#pragma unroll
    for (const Key key : lanes) best = max(best, key);
  } else {
#pragma unroll 4
    for (int i = 0; i < kWordsPerThread * kWide<T>; ++i) {
      const int64_t address = first + (member + i * team) * int64_t{sizeof(T)};
      if (address >= start && address < end) best = max(best, call.key_of(element_at<T>(address)));
    }
  }
  for (int gap = 1; gap < team; gap *= 2) best = max(best, __shfl_xor_sync(kWholeWarp, best, gap));
  if (member == 0 && task < call.tasks) call.keys[task] = best >> call.kUnused;
}

// Any other slices. A thread takes one group of `Lanes` slices that lie side by side.
template <class T, int Lanes>
__global__ void __launch_bounds__(kThreads)
    column_maxima_kernel(const __grid_constant__ Maxima<T> call) {
  using Lot = Pack<T, Lanes>;
  using Whole = std::conditional_t<Lanes == 1, T, uint4>;
  const uint32_t task = blockIdx.x * kThreads + threadIdx.x;
  if (task >= call.tasks) return;
  const auto [group, place] = call.inner.divmod(task);
  const int64_t first = int64_t{group} << call.group_bits;
  const int64_t start = call.starts.at(place * Lanes).address + first * call.stride;
  const int rows = min(int64_t{1} << call.group_bits, call.length - first);

  typename Maxima<T>::Key best[Lanes] = {};
  for (int row = 0; row < rows; row += kRowsAtOnce) {
    Lot lots[kRowsAtOnce];
#pragma unroll
    for (int i = 0; i < kRowsAtOnce; ++i) {
      lots[i] = bits_as<Lot>(element_at<Whole>(start + min(row + i, rows - 1) * call.stride));
    }
    call.raise(best, lots);
  }
  Lot keys;
#pragma unroll
  for (int j = 0; j < Lanes; ++j) keys.lane[j] = best[j] >> call.kUnused;
  reinterpret_cast<Whole*>(call.keys)[task] = bits_as<Whole>(keys);
}

}  // namespace atenport::cuda
