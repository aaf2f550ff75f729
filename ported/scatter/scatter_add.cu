// Atomics on one address take turns, so the kernels spare them where they can:
//
//   lines     many terms for few bins: a block sums in shared memory, and a bin is rounded once
//   words     whole aligned rows: one atomic for 16 bytes
//   elements  anything else: one atomic for each run of neighbours that have the same bin
#include <c10/cuda/CUDACachingAllocator.h>

#include <bit>

#include "scatter/atomics.cuh"
#include "scatter/indices.cuh"

namespace atenport::cuda {
namespace {

constexpr uint32_t kWholeWarp = 0xffffffff;

template <class T>
__global__ void __launch_bounds__(kThreads) words_kernel(const __grid_constant__ ByElements call) {
  uint4 terms[call.kSteps];
#pragma unroll
  for (int step = 0; step < call.kSteps; ++step) {
    terms[step] = __ldcs(&element_at<uint4>(call.address(call.dense, step)));
  }
  int64_t bins[call.kSteps];
  if (!call.find_bins(bins)) return;
#pragma unroll
  for (int step = 0; step < call.kSteps; ++step) {
    if (call.number(step) < call.numel) add_word_atomically<T>(bins[step], terms[step]);
  }
}

// A lane with no bin passes 0.
template <class T>
__device__ __forceinline__ void add_runs(const Bins& bins, int64_t bin, T term) {
  const uint32_t lane = threadIdx.x % 32;
  const bool is_head = (__shfl_up_sync(kWholeWarp, bin, 1) != bin) | (lane == 0);
  const uint32_t heads = __ballot_sync(kWholeWarp, is_head);
  if (heads != kWholeWarp) {
    const int followers = min(__clz(__brev(heads >> lane >> 1)), 31 - int(lane));
    SumOf<T> sum = term;
#pragma unroll
    for (int gap = 1; gap < 32; gap *= 2) {
      const SumOf<T> later = __shfl_down_sync(kWholeWarp, sum, gap);
      if (gap <= followers) sum = plus<T>(sum, later);
    }
    term = T(sum);
  }
  if (is_head && bin) add_in_global(bin, term, bins.packed_begin, bins.packed_end);
}

// An atomic on a narrow element rewrites its whole word, which may reach beyond the storage. Such
// elements are moved to a word of scratch memory meanwhile.
class Tail {
 public:
  explicit Tail(const Pairing& call) : call_(call) {
    if (call.tail_bytes) word_ = c10::cuda::CUDACachingAllocator::get()->allocate(4);
    copy(stand_in(), call.tail_address);
  }

  int64_t begin() const { return word_ ? call_.tail_address : std::numeric_limits<int64_t>::max(); }
  int64_t shift() const { return stand_in() - call_.tail_address; }
  void move_back() const { copy(call_.tail_address, stand_in()); }

 private:
  int64_t stand_in() const {
    return reinterpret_cast<int64_t>(word_.get()) + call_.tail_address % 4;
  }

  void copy(int64_t to, int64_t from) const {
    if (!word_) return;
    C10_CUDA_CHECK(cudaMemcpyAsync(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from),
                                   call_.tail_bytes, cudaMemcpyDeviceToDevice,
                                   c10::cuda::getCurrentCUDAStream()));
  }

  const Pairing& call_;
  c10::DataPtr word_;
};

struct Adding : ByElements {
  int64_t tail, tail_shift;
};

template <class T>
__global__ void __launch_bounds__(kThreads) elements_kernel(const __grid_constant__ Adding call) {
  T terms[call.kSteps];
#pragma unroll
  for (int step = 0; step < call.kSteps; ++step) {
    terms[step] = element_at<T>(call.address(call.dense, step));
  }
  int64_t bins[call.kSteps];
  const bool are_valid = call.find_bins(bins);
#pragma unroll
  for (int step = 0; step < call.kSteps; ++step) {
    if (sizeof(T) < 4 && bins[step] >= call.tail) bins[step] += call.tail_shift;
    add_runs(call.bins, are_valid && call.number(step) < call.numel ? bins[step] : 0, terms[step]);
  }
}

// A block takes a part of 2^width_bits neighbouring lines, and has 2^spread_bits sums for each bin:
// one for each line, and then copies of those, so that lanes which name one bin do not collide.
struct Summing {
  ByLines lines;
  uint32_t line_count;
  int width_bits, spread_bits;
  void* partials;  // Each block's sums, if a line has several parts.

