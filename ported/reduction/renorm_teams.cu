// Reads a slice once although it is too large, or too scattered, for one block to hold.
//
// Each block of a team holds a tile of the same slices in shared memory. It publishes its totals,
// waits for the others', and scales its tile on the way out. Teammates wait for each other, so the
// launch is cooperative: all blocks are resident, and each takes tile after tile.
#include "common/cuda/mailboxes.cuh"
#include "renorm.cuh"

namespace atenport::cuda {

constexpr int kMostSteps = 16;  // Three tiles of 64 KiB fit in a multiprocessor of an H100.
constexpr int kFewestSteps = 4;
constexpr int kLateSteps = 4;  // The words that may still be on their way as totalling starts.
constexpr int kPrefetchedSteps = 4;  // Of the next tile, to keep memory busy while a team agrees.
constexpr int kWidestTile = 8;       // One cache line.
constexpr int kMostTotals = 16 * kThreads;  // Of one team. Each of its blocks reads them all.

// A column is a series of aligned words. It is one slice, or as many neighbouring slices as a word
// has lanes. A tile has `width` columns, and each of its threads `steps` words of one of them.
template <class T>
struct Teams {
  Norm<RealOf<T>> norm;
  Walk out, self;  // The first column's words.
  int64_t out_stride, self_stride, columns;
  uint32_t length, tiles;
  int width, steps;
  int slices;  // Of a tile.
  Divider team;
  Mailboxes<RealOf<T>> totals;  // Tile after tile.
};

// One thread's words of a tile.
struct Share {
  int64_t column;
  uint32_t first, pitch;
  int count;

  template <class T>
  __device__ __forceinline__ Share(const Teams<T>& call, uint32_t tile) {
    const auto [strip, member] = call.team.divmod(tile);
    pitch = kThreads / call.width;
    column = int64_t{strip} * call.width + threadIdx.x % call.width;
    first = member * call.steps * pitch + threadIdx.x / call.width;
    const bool has_words = tile < call.tiles && column < call.columns && first < call.length;
    count = has_words ? min(call.steps, (call.length - first + pitch - 1) / pitch) : 0;
  }

  __device__ __forceinline__ uint4* word(const Walk& operand, int64_t stride, int step) const {
    return &element_at<uint4>(operand.at(first + step * pitch).address + column * stride);
  }
};

// Each lane's factor, given its total over this thread's words. All of a team call it.
template <class T, class Real = RealOf<T>>
__device__ __forceinline__ Pack<Real, kWide<T>> agree(const Teams<T>& call, uint32_t tile,
                                                      const Pack<Real, kWide<T>>& own) {
  // Entry i of each belongs to slice i % call.slices.
  __shared__ Pack<Real, kWide<T>> lanes[kThreads];
  __shared__ Real exchange[2][kThreads], factors[kThreads];
  const int parts = kThreads / call.slices;
  lanes[threadIdx.x] = own;
  __syncthreads();
  Real total = 0;
#pragma unroll
  for (int j = 0; j < kWide<T>; ++j) {
    total = call.norm.merge(total, reinterpret_cast<Real*>(lanes)[j * kThreads + threadIdx.x]);
  }
  total = merge_totals(call.norm, total, parts, call.slices, exchange[0]);
  if (threadIdx.x < call.slices)
    call.totals.publish(int64_t{tile} * call.slices + threadIdx.x, total);

  const int64_t first = int64_t{tile - call.team.mod(tile)} * call.slices;
  total = 0;
#pragma unroll 1
  for (int i = threadIdx.x; i < call.team.divisor * call.slices; i += kThreads) {
    total = call.norm.merge(total, call.totals.await(first + i));
  }
  total = merge_totals(call.norm, total, parts, call.slices, exchange[1]);
  if (threadIdx.x < call.slices) factors[threadIdx.x] = call.norm.factor(total);
  __syncthreads();
  Pack<Real, kWide<T>> result;
#pragma unroll
  for (int j = 0; j < kWide<T>; ++j) {
    result.lane[j] = factors[(threadIdx.x * kWide<T> + j) & (call.slices - 1)];
  }
  return result;
}

template <class T>
__global__ void __launch_bounds__(kThreads) teams_kernel(const __grid_constant__ Teams<T> call) {
  extern __shared__ uint4 shared[];
  uint4* const held = shared + threadIdx.x;  // A thread touches only its own words.
  const int early = max(call.steps - kLateSteps, 1);
  auto fetch = [&](const Share& share, int step) {
    if (step == early) __pipeline_commit();
    if (step >= share.count) return;
    __pipeline_memcpy_async(held + step * kThreads, share.word(call.self, call.self_stride, step),
                            16);
  };
  Share share(call, blockIdx.x);
#pragma unroll 2
  for (int step = 0; step < call.steps; ++step) fetch(share, step);

#pragma unroll 1
  for (uint32_t tile = blockIdx.x; tile < call.tiles; tile += gridDim.x) {
    const Share next(call, tile + gridDim.x);
    __pipeline_commit();
    __pipeline_wait_prior(1);
    Pack<RealOf<T>, kWide<T>> totals{};
    call.norm.with_adder([&](const auto& add) {
#pragma unroll 1
      for (int step = 0; step < share.count; ++step) {
        if (step == early) __pipeline_wait_prior(0);
        const auto pack = bits_as<Pack<T>>(held[step * kThreads]);
#pragma unroll
        for (int j = 0; j < kWide<T>; ++j) {
          totals.lane[j] = add(totals.lane[j], static_cast<at::opmath_type<T>>(pack.lane[j]));
        }
      }
    });
#pragma unroll 1
    for (int step = 0; step < min(kPrefetchedSteps, next.count); ++step) {
      asm volatile("prefetch.global.L2 [%0];" ::"l"(next.word(call.self, call.self_stride, step)));
    }
    const auto factors = agree(call, tile, totals);
#pragma unroll 2
    for (int step = 0; step < call.steps; ++step) {
      if (step < share.count) {
        auto pack = bits_as<Pack<T>>(held[step * kThreads]);
#pragma unroll
        for (int j = 0; j < kWide<T>; ++j) pack.lane[j] = scaled(pack.lane[j], factors.lane[j]);
        __stcs(share.word(call.out, call.out_stride, step), bits_as<uint4>(pack));
      }
      fetch(next, step);
    }
    share = next;
  }
}

// Counts a dim in words instead of elements, if it is whole words in both operands.
inline bool count_in_words(Dim& dim, int64_t item_size) {
  const bool dense =
      dim.stride[Renorm::kOut] == item_size && dim.stride[Renorm::kSelf] == item_size;
  if (!dense || dim.size * item_size % 16 != 0) return false;
  dim = {dim.size * item_size / 16, {16, 16}};
  return true;
}

// How many blocks of the kernel can be resident at once, or 0 if it cannot be launched so.
template <class T>
int64_t most_blocks(size_t shared_bytes) {
  constexpr int kMostBytes = kMostSteps * kThreads * 16;
  cudaFuncAttributes kernel;
  C10_CUDA_CHECK(cudaFuncGetAttributes(&kernel, teams_kernel<T>));
  const int room = shared_memory_limit() - kernel.sharedSizeBytes;
  if (room < kMostBytes || !attribute(cudaDevAttrCooperativeLaunch)) return 0;
  // Always the same limit, so that no other thread can lower it before the launch.
  C10_CUDA_CHECK(cudaFuncSetAttribute(teams_kernel<T>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                      kMostBytes));
  int each;
  C10_CUDA_CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, teams_kernel<T>, kThreads,
                                                               shared_bytes));
  return int64_t{each} * attribute(cudaDevAttrMultiProcessorCount);
}

