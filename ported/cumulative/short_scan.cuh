// Scans contiguous chains of whole aligned words, with one word in each thread's registers.
//
// Runs pass from thread to thread by shuffles, and from warp to warp through shared memory. If any
// start is in doubt, one thread scans each of the block's chains instead.
#pragma once

#include <array>

#include "common/cuda/groups.cuh"
#include "runs.cuh"

namespace atenport::cuda {

constexpr int kMostWords = 512;

struct ShortScan {
  int64_t out, self, out_stride, self_stride, chains;
  int words;      // Of one chain.
  Divider group;  // The threads for each chain: a power of two, or whole warps.
  int chains_per_block;
};

// A run has a constructor, so it cannot lie in shared memory as itself.
template <class Run>
using WordsOf = std::array<uint32_t, sizeof(Run) / 4>;

template <class Run>
__device__ __forceinline__ Run from_earlier_lane(Run run, int distance) {
  auto words = bits_as<WordsOf<Run>>(run);
#pragma unroll
  for (uint32_t& word : words) word = __shfl_up_sync(~0u, word, distance);
  return bits_as<Run>(words);
}

// The run of all the `member` threads before this one in its group. All of a block call it.
template <class Run>
__device__ __forceinline__ Run run_before(Run run, int member, int group) {
  __shared__ WordsOf<Run> of_warps[kMostWords / kWarp];
  const int lane = member % kWarp, warp = threadIdx.x / kWarp;
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    if (distance >= group) break;
    const Run earlier = from_earlier_lane(run, distance);
    if (lane >= distance) run = earlier.then(run);
  }
  Run before = from_earlier_lane(run, 1);
  if (lane == 0) before = Run{};
  if (group <= kWarp) return before;
  if (lane == kWarp - 1) of_warps[warp] = bits_as<WordsOf<Run>>(run);
  __syncthreads();
#pragma unroll 1
  for (int back = 1; back <= member / kWarp; ++back) {
    before = bits_as<Run>(of_warps[warp - back]).then(before);
  }
  return before;
}

template <class Op, class T>
__global__ void __launch_bounds__(kMostWords)
    short_scan_kernel(const __grid_constant__ ShortScan call) {
  using Run = RunOf<Op, T>;
  using Acc = Accumulator<T>;
  const auto [number, member] = call.group.divmod(threadIdx.x);
  const int64_t chain = int64_t{blockIdx.x} * call.chains_per_block + number;
  const bool has_word = chain < call.chains && member < call.words;
  const uint4* from = &element_at<uint4>(call.self + chain * call.self_stride) + member;
  uint4* to = &element_at<uint4>(call.out + chain * call.out_stride) + member;
  auto pack = bits_as<Pack<T>>(has_word ? *from : uint4{});

  const auto element = [&](int index) {
    T chosen = pack.lane[0];  // An index that is not a constant would put the pack in memory.
#pragma unroll
    for (int j = 1; j < kWide<T>; ++j) chosen = j == index ? pack.lane[j] : chosen;
    return static_cast<Acc>(chosen);
  };
  const Run before = run_before(Run::of(element, 0, kWide<T>), member, call.group.divisor);
  int words = has_word ? 1 : 0;  // Those that this thread scans.
  if constexpr (Run::kCanDoubt) {
    if (__syncthreads_or(has_word && before.is_in_doubt())) {
      words = has_word && member == 0 ? call.words : 0;
    }
  }
  Acc value = before.value();
#pragma unroll 1
  for (int word = 0; word < words; ++word) {
    if (word > 0) pack = bits_as<Pack<T>>(from[word]);
    Acc values[kWide<T>];
#pragma unroll
    for (int j = 0; j < kWide<T>; ++j) {
      values[j] = value = Op::combine(value, static_cast<Acc>(pack.lane[j]));
    }
    __stwb(to + word, bits_as<uint4>(narrowed<T>(values)));
  }
}

// False if the layout does not suit.
template <class Op, class T>
bool try_short_scan(const Scan& call) {
  constexpr int kOut = Scan::kOut, kSelf = Scan::kSelf;
  const Layout& starts = call.chains;
  const Dim& chains = starts.dims[0];
  const int64_t bytes = call.along.size * sizeof(T), words = bytes / 16;
  const int64_t offsets = starts.address[kOut] | starts.address[kSelf] | chains.stride[kOut] |
                          chains.stride[kSelf] | bytes;
  const bool is_dense =
      call.along.stride[kOut] == sizeof(T) && call.along.stride[kSelf] == sizeof(T);
  if (!is_dense || starts.dims.size() > 1 || offsets % 16 != 0 || words > kMostWords) return false;
  // A chain of several warps takes more arithmetic here than in tiles.
  if (words > kWarp && words * chains.size > kFewWords) return false;
  const int group = words <= kWarp ? power_of_two_from(words) : ceil_div(words, kWarp) * kWarp;
  const int per_block = std::max(4 * kWarp / group, 1);
  const ShortScan scan{
      starts.address[kOut], starts.address[kSelf],   chains.stride[kOut], chains.stride[kSelf],
      chains.size,          static_cast<int>(words), Divider(group),      per_block};
  launch(short_scan_kernel<Op, T>, ceil_div(chains.size, per_block), scan, 0, per_block * group);
  return true;
}

}  // namespace atenport::cuda
