// A thread selects from one short slice, in its registers.
#pragma once

#include "topk/entries.cuh"

namespace atenport::cuda {

// Batcher's odd-even merge sort, best first.
template <class Entry>
__device__ __forceinline__ void sort_in_registers(Entry (&entries)[8]) {
  const auto order = [&](int i, int j) {
    const Entry a = entries[i], b = entries[j];
    entries[i] = a < b ? b : a;
    entries[j] = a < b ? a : b;
  };
  order(0, 1), order(2, 3), order(4, 5), order(6, 7);
  order(0, 2), order(1, 3), order(4, 6), order(5, 7), order(1, 2), order(5, 6);
  order(0, 4), order(1, 5), order(2, 6), order(3, 7), order(2, 4), order(3, 5);
  order(1, 2), order(3, 4), order(5, 6);
}

template <class Entry>
struct ByThreads {
  Source<Entry> source;
  Sink<Entry> sink;
  uint32_t slices, k;  // k is at most kLoads.
};

template <class Entry>
__global__ void __launch_bounds__(kThreads)
    threads_kernel(const __grid_constant__ ByThreads<Entry> call) {
  const uint32_t slice = blockIdx.x * kThreads + threadIdx.x;
  if (slice >= call.slices) return;
  Entry best[kLoads] = {};
  for (uint32_t first = 0; first < call.source.count; first += kLoads) {
    Entry entries[kLoads];
    call.source.load(entries, slice, first, 1, call.source.count);
    sort_in_registers(entries);
    // Of two sorted lists, the winners of one against the other's reverse are the better half.
#pragma unroll
    for (int j = 0; j < kLoads; ++j) {
      if (best[j] < entries[kLoads - 1 - j]) best[j] = entries[kLoads - 1 - j];
    }
    sort_in_registers(best);
  }
  for (uint32_t rank = 0; rank < call.k; ++rank) {
    call.sink.write(slice, call.k, rank, best[0]);
#pragma unroll
    for (int j = 1; j < kLoads; ++j) best[j - 1] = best[j];
  }
}

}  // namespace atenport::cuda
