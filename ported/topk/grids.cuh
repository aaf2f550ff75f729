// For a k that no block can hold: a radix selection with one launch for each digit, and the merging
// of sorted runs.
#pragma once

#include "topk/blocks.cuh"

namespace atenport::cuda {

constexpr int kGridDigitBits = 11, kGridBins = 1 << kGridDigitBits;

// One slice's search, which starts as zeros.
template <class Entry>
struct Search {
  Prefix<Entry> prefix;
  unsigned long long bins[kGridBins], above, collected;
  uint32_t arrived, is_over;
};

template <class Entry>
struct ByGrid {
  Parts<Entry> parts;
  Search<Entry>* searches;
  Digit digit;
  uint64_t k;
  Entry* lists;
};

// The last of a slice's blocks to arrive chooses the digit.
template <class Entry>
__global__ void __launch_bounds__(kThreads)
    digit_kernel(const __grid_constant__ ByGrid<Entry> call) {
  __shared__ uint32_t bins[kGridBins];
  Search<Entry>& search = call.searches[call.parts.slice()];
  if (search.is_over) return;
  const Prefix<Entry> prefix = search.prefix;
  const uint64_t needed = call.k - search.above;
  for (int bin = threadIdx.x; bin < kGridBins; bin += kThreads) bins[bin] = 0;
  __syncthreads();
  call.parts.for_each_tile([&](Entry(&entries)[kLoads], bool) {
#pragma unroll
    for (const Entry entry : entries) prefix.count(entry, call.digit, bins);
  });
  __syncthreads();
  for (int bin = threadIdx.x; bin < kGridBins; bin += kThreads) {
    if (bins[bin]) atomicAdd(search.bins + bin, bins[bin]);
  }
  __threadfence();
  __syncthreads();
  const uint32_t last = call.parts.per_slice.divisor - 1;
  if (!__syncthreads_or(threadIdx.x == 0 && atomicInc(&search.arrived, last) == last)) return;
  __threadfence();

  constexpr int kOwn = kGridBins / kThreads;
  uint64_t counts[kOwn], total = 0;
#pragma unroll
  for (int j = 0; j < kOwn; ++j) {
    total += counts[j] = atomicExch(search.bins + threadIdx.x * kOwn + j, 0);
  }
  uint64_t before = scan_block(total).before;
#pragma unroll
  for (int j = 0; j < kOwn; before += counts[j++]) {
    if (before >= needed || needed > before + counts[j]) continue;
    search.prefix.extend(call.digit, threadIdx.x * kOwn + j);
    search.above += before;
    search.is_over = needed == before + counts[j];
  }
}

// Lists the k entries that reach the bar, in no order.
template <class Entry>
__global__ void __launch_bounds__(kThreads)
    collect_kernel(const __grid_constant__ ByGrid<Entry> call) {
  __shared__ uint64_t first;
  Search<Entry>& search = call.searches[call.parts.slice()];
  const Entry bar = search.prefix.bits;
  call.parts.for_each_tile([&](Entry(&entries)[kLoads], bool) {
    const auto places = keep_from(bar, entries);
    if (places.total == 0) return;
    if (threadIdx.x == 0) first = atomicAdd(&search.collected, places.total);
    __syncthreads();
    append(call.lists + call.parts.slice() * call.k + first + places.before, entries);
  });
}

template <class Entry>
struct Merge {
  const Entry* runs;
  Sink<Entry> sink;
  Divider blocks_per_slice;
  int64_t run;  // A power of two.
  int64_t k;    // Later ranks are dropped.
};

// Merges pairs of runs. An entry's rank is its own, plus that which it would have in the other run.
template <class Entry>
__global__ void __launch_bounds__(kThreads)
    merge_kernel(const __grid_constant__ Merge<Entry> call) {
  const auto [slice, block] = call.blocks_per_slice.divmod(blockIdx.x);
  const int64_t count = int64_t{call.blocks_per_slice.divisor} * kThreads;
  const int64_t own = int64_t{block} * kThreads + threadIdx.x;
  const Entry* const entries = call.runs + slice * count;
  const Entry entry = entries[own];
  const bool is_second = own & call.run;
  const int64_t other = (own ^ call.run) & -call.run;
  int64_t low = other, high = min(other + call.run, count);
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    const bool precedes = is_second ? entries[middle] >= entry : entries[middle] > entry;
    precedes ? low = middle + 1 : high = middle;
  }
  const int64_t rank = (own & ~call.run) + low - other;
  if (rank < call.k) call.sink.write(slice, call.k, rank, entry);
}

}  // namespace atenport::cuda
