// A block selects from one part of a slice. It holds the candidates that reach a bar in shared
// memory. When they no longer fit, a radix selection raises the bar until just k do.
#pragma once

#include "topk/entries.cuh"

namespace atenport::cuda {

constexpr int kHeldPerThread = 4;

// With these, a block needs less than the 48 KiB of shared memory that every card gives it.
template <class Entry>
constexpr int kMostThreads = sizeof(Entry) == 16 ? 512 : 1024;

template <class Count>
struct Scanned {
  Count before, total;
};

// It also is a barrier.
template <class Count>
__device__ __forceinline__ Scanned<Count> scan_block(Count own) {
  __shared__ Count totals[32];
  const uint32_t lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const auto scan_warp = [&](Count sum) {
#pragma unroll
    for (int gap = 1; gap < 32; gap *= 2) {
      const Count lower = __shfl_up_sync(kWholeWarp, sum, gap);
      if (lane >= gap) sum += lower;
    }
    return sum;
  };
  const Count in_warp = scan_warp(own);
  __syncthreads();
  if (lane == 31) totals[warp] = in_warp;
  __syncthreads();
  const Count total = lane < blockDim.x / 32 ? totals[lane] : 0, running = scan_warp(total);
  return {__shfl_sync(kWholeWarp, running - total, warp) + in_warp - own,
          __shfl_sync(kWholeWarp, running, 31)};
}

// Drops the entries that are under the bar, and finds places for the block's others.
template <class Entry, int Count>
__device__ __forceinline__ Scanned<uint32_t> keep_from(Entry bar, Entry (&entries)[Count]) {
  uint32_t kept = 0;
#pragma unroll
  for (Entry& entry : entries) {
    if (entry < bar) entry = 0;
    kept += entry != 0;
  }
  return scan_block(kept);
}

template <class Entry, int Count>
__device__ __forceinline__ void append(Entry* to, const Entry (&entries)[Count]) {
#pragma unroll
  for (const Entry entry : entries) {
    if (entry) *to++ = entry;
  }
}

// Some bits of an entry. Digits run from the top, and pass over the bits that no entry uses.
struct Digit {
  int key_shift, distance_bits;
  int shift, width;

  __host__ __device__ void advance(int most_bits) {
    const int top = shift == key_shift ? distance_bits : shift;
    shift = max(top - most_bits, top > key_shift ? key_shift : 0);
    width = top - shift;
  }
};

// The digits found so far of the k-th entry. Bin 0 counts the best digit.
template <class Entry>
struct Prefix {
  Entry bits, mask;

  __device__ __forceinline__ void count(Entry entry, const Digit& digit, uint32_t* bins) const {
    if (entry && (entry & mask) == bits) {
      atomicAdd(bins + (~uint32_t(entry >> digit.shift) & ((1u << digit.width) - 1)), 1);
    }
  }

  __device__ __forceinline__ void extend(const Digit& digit, uint32_t bin) {
    const uint32_t ones = (1u << digit.width) - 1;
    bits |= Entry{ones - bin} << digit.shift;
    mask |= Entry{ones} << digit.shift;
  }
};

// A bar that exactly k of the block's entries reach. Each thread has one bin.
template <class Entry, int Count>
__device__ __forceinline__ Entry bar_for(uint32_t k, const Entry (&entries)[Count], Digit digit) {
  __shared__ uint32_t bins[kMostThreads<Entry>], chosen, needed, spare;
  Prefix<Entry> prefix{};
  bins[threadIdx.x] = 0;
  __syncthreads();
  do {
    digit.advance(__ffs(blockDim.x) - 1);
#pragma unroll
    for (const Entry entry : entries) prefix.count(entry, digit, bins);
    __syncthreads();
    const uint32_t own = bins[threadIdx.x], before = scan_block(own).before;
    bins[threadIdx.x] = 0;
    if (before < k && k <= before + own) {
      chosen = threadIdx.x, needed = k - before, spare = before + own - k;
    }
    __syncthreads();
    prefix.extend(digit, chosen);
    k = needed;
  } while (spare);
  return prefix.bits;
}

// A bitonic sort, best first, of a power of two. Gaps of up to 32 stay within a warp's entries.
template <class Entry>
__device__ __forceinline__ void sort_in_shared(Entry* entries, uint32_t count) {
  for (uint32_t run = 2; run <= count; run *= 2) {
    for (uint32_t gap = run / 2; gap > 0; gap /= 2) {
      if (gap >= 32 && run > 64) __syncthreads();
      for (uint32_t pair = threadIdx.x; pair < count / 2; pair += blockDim.x) {
        const uint32_t i = 2 * pair - (pair & (gap - 1));
        const Entry a = entries[i], b = entries[i + gap];
        if ((a < b) == !(i & run)) entries[i] = b, entries[i + gap] = a;
      }
      __syncwarp();
    }
  }
  __syncthreads();
}

// Each slice's candidates, cut into parts with a block for each.
template <class Entry>
struct Parts {
  Source<Entry> source;
  Divider per_slice;
  Word<Entry> length;

  __device__ __forceinline__ uint32_t slice() const { return per_slice.div(blockIdx.x); }

  // Calls `work(entries, is_last)` on each tile of the block's part.
  template <class Work>
  __device__ __forceinline__ void for_each_tile(const Work& work) const {
    const Word<Entry> begin = per_slice.mod(blockIdx.x) * length;
    const Word<Entry> end = min(begin + length, source.count), tile = kLoads * blockDim.x;
    for (Word<Entry> first = begin; first < end; first += tile) {
      Entry entries[kLoads];
      source.load(entries, slice(), first + threadIdx.x, blockDim.x, end);
      work(entries, first + tile >= end);
    }
  }
};

template <class Entry>
struct ByBlocks {
  Parts<Entry> parts;
  Sink<Entry> sink;
  Digit digit;
  uint32_t k;
  uint32_t sorted;  // How many entries are sorted in the end: a power of two from k up, or 0.
};

template <class Entry>
__global__ void __launch_bounds__(kMostThreads<Entry>)
    blocks_kernel(const __grid_constant__ ByBlocks<Entry> call) {
  extern __shared__ uint4 shared[];
  Entry* const held = reinterpret_cast<Entry*>(shared);
  const uint32_t finalists = max(call.k, call.sorted);
  uint32_t holds = 0;
  Entry bar = 0;
  call.parts.for_each_tile([&](Entry(&entries)[kLoads], bool is_last) {
    const auto places = keep_from(bar, entries);
    if (holds + places.total <= (is_last ? finalists : kHeldPerThread * blockDim.x)) {
      append(held + holds + places.before, entries);
      holds += places.total;
      return;
    }
    Entry all[kLoads + kHeldPerThread];
#pragma unroll
    for (int j = 0; j < kLoads; ++j) all[j] = entries[j];
#pragma unroll
    for (int j = 0; j < kHeldPerThread; ++j) {
      const uint32_t i = threadIdx.x + j * blockDim.x;
      all[kLoads + j] = i < holds ? held[i] : 0;
    }
    const Entry raised = bar_for(call.k, all, call.digit);
    if (raised > bar) bar = raised;
    append(held + keep_from(bar, all).before, all);
    holds = call.k;
  });
  for (uint32_t i = holds + threadIdx.x; i < finalists; i += blockDim.x) held[i] = 0;
  __syncthreads();
  sort_in_shared(held, call.sorted);
  for (uint32_t rank = threadIdx.x; rank < call.k; rank += blockDim.x) {
    call.sink.write(blockIdx.x, call.k, rank, held[rank]);
  }
}

}  // namespace atenport::cuda
