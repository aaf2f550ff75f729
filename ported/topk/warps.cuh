// A warp selects from one slice. Each lane sorts its few entries, and then the warp takes the best
// of the lanes' first ones, k times. Later candidates must beat the k-th so far, and wait in shared
// memory until there are enough for another such round.
#pragma once

#include "topk/threads.cuh"

namespace atenport::cuda {

constexpr int kWarpTile = 32 * kLoads;

template <class Entry>
struct ByWarps {
  Source<Entry> source;
  Sink<Entry> sink;
  uint32_t slices, k;

  // The lanes' sorted entries, the best k, and those that wait.
  __host__ __device__ uint32_t shared_entries() const {
    return kWarpTile + k + (source.count > kWarpTile ? 2 * kWarpTile - k : 0);
  }
};

__device__ __forceinline__ uint32_t warp_max(uint32_t value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(kWholeWarp, value);
#else
  for (int gap = 1; gap < 32; gap *= 2) value = max(value, __shfl_xor_sync(kWholeWarp, value, gap));
  return value;
#endif
}

// The top half first, and then the bottom half among the lanes that tie.
template <class Entry>
__device__ __forceinline__ Entry warp_max(Entry value) {
  using Half = Bits<sizeof(Entry) / 2>;
  constexpr int kShift = 8 * sizeof(Half);
  const Half top = warp_max(Half(value >> kShift));
  return Entry{top} << kShift | warp_max(Half(value >> kShift) == top ? Half(value) : Half{0});
}

// `column` is the lane's own, with a stride of 32. Ranks beyond the real entries get none.
template <class Entry>
__device__ __forceinline__ void take_best(Entry (&entries)[kLoads], Entry* column, Entry* best,
                                          uint32_t k) {
  sort_in_registers(entries);
#pragma unroll
  for (int j = 0; j < kLoads; ++j) column[32 * j] = j + 1 < kLoads ? entries[j + 1] : 0;
  Entry head = entries[0];
  __syncwarp();
#pragma unroll 4
  for (uint32_t rank = 0; rank < k; ++rank) {
    const Entry winner = warp_max(head);
    if (threadIdx.x % 32 == 0) best[rank] = winner;
    if (head == winner && head) head = *column, column += 32;
  }
  __syncwarp();
}

template <class Entry>
__global__ void __launch_bounds__(kThreads)
    warps_kernel(const __grid_constant__ ByWarps<Entry> call) {
  extern __shared__ uint4 shared[];
  const uint32_t lane = threadIdx.x % 32, warp = threadIdx.x / 32, k = call.k;
  const uint32_t slice = blockIdx.x * (blockDim.x / 32) + warp;
  if (slice >= call.slices) return;
  Entry* const columns = reinterpret_cast<Entry*>(shared) + warp * call.shared_entries();
  Entry *const best = columns + kWarpTile, *const waiting = best + k;
  const Word<Entry> count = call.source.count;

  Entry entries[kLoads];
  call.source.load(entries, slice, lane, 32, count);
  Word<Entry> next = kWarpTile;
  for (uint32_t waits = 0;;) {
    take_best(entries, columns + lane, best, k);
    for (; next < count && waits < kWarpTile - k; next += kWarpTile) {
      const Entry bar = best[k - 1];
      call.source.load(entries, slice, next + lane, 32, count);
#pragma unroll
      for (const Entry entry : entries) {
        const uint32_t passing = __ballot_sync(kWholeWarp, entry > bar);
        if (entry > bar) waiting[waits + __popc(passing & ((1u << lane) - 1))] = entry;
        waits += __popc(passing);
      }
    }
    if (waits == 0) break;
    __syncwarp();
    const uint32_t taken = min(waits, kWarpTile - k);
    waits -= taken;
#pragma unroll
    for (int j = 0; j < kLoads; ++j) {
      const uint32_t i = lane + 32 * j;
      entries[j] = i < k ? best[i] : i - k < taken ? waiting[waits + i - k] : 0;
    }
  }
  for (uint32_t rank = lane; rank < k; rank += 32) call.sink.write(slice, k, rank, best[rank]);
}

}  // namespace atenport::cuda