  __host__ __device__ int sums_in_block() const { return lines.bins.count << width_bits; }

  // The line of a tile's sum. Blocks are multiples of the width, so a thread keeps to one.
  __device__ __forceinline__ uint32_t line_of(uint32_t tile, int slot) const {
    return (tile << width_bits) + (slot & ((1 << width_bits) - 1));
  }

  template <class T>
  __device__ __forceinline__ T& bin_of(int64_t first_bin, int slot) const {
    return element_at<T>(first_bin + (slot >> width_bits) * lines.bins.stride);
  }
};

template <class T>
__global__ void __launch_bounds__(1024, resident(8) / 4)
    lines_kernel(const __grid_constant__ Summing call) {
  using Sum = SumOf<T>;
  constexpr int kSteps = ByLines::kSteps;
  extern __shared__ uint4 shared[];
  Sum* const sums = reinterpret_cast<Sum*>(shared);
  const ByLines& lines = call.lines;
  const int width = 1 << call.width_bits, spread = 1 << call.spread_bits;
  for (int i = threadIdx.x; i < lines.bins.count * spread; i += blockDim.x) sums[i] = kNothing<Sum>;
  __syncthreads();

  const auto [tile, part] = lines.parts.divmod(blockIdx.x);
  const uint32_t line = call.line_of(tile, threadIdx.x);
  const int64_t begin = part * lines.part_length;
  const int count = line < call.line_count ? min(lines.part_length, lines.length - begin) : 0;
  const int64_t index = lines.index.at(line).address + begin * lines.index_stride;
  const int64_t dense = lines.dense.at(line).address + begin * lines.dense_stride;
  const int gap = blockDim.x >> call.width_bits;
  for (int first = threadIdx.x >> call.width_bits; first < count; first += kSteps * gap) {
    int64_t indices[kSteps];
    T terms[kSteps];
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const int position = min(first + step * gap, count - 1);
      indices[step] = lines.bins.index_at(index + position * lines.index_stride);
      terms[step] = element_at<T>(dense + position * lines.dense_stride);
    }
    if (!lines.bins.check(indices)) break;
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      Sum* const sum =
          sums + (int(indices[step]) << call.spread_bits) + (threadIdx.x & (spread - 1));
      if (first + step * gap < count) add_atomically(sum, Sum(terms[step]));
    }
  }
  __syncthreads();

  if (line >= call.line_count) return;
  const int slots = call.sums_in_block();
  const auto sum_of = [&](int slot) {
    const Sum* const copies = sums + (slot >> call.width_bits << call.spread_bits);
    // Each thread starts at a copy of its own, in another bank.
    Sum sum = copies[slot & (spread - 1)];
#pragma unroll 1
    for (int i = width; i < spread; i += width) sum += copies[(slot + i) & (spread - 1)];
    return sum;
  };
  if (call.partials) {
    Sum* const partials = static_cast<Sum*>(call.partials) + int64_t{blockIdx.x} * slots;
    for (int slot = threadIdx.x; slot < slots; slot += blockDim.x) partials[slot] = sum_of(slot);
    return;
  }
  const int64_t first_bin = lines.indexed.at(line).address;
  for (int first = threadIdx.x; first < slots; first += kSteps * blockDim.x) {
    T before[kSteps];
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const int slot = first + step * blockDim.x;
      if (slot < slots) before[step] = call.bin_of<T>(first_bin, slot);
    }
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const int slot = first + step * blockDim.x;
      if (slot >= slots) break;
      call.bin_of<T>(first_bin, slot) = T(plus<T>(Sum(before[step]), sum_of(slot)));
    }
  }
}

