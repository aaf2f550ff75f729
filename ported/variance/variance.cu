// Each thread totals a share of one row, or of four columns, in batches whose loads are all in
// flight at once. The threads of a slice then merge their moments in a fixed order, so every run
// gives the same bits. Slices too few to fill the GPU are split among blocks, and a second launch
// merges those. Short aligned rows go to short_variance.cuh.
#include <ATen/OpMathType.h>
#include <c10/cuda/CUDACachingAllocator.h>

#include "common/cuda/groups.cuh"
#include "moments.h"
#include "short_variance.cuh"
#include "variance.h"

namespace atenport::cuda {
namespace {

constexpr int kColumns = 4;                // Of one thread.
constexpr int kBatch = 4, kLongBatch = 8;  // Loads.

template <class T>
using Wide = at::opmath_type<T>;

// A number among things that lie in runs of one size.
struct Place {
  int64_t run, item;
};

__host__ __device__ __forceinline__ Place divided(int64_t number, int64_t size) {
  if (number < size) return {0, number};
  const int64_t whole = number >> 32 ? number / size : uint32_t(number) / uint32_t(size);
  return {whole, number - whole * size};
}

// The threads of a slice take its loads in turn: `items` from each run along the first reduced dim.
// A thread gets from one load to its next by adding.
struct Turns {
  int64_t items, item_stride, run_stride;
  Place share;  // The loads that every thread has, and how many threads have one more.
  int64_t step, wrap;
  uint32_t step_items, wrap_at;

  Turns() = default;
  Turns(int64_t items, int64_t item_stride, Variance::Extent runs, int64_t threads)
      : items(items), item_stride(item_stride), run_stride(runs.stride) {
    const Place ahead = runs.size > 1 && items ? divided(threads, items) : Place{0, threads};
    share = divided(items * runs.size, threads);
    step = ahead.run * run_stride + ahead.item * item_stride;
    step_items = ahead.item;
    wrap = runs.size > 1 ? run_stride - items * item_stride : 0;
    wrap_at = std::min(items, Variance::kLongestRun);
  }
};

template <class T>
struct Plan {
  Variance call;
  Moments<Wide<T>>* parts;  // For each split, those of all slices. Null if there is only one.
  int splits;
  int team;    // The threads of a block that share a slice.
  int across;  // Those that lie side by side along columns.
  Turns words, singles;

