// Rows of whole aligned words, each so short that a group of threads holds it in registers. Such a
// row is read once, with no shared memory and next to no index arithmetic.
#pragma once

#include <optional>

#include "common/cuda/groups.cuh"

namespace atenport::cuda {

struct ShortRows {
  static constexpr int kSteps = 4;  // The most words that a thread holds.

  int64_t count;
  int words;       // Of one row.
  int group_log2;  // The threads for each row.

  // `offsets` has the bits of every address and stride. Empty if the rows do not suit. A row gets
  // up to `fewest` threads even if they then hold only two words, so that they touch whole sectors.
  static std::optional<ShortRows> of(int64_t count, int64_t row_bytes, int64_t offsets,
                                     int fewest) {
    const int64_t words = row_bytes / 16;
    if ((offsets | row_bytes) % 16 != 0 || words > kSteps * kThreads) return std::nullopt;
    const int group =
        std::max(power_of_two_from(ceil_div(words, kSteps)), power_of_two_from(words / 2, fewest));
    return ShortRows{count, static_cast<int>(words), __builtin_ctz(group)};
  }

  int64_t blocks() const { return ceil_div(count, kThreads >> group_log2); }

  __device__ __forceinline__ int group() const { return 1 << group_log2; }

  __device__ __forceinline__ int64_t row() const {
    return (int64_t{blockIdx.x} * kThreads + threadIdx.x) >> group_log2;
  }

  __device__ __forceinline__ int word(int step) const {
    return (step << group_log2) + (threadIdx.x & (group() - 1));
  }

  __device__ __forceinline__ bool has(int step) const {
    return row() < count && word(step) < words;
  }

  // This thread's words of the row at `address`, and zeros for those that it does not have.
  __device__ __forceinline__ void load(uint4 (&held)[kSteps], int64_t address) const {
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      held[step] = has(step) ? (&element_at<uint4>(address))[word(step)] : uint4{};
    }
  }
};

}  // namespace atenport::cuda
