// Rows of whole aligned words, each so short that a group of threads holds it in registers. Such a
// row is read once, with no shared memory and next to no index arithmetic.
#pragma once

#include <optional>

#include "common/cuda/groups.cuh"

namespace atenport::cuda {

struct ShortRows {
  static constexpr int kSteps = 4;  // The most words that a thread holds.

  int64_t count;
  int words;                 // Of one row.
  int group_log2;            // The threads for each row.
  int per_member, per_step;  // How far apart their words lie.

  // `offsets` has the bits of every address and stride. Empty if the rows do not suit. A row gets
  // up to `fewest` threads even if they then hold only two words, so that they touch whole sectors.
  static std::optional<ShortRows> of(int64_t count, int64_t row_bytes, int64_t offsets,
                                     int fewest) {
    const int64_t words = row_bytes / 16;
    if ((offsets | row_bytes) % 16 != 0 || words > kSteps * kThreads) return std::nullopt;
    const int group =
        std::max(power_of_two_from(ceil_div(words, kSteps)), power_of_two_from(words / 2, fewest));
    // Two threads that took turns would ask for each line a sector at a time.
    const bool takes_halves = group == 2 && words > kSteps;
    return ShortRows{count, static_cast<int>(words), __builtin_ctz(group),
                     takes_halves ? kSteps : 1, takes_halves ? 1 : group};
  }

  int64_t blocks() const { return ceil_div(count, kThreads >> group_log2); }

  __device__ __forceinline__ int group() const { return 1 << group_log2; }

  __device__ __forceinline__ int64_t row() const {
    return (int64_t{blockIdx.x} * kThreads + threadIdx.x) >> group_log2;
  }

  __device__ __forceinline__ int member() const { return threadIdx.x & (group() - 1); }

  __device__ __forceinline__ int word(int step) const {
    return member() * per_member + step * per_step;
  }

  __device__ __forceinline__ bool has(int step) const {
    return row() < count && word(step) < words;
  }

  // This thread's words of the row at `address`, and zeros for those that it does not have.
  // With `Once`, they are the first to leave the cache.
  template <bool Once = false>
  __device__ __forceinline__ void load(uint4 (&held)[kSteps], int64_t address) const {
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const uint4* from = &element_at<uint4>(address) + word(step);
      held[step] = !has(step) ? uint4{} : Once ? __ldcs(from) : *from;
    }
  }

  // Sends for the row of a later block, so that memory stays busy while this one computes.
  __device__ __forceinline__ void look_ahead(int64_t address, int64_t stride) const {
    constexpr int kBlocks = 256, kLine = 128;
    const int ahead = kBlocks * kThreads >> group_log2, byte = member() * kLine;
    if (row() + ahead < count && byte < words * 16) prefetch(address + ahead * stride + byte);
  }
};

}  // namespace atenport::cuda