  __device__ __forceinline__ void finish(Place slice, int split,
                                         const Moments<Wide<T>>& own) const {
    const auto& [near, far] = call.kept;
    if (split >= 0 && parts) {
      parts[split * call.slices() + slice.run * near.size + slice.item] = own;
    } else {
      static_cast<T*>(call.out)[slice.run * far.out_stride + slice.item * near.out_stride] =
          own.variance(call.divisor);
    }
  }
};

// Each value is read once. Marked so, it does not push what others will need out of the cache.
template <class Word>
__device__ __forceinline__ Word read_once(const void* address) {
  return __ldcs(static_cast<const Word*>(address));
}

// Adds a thread's loads. `load(address, item)` gives the bits of `Lanes` values, of which value i
// goes to slice i % Slices.
template <int Batch, int Lanes, class T, int Slices, class Load>
__device__ __forceinline__ void total(Moments<Wide<T>> (&own)[Slices], const T* address,
                                      const Turns& turns, int thread, const Load& load) {
  int64_t left = turns.share.run + (thread < turns.share.item);
  if (left == 0) return;
  const Place start = divided(thread, turns.items);
  address += start.run * turns.run_stride + start.item * turns.item_stride;
  for (uint32_t item = start.item; left > 0; left -= Batch) {
    const int loads = std::min<int64_t>(left, Batch);
    decltype(load(address, item)) loaded[Batch];
#pragma unroll
    for (int i = 0; i < Batch; ++i) {
      if (i < loads) loaded[i] = load(address, item);
      address += turns.step, item += turns.step_items;
      if (item >= turns.wrap_at) address += turns.wrap, item -= turns.wrap_at;
    }
    Wide<T> sums[Slices] = {}, squares[Slices] = {};
    const auto for_each_value = [&](const auto& visit) {
#pragma unroll
      for (int i = 0; i < Batch; ++i) {
        if (i >= loads) break;
        const auto values = bits_as<Pack<T, Lanes>>(loaded[i]);
#pragma unroll
        for (int lane = 0; lane < Lanes; ++lane) {
          visit(lane % Slices, Wide<T>(values.lane[lane]) - own[lane % Slices].shift);
        }
      }
    };
    if (own[0].count == 0) {
      // The first value may lie far out, and only a half type has the digits to spare for that.
      const auto first = bits_as<Pack<T, Lanes>>(loaded[0]);
      Wide<T> apart[Slices] = {};
#pragma unroll
      for (int slice = 0; slice < Slices; ++slice) own[slice].shift = first.lane[slice];
      if constexpr (sizeof(T) > 2) {
        for_each_value([&](int slice, Wide<T> difference) { apart[slice] += difference; });
        const Wide<T> share = __fdividef(1, loads * (Lanes / Slices));
#pragma unroll
        for (int slice = 0; slice < Slices; ++slice) own[slice].shift += apart[slice] * share;
      }
    }
    for_each_value([&](int slice, Wide<T> difference) {
      sums[slice] += difference, squares[slice] += difference * difference;
    });
    const Wide<T> count = own[0].count + loads * (Lanes / Slices);
#pragma unroll
    for (int slice = 0; slice < Slices; ++slice) {
      Moments<Wide<T>>& each = own[slice];
      each = {count, each.shift, each.sum + sums[slice], each.squares + squares[slice]};
      each.centre();
    }
  }
}

// From Hopper on, the second launch can be set up while the first one runs.
__device__ __forceinline__ void let_merge_start() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

__device__ __forceinline__ void await_splits() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

template <class Real>
__device__ __forceinline__ Moments<Real> merge_team(Moments<Real> own, int team, int spacing,
                                                    Moments<Real>* exchange) {
  return merge_group<false>(own, team, spacing, exchange, [](Moments<Real> a, Moments<Real> b) {
    return Moments<Real>::merged(a, b);
  });
}

// A run has as many aligned words wherever it starts. The singles lie before and after them.
template <class T, int Batch>
__global__ void __launch_bounds__(kThreads, resident(sizeof(T) == 8        ? 2
                                                     : Batch == kLongBatch ? 3
                                                                           : 4))
    total_rows(const Plan<T> plan) {
  __shared__ Moments<Wide<T>> exchange[kThreads];
  let_merge_start();
  const auto& [near, far] = plan.call.kept;
  const int split = blockIdx.x % plan.splits, member = threadIdx.x & (plan.team - 1);
  const int64_t number =
      (int64_t{blockIdx.x / plan.splits} * kThreads + threadIdx.x) >> (__ffs(plan.team) - 1);
  const Place slice = divided(number, near.size);
  const bool is_slice = slice.run < far.size;

  Moments<Wide<T>> own[1] = {};
  if (is_slice) {
    const T* first =
        static_cast<const T*>(plan.call.in) + slice.run * far.stride + slice.item * near.stride;
    const int thread = split * plan.team + member;
    const auto to_word = [](const T* at) { return -reinterpret_cast<int64_t>(at) & 15; };
    total<Batch, kWide<T>>(own, first, plan.words, thread, [&](const T* at, uint32_t) {
      return read_once<uint4>(reinterpret_cast<const char*>(at) + to_word(at));
    });
    total<Batch, 1>(own, first, plan.singles, thread, [&](const T* at, uint32_t item) {
      return at[item < to_word(at - item) / sizeof(T) ? 0 : plan.words.items * kWide<T>];
    });
  }
  own[0] = merge_team(own[0], plan.team, 1, exchange);
  if (member == 0 && is_slice) plan.finish(slice, split, own[0]);
}

// With `Packed`, a thread's columns are neighbours, in one aligned load. Otherwise they lie
// `across` apart, so that each load of a warp is still contiguous.
template <class T, bool Packed>
__global__ void __launch_bounds__(kThreads, resident(sizeof(T) == 8 ? 2
                                                     : Packed       ? 4
                                                                    : 3))
    total_columns(const Plan<T> plan) {
  __shared__ Moments<Wide<T>> exchange[kColumns][kThreads];
  let_merge_start();
  const auto& [near, far] = plan.call.kept;
  const int split = blockIdx.y, width = plan.across * kColumns;
  const int beside = threadIdx.x % plan.across, member = threadIdx.x / plan.across % plan.team;
  const int64_t number =
      (int64_t{blockIdx.x} * kThreads + threadIdx.x) >> (__ffs(plan.across * plan.team) - 1);
  const Place strip = divided(number, (near.size + width - 1) >> (__ffs(width) - 1));
  const int64_t column = strip.item * width + beside * (Packed ? kColumns : 1);
  const int apart = Packed ? 1 : plan.across;
  const auto has = [&](int i) { return strip.run < far.size && column + i * apart < near.size; };

  Moments<Wide<T>> own[kColumns] = {};
  if (has(0)) {
    const T* first =
        static_cast<const T*>(plan.call.in) + strip.run * far.stride + column * near.stride;
    constexpr int kLoads = Packed && sizeof(T) == 2 ? kLongBatch : kBatch;
    const int thread = split * plan.team + member;
    total<kLoads, kColumns>(own, first, plan.singles, thread, [&](const T* at, uint32_t) {
      if constexpr (Packed) {
        return read_once<std::conditional_t<sizeof(T) == 2, uint2, uint4>>(at);
      } else {
        Pack<T, kColumns> pack;
#pragma unroll
        for (int i = 0; i < kColumns; ++i) pack.lane[i] = at[has(i) * i * apart * near.stride];
        return pack;
      }
    });
  }
#pragma unroll
  for (int i = 0; i < kColumns; ++i) {
    const auto merged = merge_team(own[i], plan.team, plan.across, exchange[i]);
    if (member == 0 && has(i)) plan.finish({strip.run, column + i * apart}, split, merged);
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads) merge_splits(const Plan<T> plan) {
  __shared__ Moments<Wide<T>> exchange[kThreads];
  const int member = threadIdx.x / plan.across;
  const int64_t number = blockIdx.x * plan.across + threadIdx.x % plan.across;
  const bool is_slice = number < plan.call.slices();
  Moments<Wide<T>> own{};
  await_splits();
#pragma unroll 4
  for (int split = member; is_slice && split < plan.splits; split += plan.team) {
    own = own.merged(own, plan.parts[split * plan.call.slices() + number]);
  }
  own = merge_team(own, plan.team, plan.across, exchange);
  if (member == 0 && is_slice) plan.finish(divided(number, plan.call.kept[0].size), -1, own);
}

// Both were measured on Hopper. More blocks than these cost more to merge than they gain.
struct Spread {
  int blocks_per_multiprocessor, most_loads_per_thread;
};
constexpr Spread kOfRows{2, 24}, kOfColumns{3, 64};

// Shares out `loads` for each of `lines` rows or strips, as thinly as filling the GPU takes, since
// merging costs as much as a few loads. Returns the blocks of one split.
template <class T>
int64_t share_out(Plan<T>& plan, int64_t lines, int64_t loads, Spread spread) {
  int multiprocessors;
  C10_CUDA_CHECK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount,
                                        c10::cuda::current_device()));
  const int64_t enough = multiprocessors * spread.blocks_per_multiprocessor;
  const auto blocks = [&] { return ceil_div(lines * plan.across * plan.team, kThreads); };
  while (plan.across * plan.team < kThreads && loads >= kLongBatch * plan.team &&
         (2 * blocks() <= enough || loads > spread.most_loads_per_thread * plan.team)) {
    plan.team *= 2;
  }
  const int64_t useful = loads / (kLongBatch * kThreads / plan.across);
  plan.splits = std::max<int64_t>(std::min(enough / blocks(), useful), 1);
  return blocks();
}

template <class T>
void launch_merge(Plan<T> plan) {
  plan.team = power_of_two_from(plan.splits / 2);
  plan.across = kThreads / plan.team;
  // Code for an older GPU may be running here, and would not wait.
  cudaFuncAttributes compiled;
  C10_CUDA_CHECK(cudaFuncGetAttributes(&compiled, merge_splits<T>));
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t launch{dim3(ceil_div(plan.call.slices(), plan.across)), dim3(kThreads)};
  launch.stream = c10::cuda::getCurrentCUDAStream();
  launch.attrs = &early;
  launch.numAttrs = compiled.ptxVersion >= 90;
  C10_CUDA_CHECK(cudaLaunchKernelEx(&launch, merge_splits<T>, plan));
}

// Whether each of these runs or rows starts on a multiple of `lanes` elements.
template <class T>
bool are_aligned(const Variance& call, int lanes, std::initializer_list<Variance::Extent> extents) {
  return reinterpret_cast<int64_t>(call.in) % (lanes * sizeof(T)) == 0 &&
         std::ranges::all_of(extents, [&](auto& extent) { return extent.stride % lanes == 0; });
}

template <class T>
void variance_of(const Variance& call) {
  if constexpr (sizeof(T) <= 4) {
    if (try_short_variance<T>(call)) return;
  }
  const auto& [near, far] = call.kept;
  const auto& [inner, outer] = call.reduced;
  Plan<T> plan{call, nullptr, 1, 1, 1};
  void (*kernel)(Plan<T>) = total_rows<T, kBatch>;
  int64_t words = 0;
  dim3 grid;
  if (call.has_rows()) {
    const int longest_head = are_aligned<T>(call, kWide<T>, {near, far, outer}) ? 0 : kWide<T> - 1;
    if (inner.stride == 1) words = std::max<int64_t>(inner.size - longest_head, 0) / kWide<T>;
    const int64_t loads = outer.size * (inner.size - words * (kWide<T> - 1));
    plan.team = power_of_two_from(loads / kBatch, 8);
    grid.x = share_out(plan, call.slices(), loads, kOfRows);
    if constexpr (sizeof(T) < 8) {
      if (loads >= kLongBatch * plan.team * plan.splits) kernel = total_rows<T, kLongBatch>;
    }
    grid.x *= plan.splits;
  } else {
    kernel = total_columns<T, false>;
    int widest = 2 * kWarp;
    if constexpr (sizeof(T) < 8) {
      if (near.stride == 1 && near.size % kColumns == 0 &&
          are_aligned<T>(call, kColumns, {far, inner, outer})) {
        kernel = total_columns<T, true>, widest = 4 * kWarp;
      }
    }
    // Narrow strips may spare the second launch. If they do not, wide ones are read faster.
    for (const int across : {kWarp, widest}) {
      plan.team = 1;
      plan.across = power_of_two_from(ceil_div(near.size, kColumns), across);
      const int64_t strips = ceil_div(near.size, plan.across * kColumns) * far.size;
      grid.x = share_out(plan, strips, call.length(), kOfColumns);
      if (plan.splits == 1) break;
    }
    grid.y = plan.splits;
  }
  plan.words = Turns(words, kWide<T>, outer, plan.splits * plan.team);
  plan.singles = Turns(inner.size - words * kWide<T>, inner.stride, outer, plan.splits * plan.team);

  c10::DataPtr memory;
  if (plan.splits > 1) {
    const size_t bytes = call.slices() * plan.splits * sizeof(*plan.parts);
    memory = c10::cuda::CUDACachingAllocator::get()->allocate(bytes);
    plan.parts = static_cast<Moments<Wide<T>>*>(memory.get());
  }
  kernel<<<grid, kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(plan);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  if (plan.splits > 1) launch_merge(plan);
}

void variance(const Variance& call) {
  AT_DISPATCH_FLOATING_TYPES_AND2(c10::kHalf, c10::kBFloat16, call.dtype, "var",
                                  [&] { variance_of<scalar_t>(call); });
}

}  // namespace

ATENPORT_KERNEL(variance_kernel, cuda, variance);

}  // namespace atenport::cuda