template <class T>
bool launch_teams(Teams<T> call) {
  const size_t bytes = call.steps * kThreads * 16;
  const int64_t team = call.team.divisor, strips = call.tiles / team;
  const int64_t at_once = most_blocks<T>(bytes) / team;
  if (at_once == 0) return false;
  // Equal rounds: in a nearly empty last one, memory would be idle.
  const int64_t blocks = ceil_div(strips, ceil_div(strips, at_once)) * team;
  const c10::DataPtr scratch = call.totals.allocate(int64_t{call.tiles} * call.slices);
  void* arguments[] = {&call};
  const cudaError_t status = cudaLaunchCooperativeKernel(
      teams_kernel<T>, blocks, kThreads, arguments, bytes, c10::cuda::getCurrentCUDAStream());
  // A context with only a share of the GPU holds fewer blocks than the device does.
  if (status == cudaErrorCooperativeLaunchTooLarge) {
    (void)cudaGetLastError();
    return false;
  }
  C10_CUDA_CHECK(status);
  return true;
}

template <class T>
bool try_teams(const Renorm& call) {
  Layout column = call.within;
  Dim columns = call.slices;
  if (column.dims.size() > kMaxDims || column.numel() > kMaxNumel) return false;
  const bool across = columns.size > 1 && count_in_words(columns, sizeof(T));
  if (!across && !count_in_words(column.dims[0], sizeof(T))) return false;
  int64_t offsets = column.address[Renorm::kOut] | column.address[Renorm::kSelf];
  for (const Dim& dim : column.dims)
    offsets |= dim.stride[Renorm::kOut] | dim.stride[Renorm::kSelf];
  if (columns.size > 1) offsets |= columns.stride[Renorm::kOut] | columns.stride[Renorm::kSelf];
  const int width = across ? power_of_two_from(columns.size, kWidestTile) : 1;
  const int64_t length = column.numel(), all_steps = ceil_div(length * width, kThreads);
  if (offsets % 16 != 0 || all_steps < kFewestSteps) return false;

  const int64_t team = ceil_div(all_steps, kMostSteps), steps = ceil_div(all_steps, team);
  const int64_t tiles = team * ceil_div(columns.size, width);
  const int slices = across ? width * kWide<T> : 1;
  if (team * slices > kMostTotals) return false;
  return launch_teams<T>({Norm<RealOf<T>>(call), Walk(column, Renorm::kOut),
                          Walk(column, Renorm::kSelf), columns.stride[Renorm::kOut],
                          columns.stride[Renorm::kSelf], columns.size,
                          static_cast<uint32_t>(length), static_cast<uint32_t>(tiles), width,
                          static_cast<int>(steps), slices, Divider(team)});
}

bool try_teams(const Renorm& call) {
  return ATENPORT_DISPATCH_FLOATS(call.dtype, "renorm", [&] { return try_teams<scalar_t>(call); });
}

}  // namespace atenport::cuda