// A block takes 32 sums of one tile of lines, and each of its warps some of the parts.
template <class T>
__global__ void __launch_bounds__(1024) partials_kernel(const __grid_constant__ Summing call) {
  using Sum = SumOf<T>;
  __shared__ Sum of_warps[32][32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, warps = blockDim.x / 32;
  const int count = call.sums_in_block(), blocks = (count + 31) / 32;
  const int tile = blockIdx.x / blocks, slot = blockIdx.x % blocks * 32 + lane;
  const uint32_t line = call.line_of(tile, slot);
  const int64_t parts = slot < count && line < call.line_count ? call.lines.parts.divisor : 0;
  const Sum* const partials = static_cast<Sum*>(call.partials) + tile * parts * count + slot;
  Sum sum = kNothing<Sum>;
#pragma unroll 8
  for (int64_t part = warp; part < parts; part += warps) sum = plus<T>(sum, partials[part * count]);
  of_warps[warp][lane] = sum;
  __syncthreads();
  if (warp > 0 || parts == 0) return;
  for (int other = 1; other < warps; ++other) sum = plus<T>(sum, of_warps[other][lane]);
  T& bin = call.bin_of<T>(call.lines.indexed.at(line).address, slot);
  bin = T(plus<T>(Sum(bin), sum));
}

// False if there are too few terms for each bin, or the bins do not fit in shared memory.
template <class T>
bool add_by_lines(const Pairing& call) {
  constexpr int64_t kFewestTerms = 512, kSharedForCopies = 32 << 10;
  const int64_t length = call.along.size, line_count = call.lines.numel();
  const int64_t line_bytes = call.bins * sizeof(SumOf<T>), limit = shared_memory_limit();
  // Across the fastest dim, a block needs enough lines to read whole sectors.
  const Dim& across = call.lines.dims[0];
  const int64_t neighbours = call.is_along_fastest() ? 1 : std::bit_ceil<uint64_t>(across.size);
  int64_t width = std::min<int64_t>(neighbours, 32);
  while (width > 8 && width * line_bytes > limit / 2) width /= 2;
  const int64_t terms_per_bin = has_whole_rows(call.lines) ? 256 : 1;
  if (call.bins_may_coincide || width * line_bytes > limit || length * width < kFewestTerms ||
      2 * length < terms_per_bin * call.bins || line_count > kMaxNumel ||
      call.lines.dims.size() > kMaxDims) {
    return false;
  }
  const int64_t tiles = ceil_div(line_count, width);
  const int64_t room =
      std::min(std::min(kSharedForCopies, limit) / line_bytes, length / call.bins / 8);
  const int64_t spread = std::bit_floor<uint64_t>(std::clamp<int64_t>(room, width, 32));
  const int64_t shared_bytes = spread * line_bytes, threads = threads_for(shared_bytes);
  const int64_t resident = std::clamp<int64_t>(limit / shared_bytes, 1, 2048 / threads);
  const int64_t shortest = std::max(2 * call.bins, 2 * ByLines::kSteps * threads / width);
  const int64_t filling = std::min(resident * processors() / tiles, length / shortest);
  const int64_t parts = std::max(filling, ceil_div(length, kMaxNumel));
  // A few blocks would leave most of the card idle.
  if (tiles * parts < processors() / 4 && length * width > 16 * threads * parts) return false;

  const ByLines lines(call, call.lines, ceil_div(length, 32 * parts) * 32);
  Summing summing{lines, uint32_t(line_count), std::countr_zero<uint64_t>(width),
                  std::countr_zero<uint64_t>(spread)};
  const int64_t blocks = tiles * lines.parts.divisor;
  c10::DataPtr partials;
  if (blocks > tiles) {
    partials = c10::cuda::CUDACachingAllocator::get()->allocate(blocks * width * line_bytes);
    summing.partials = partials.get();
  }
  launch(lines_kernel<T>, blocks, summing, shared_bytes, threads);
  if (summing.partials) {
    const int warps = std::min<int64_t>(ceil_div(lines.parts.divisor, 8), 32);
    launch(partials_kernel<T>, tiles * ceil_div(summing.sums_in_block(), 32), summing, 0,
           32 * warps);
  }
  return true;
}

void scatter_add(const Pairing& given) {
  const Pairing call = in_real_numbers(given);
  dispatch_terms(call.dtype, [&]<class T>(T) {
    if (add_by_lines<T>(call)) return;
    for_each_strip(call, [&](const Layout& layout) {
      if constexpr (sizeof(T) <= 4 && !std::is_integral_v<T>) {
        if (const Layout words = in_words(call, layout); words.item_size == 16) {
          const ByElements by_words(call, words);
          return launch(words_kernel<T>, by_words.blocks(), by_words);
        }
      }
      const Tail tail(call);
      const Adding adding{{call, layout}, tail.begin(), tail.shift()};
      launch(elements_kernel<T>, adding.blocks(), adding);
      tail.move_back();
    });
  });
}

}  // namespace

ATENPORT_KERNEL(scatter_add_kernel, cuda, scatter_add);

}  // namespace atenport::cuda
