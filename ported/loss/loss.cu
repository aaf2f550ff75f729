// ATen reduces the loss of a matrix in one block. Here every block totals a share, and one more
// launch adds those in a fixed order, so every run gives the same bits.
//
// A target out of range is a device-side assert, and is skipped.
#include <c10/cuda/CUDACachingAllocator.h>

#include "common/cuda/groups.cuh"
#include "loss.h"

namespace atenport::cuda {
namespace {

constexpr int kBatch = 4;  // The targets that a thread has in flight.
constexpr int kMostBlocks = 4 * kThreads;
// The zeros of larger tiles leave the cache too soon. Each tile of an image rereads its targets.
constexpr int64_t kTileBytes = 8 << 10, kImageTileBytes = 16 << 10, kStrip = 256;

__device__ __forceinline__ bool counts(const Loss& call, int64_t target) {
  if (target == call.ignore_index) return false;
  CUDA_KERNEL_ASSERT(call.is_class(target) && "target out of bounds");
  return call.is_class(target);
}

__device__ __forceinline__ Totals total_of_block(Totals own) {
  __shared__ Totals exchange[kThreads];
  return merge_group<false>(own, kThreads, 1, exchange, [](Totals a, Totals b) { return a + b; });
}

struct Forward {
  LossForward call;
  Totals* parts;  // One for each block, if a second launch adds them.
  int blocks;
};

template <class T>
__global__ void __launch_bounds__(kThreads) pick_scores(const Forward forward) {
  const LossForward& call = forward.call;
  const int64_t count = call.count(), step = int64_t{gridDim.x} * kThreads;
  Totals totals{};
  for (int64_t first = blockIdx.x * kThreads + threadIdx.x; first < count; first += kBatch * step) {
    int64_t samples[kBatch] = {}, targets[kBatch];
    const auto index = [&](int i) { return first + i * step; };
    const auto position = [&](int i) { return index(i) - samples[i] * call.positions; };
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      samples[i] = call.positions == 1 ? index(i) : index(i) / call.positions;
      targets[i] =
          index(i) < count ? *call.targets.at<int64_t>(samples[i], position(i)) : call.ignore_index;
    }
    T scores[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (targets[i] == call.ignore_index || !call.is_class(targets[i])) continue;
      scores[i] = call.scores.at<T>(samples[i], position(i))[targets[i] * call.class_stride];
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      Totals own{};
      if (counts(call, targets[i])) {
        own.weight = call.weight_of<T>(targets[i]);
        own.loss = -own.weight * static_cast<double>(scores[i]);
      }
      if (call.each && index(i) < count)
        static_cast<T*>(call.each)[index(i)] = static_cast<T>(own.loss);
      totals = totals + own;
    }
  }
  if (!call.each) totals = total_of_block(totals);
  if (threadIdx.x == 0 && forward.parts) forward.parts[blockIdx.x] = totals;
  if (threadIdx.x == 0 && !forward.parts && blockIdx.x == 0) call.finish<T>(totals);
}

template <class T>
__global__ void __launch_bounds__(kThreads) add_parts(const Forward forward) {
  Totals totals{};
#pragma unroll
  for (int i = 0; i < kMostBlocks / kThreads; ++i) {
    const int block = i * kThreads + threadIdx.x;
    if (block < forward.blocks) totals = totals + forward.parts[block];
  }
  totals = total_of_block(totals);
  if (threadIdx.x == 0) forward.call.finish<T>(totals);
}

void loss(const LossForward& call) {
  // A second launch costs as much as a few batches.
  const bool is_small = call.count() <= kBatch * kThreads;
  const int blocks =
      is_small ? 1 : std::min<int64_t>(ceil_div(call.count(), kThreads), kMostBlocks);
  c10::DataPtr parts;
  if (blocks > 1 && !call.each) {
    parts = c10::cuda::CUDACachingAllocator::get()->allocate(blocks * sizeof(Totals));
  }
  const Forward forward{call, static_cast<Totals*>(parts.get()), blocks};
  AT_DISPATCH_FLOATING_TYPES_AND2(c10::kHalf, c10::kBFloat16, call.dtype, "nll_loss", [&] {
    launch(pick_scores<scalar_t>, blocks, forward);
    if (forward.parts) launch(add_parts<scalar_t>, 1, forward);
  });
}

struct Backward {
  LossBackward call;
  GradientTiles tiles;
};

// By `threads` threads, of which this is number `thread`.
template <class T>
__device__ __forceinline__ void clear(T* begin, int length, int thread, int threads) {
  const int head = min(int(-reinterpret_cast<int64_t>(begin) & 15) / int{sizeof(T)}, length);
  const int words = (length - head) / kWide<T>, tail = head + words * kWide<T>;
  for (int i = thread; i < words; i += threads) reinterpret_cast<uint4*>(begin + head)[i] = uint4{};
  if (thread < head) begin[thread] = T{};
  if (thread < length - tail) begin[tail + thread] = T{};
}

template <class T>
__global__ void __launch_bounds__(kThreads) write_tile(const Backward backward) {
  const LossBackward& call = backward.call;
  const GradientTiles::Tile tile = backward.tiles.at(call, blockIdx.x);
  const int width = tile.positions.size, count = tile.samples.size * width;
  T* const corner = call.place_of<T>(tile.samples.begin, tile.classes.begin, tile.positions.begin);
  if (width == call.positions) {
    clear(corner, count * tile.classes.size, threadIdx.x, kThreads);
  } else {
    for (int strip = threadIdx.x / kWarp; strip < tile.classes.size; strip += kThreads / kWarp) {
      clear(corner + strip * call.positions, width, threadIdx.x % kWarp, kWarp);
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += kThreads) {
    const int64_t sample = tile.samples.begin + i / width, at = tile.positions.begin + i % width;
    const int64_t target = *call.targets.at<int64_t>(sample, at);
    if (!counts(call, target) || !tile.classes.holds(target)) continue;
    *call.place_of<T>(sample, target, at) =
        call.slope(target, *call.incoming.at<T>(sample, at), call.divisor<T>());
  }
}

// The gradient of a matrix whose rows are whole words. Each word is written once, from its target.
struct ByWords {
  LossBackward call;
  uint32_t words;
  Divider per_row;
};

template <class T>
__global__ void __launch_bounds__(kThreads) write_words(const __grid_constant__ ByWords job) {
  const LossBackward& call = job.call;
  const auto word_of = [](int i) { return (blockIdx.x * kBatch + i) * kThreads + threadIdx.x; };
  const auto divisor = call.divisor<T>();
  int64_t targets[kBatch];
  T incoming[kBatch];
#pragma unroll
  for (int i = 0; i < kBatch; ++i) {
    const uint32_t sample = job.per_row.div(min(word_of(i), job.words - 1));
    targets[i] = *call.targets.at<int64_t>(sample, 0);
    incoming[i] = *call.incoming.at<T>(sample, 0);
  }
#pragma unroll
  for (int i = 0; i < kBatch; ++i) {
    if (word_of(i) >= job.words) break;
    const uint32_t lane = uint32_t(targets[i]) - job.per_row.mod(word_of(i)) * kWide<T>;
    Pack<T> pack{};
    if (counts(call, targets[i]) && lane < kWide<T>) {
      const T slope = call.slope(targets[i], incoming[i], divisor);
#pragma unroll
      for (int j = 0; j < kWide<T>; ++j) pack.lane[j] = j == lane ? slope : T{};
    }
    __stwb(static_cast<uint4*>(call.gradient) + word_of(i), bits_as<uint4>(pack));
  }
}

// The gradient of a matrix with few classes, where so many values follow the zeros that a tile is
// best made in shared memory.
struct ByRows {
  static constexpr int kWords = 4 * kThreads, kMostClasses = 256;

  LossBackward call;
  int samples;  // Of a tile: whole words, and at most one batch for each thread.
};

template <class T>
__global__ void __launch_bounds__(kThreads, resident(6))
    write_rows(const __grid_constant__ ByRows job) {
  __shared__ uint4 tile[ByRows::kWords];
  const LossBackward& call = job.call;
  const int64_t first = int64_t{blockIdx.x} * job.samples;
  const int samples = min(int64_t{job.samples}, call.samples - first), classes = call.classes;
  const auto divisor = call.divisor<T>();
#pragma unroll
  for (int word = 0; word < ByRows::kWords; word += kThreads) tile[word + threadIdx.x] = uint4{};
  __syncthreads();
  T* const values = reinterpret_cast<T*>(tile);
  int64_t targets[kBatch];
  T incoming[kBatch];
#pragma unroll
  for (int i = 0; i < kBatch; ++i) {
    const int sample = i * kThreads + threadIdx.x;
    if (sample >= samples) break;
    targets[i] = *call.targets.at<int64_t>(first + sample, 0);
    incoming[i] = *call.incoming.at<T>(first + sample, 0);
  }
#pragma unroll
  for (int i = 0; i < kBatch; ++i) {
    const int sample = i * kThreads + threadIdx.x;
    if (sample >= samples || !counts(call, targets[i])) continue;
    values[sample * classes + int(targets[i])] = call.slope(targets[i], incoming[i], divisor);
  }
  __syncthreads();
  T* const out = call.place_of<T>(first, 0, 0);
  const int length = samples * classes, words = length / kWide<T>;
  for (int word = threadIdx.x; word < words; word += kThreads) {
    __stwb(reinterpret_cast<uint4*>(out) + word, tile[word]);
  }
  if (const int last = words * kWide<T> + threadIdx.x; last < length) out[last] = values[last];
}

void loss_backward(const LossBackward& call) {
  AT_DISPATCH_FLOATING_TYPES_AND2(c10::kHalf, c10::kBFloat16, call.dtype, "nll_loss", [&] {
    constexpr int kLanes = kWide<scalar_t>;
    const int64_t numel = call.samples * call.classes;
    if (call.positions == 1 && call.classes % kLanes == 0 && numel <= kMaxNumel &&
        call.classes * sizeof(scalar_t) < kTileBytes) {
      const ByWords job{call, uint32_t(numel / kLanes), Divider(call.classes / kLanes)};
      return launch(write_words<scalar_t>, ceil_div(job.words, kBatch * kThreads), job);
    }
    if (call.positions == 1 && call.classes <= ByRows::kMostClasses) {
      const int samples = std::min<int>(ByRows::kWords / call.classes * kLanes, kBatch * kThreads);
      return launch(write_rows<scalar_t>, ceil_div(call.samples, samples), ByRows{call, samples});
    }
    const int64_t bytes = call.positions == 1 ? kTileBytes : kImageTileBytes;
    const GradientTiles tiles(call, bytes / sizeof(scalar_t), kStrip);
    launch(write_tile<scalar_t>, tiles.count, Backward{call, tiles});
  });
}

}  // namespace

ATENPORT_KERNEL(loss_kernel, cuda, loss);
ATENPORT_KERNEL(loss_backward_kernel, cuda, loss_backward);

}  // namespace atenport::cuda
