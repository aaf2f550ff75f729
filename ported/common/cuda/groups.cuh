// Reductions over groups of a block's threads, in an order that never varies.
#pragma once

#include "common/cuda/patches.cuh"

namespace atenport::cuda {

inline int power_of_two_from(int64_t count, int most = kThreads) {
  int power = 1;
  while (power < count && power < most) power *= 2;
  return power;
}

// Gives each of `size` threads, `spacing` apart, the merge of their values. Both are powers of two.
// All of a block call it. `exchange` is shared memory for one value per thread. Unless `ToAll`,
// only the first thread of each group is sure to get the merge.
template <bool ToAll = true, class Value, class Merge>
__device__ __forceinline__ Value merge_group(Value value, int size, int spacing, Value* exchange,
                                             const Merge& merge) {
  const int span = size * spacing;
#pragma unroll 1
  for (; spacing < min(span, kWarp); spacing *= 2) {
    auto words = bits_as<Pack<uint32_t, sizeof(Value) / 4>>(value);
#pragma unroll
    for (uint32_t& word : words.lane) word = __shfl_xor_sync(~0u, word, spacing);
    value = merge(value, bits_as<Value>(words));
  }
  if (spacing == span) return value;
  exchange[threadIdx.x] = value;
  __syncthreads();
  if (!ToAll && (threadIdx.x & (span - spacing))) return value;
  const Value* first = exchange + (threadIdx.x & ~(span - spacing));
  value = *first;
#pragma unroll 1
  for (int offset = spacing; offset < span; offset += spacing) value = merge(value, first[offset]);
  return value;
}

}  // namespace atenport::cuda
