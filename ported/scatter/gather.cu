// Elements are only moved, so there is one kernel for each element size, picked by layout:
//
//   lines     along the fastest dim: a line's bins are copied to shared memory, and read from there
//   moves     whole rows that are not aligned (masked/moves.cuh)
//   elements  anything else. Whole aligned rows move in words of up to 16 bytes.
#include "masked/moves.cuh"
#include "scatter/indices.cuh"

namespace atenport::cuda {
namespace {

// The result is not read again, and should not push the bins out of L2.
template <class T>
__device__ __forceinline__ void store_once(int64_t address, T value) {
  using Native = std::conditional_t<sizeof(T) == 16, uint4, T>;
  __stcs(&element_at<Native>(address), bits_as<Native>(value));
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    elements_kernel(const __grid_constant__ ByElements call) {
  int64_t bins[call.kSteps];
  if (!call.find_bins(bins)) return;
  T values[call.kSteps];
#pragma unroll
  for (int step = 0; step < call.kSteps; ++step) values[step] = element_at<T>(bins[step]);
#pragma unroll
  for (int step = 0; step < call.kSteps; ++step) {
    if (call.number(step) < call.numel) store_once(call.address(call.dense, step), values[step]);
  }
}

struct RowRoute {
  Walk dense, index, indexed;
  Bins bins;

  RowRoute(const Pairing& call, const Layout& layout)
      : dense(layout, kDense, 1),
        index(layout, kIndex, 1),
        indexed(layout, kIndexed, 1),
        bins(call) {
    indexed.end += (bins.count - 1) * bins.stride;
  }

  __device__ __forceinline__ Move at(uint32_t row) const {
    const int64_t bin[] = {bins.index_at(index.at(row).address)};
    if (!bins.check(bin)) return {};
    return {dense.at(row).address, indexed.at(row).address + bin[0] * bins.stride, &indexed};
  }
};

void move_rows(const Pairing& call, Layout layout) {
  layout.address[kOut] = layout.address[kDense];
  for (Dim& dim : layout.dims) dim.stride[kOut] = dim.stride[kDense];
  dispatch_by_size(layout.item_size, [&]<class T>(T) {
    if constexpr (sizeof(T) <= 4) launch_moves<T>(layout, RowRoute(call, layout), {});
  });
}

// Copies contiguous bins in aligned words, and returns where bin 0 is.
template <class T>
__device__ __forceinline__ const T* stage(uint4* shared, int64_t start, int bytes) {
  const int64_t first = start & ~int64_t{15};
  const int begin = start - first, end = begin + bytes;
#pragma unroll 4
  for (int word = (begin + 15) / 16 + threadIdx.x; word < end / 16; word += blockDim.x) {
    shared[word] = element_at<uint4>(first + word * 16);
  }
  T* const elements = reinterpret_cast<T*>(shared);
  if (threadIdx.x < 2 * kWide<T>) {
    const int word = threadIdx.x < kWide<T> ? 0 : end / 16;
    const int offset = word * 16 + threadIdx.x % kWide<T> * sizeof(T);
    const bool is_partial = word > 0 || begin > 0;
    if (is_partial && offset >= begin && offset < end) {
      elements[offset / sizeof(T)] = element_at<T>(first + offset);
    }
  }
  __syncthreads();
  return elements + begin / sizeof(T);
}

template <class T>
__global__ void __launch_bounds__(1024) lines_kernel(const __grid_constant__ ByLines call) {
  extern __shared__ uint4 shared[];
  const auto [line, part] = call.parts.divmod(blockIdx.x);
  const int64_t begin = part * call.part_length;
  const int count = min(call.part_length, call.length - begin);
  const int64_t index = call.index.at(line).address + begin * call.index_stride;
  const int64_t dense = call.dense.at(line).address + begin * call.dense_stride;
  // A short line's indices can be on their way meanwhile. A long one was measured to lose by it.
  if (const int first = threadIdx.x * 16; count <= call.kSteps * blockDim.x && first < count) {
    prefetch(index + first * call.index_stride);
  }
  const T* bins = stage<T>(shared, call.indexed.at(line).address, call.bins.count * sizeof(T));
  for (int first = threadIdx.x; first < count; first += call.kSteps * blockDim.x) {
    int64_t indices[call.kSteps];
#pragma unroll
    for (int step = 0; step < call.kSteps; ++step) {
      const int position = min(first + step * int(blockDim.x), count - 1);
      indices[step] = call.bins.index_at(index + position * call.index_stride);
    }
    if (!call.bins.check(indices)) return;
#pragma unroll
    for (int step = 0; step < call.kSteps; ++step) {
      const int position = first + step * blockDim.x;
      if (position < count) store_once(dense + position * call.dense_stride, bins[indices[step]]);
    }
  }
}

// False if copying the bins would not pay, or they do not fit.
bool gather_by_lines(const Pairing& call) {
  constexpr int64_t kShortestLine = 256, kShortestPart = 16384;
  const int64_t size = call.lines.item_size, length = call.along.size;
  const int64_t shared_bytes = call.bins * size + 16;
  if (!call.is_along_fastest() || call.along.stride[kIndexed] != size || length < kShortestLine ||
      shared_bytes > length * 16 || shared_bytes > shared_memory_limit()) {
    return false;
  }
  const int64_t share = length * call.lines.numel() / (8 * processors());
  const int64_t parts = std::max<int64_t>(length / std::max({share, kShortestPart, call.bins}), 1);
  if (call.lines.numel() * parts < processors() / 2) return false;
  const int64_t useful_threads = ceil_div(length, 32 * ByLines::kSteps) * 32;
  call.lines.split(kMaxNumel / parts, kMaxDims, [&](const Layout& lines) {
    const ByLines by_lines(call, lines, ceil_div(length, 32 * parts) * 32);
    dispatch_by_size(size, [&]<class T>(T) {
      launch(lines_kernel<T>, lines.numel() * by_lines.parts.divisor, by_lines, shared_bytes,
             std::min<int64_t>(threads_for(shared_bytes), useful_threads));
    });
  });
  return true;
}

void gather_along(const Pairing& call) {
  if (gather_by_lines(call)) return;
  for_each_strip(call, [&](const Layout& piece) {
    const Layout layout = in_words(call, piece);
    const bool is_long = layout.dims[0].size * layout.item_size >= 128;
    if (has_whole_rows(layout) && layout.item_size <= 4 && is_long) return move_rows(call, layout);
    const ByElements by_elements(call, layout);
    dispatch_by_size(layout.item_size, [&]<class T>(T) {
      launch(elements_kernel<T>, by_elements.blocks(), by_elements);
    });
  });
}

}  // namespace

ATENPORT_KERNEL(gather_along_kernel, cuda, gather_along);

}  // namespace atenport::cuda
