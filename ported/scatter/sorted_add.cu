// scatter_add with no atomics, for deterministic mode. The terms of a bin are one run of a line's
// sorted indices, and a thread takes a chunk of the line.
//
// It adds the runs that begin in its chunk to their bins. What it has of an earlier run is its
// carry. The carries are again a sorted line, though a far shorter one, for the next launch.
#include <c10/cuda/CUDACachingAllocator.h>

#include "scatter/atomics.cuh"
#include "scatter/indices.cuh"

namespace atenport::cuda {
namespace {

constexpr int kChunk = 16;

struct Runs {
  Walk dense, index, indexed, ranks;
  Bins bins;
  Divider lines;
  uint32_t tasks;  // One for each chunk of each line, with lines fastest.
  int64_t length, dense_stride, index_stride, ranks_stride;
  const void* terms;  // An earlier launch's carries, or null for the dense tensor.
  void* carries;
};

template <class T>
__global__ void __launch_bounds__(kThreads) runs_kernel(const __grid_constant__ Runs call) {
  using Sum = SumOf<T>;
  const uint32_t task = blockIdx.x * kThreads + threadIdx.x;
  if (task >= call.tasks) return;
  const auto [chunk, line] = call.lines.divmod(task);
  const int64_t begin = int64_t{chunk} * kChunk, index = call.index.at(line).address;
  const int64_t ranks = call.ranks.at(line).address, dense = call.dense.at(line).address;
  int64_t indices[kChunk];
  Sum terms[kChunk];
#pragma unroll
  for (int j = 0; j < kChunk; ++j) {
    const int64_t position = min(begin + j, call.length - 1);
    indices[j] = call.bins.index_at(index + position * call.index_stride);
    if (call.terms) {
      terms[j] = static_cast<const Sum*>(call.terms)[position * call.lines.divisor + line];
    } else {
      const int64_t rank = element_at<int64_t>(ranks + position * call.ranks_stride);
      terms[j] = element_at<T>(dense + rank * call.dense_stride);
    }
    if (begin + j >= call.length) terms[j] = kNothing<Sum>;
  }
  if (!call.bins.check(indices)) return;

  const int64_t earlier = chunk ? call.bins.index_at(index + (begin - 1) * call.index_stride) : -1;
  const int64_t first_bin = call.indexed.at(line).address;
  Sum sum = kNothing<Sum>, carry = kNothing<Sum>;
#pragma unroll
  for (int j = 0; j < kChunk; ++j) {
    sum += terms[j];
    if (j + 1 < kChunk && indices[j + 1] == indices[j]) continue;
    if (indices[j] == earlier) {
      carry = sum;
    } else if (sum != 0 || !signbit(sum)) {
      T& bin = element_at<T>(first_bin + indices[j] * call.bins.stride);
      bin = T(Sum(bin) + sum);
    }
    sum = kNothing<Sum>;
  }
  if (call.carries) static_cast<Sum*>(call.carries)[task] = carry;
}

template <class T>
void add_runs(const Pairing& call, const Layout& lines) {
  const PerOperand& stride = call.along.stride;
  Runs runs{{lines, kDense},
            {lines, kIndex},
            {lines, kIndexed},
            {lines, kRanks},
            Bins(call),
            Divider(lines.numel()),
            0,
            call.along.size,
            stride[kDense],
            stride[kIndex],
            stride[kRanks]};
  c10::DataPtr terms;
  do {
    const int64_t chunks = ceil_div(runs.length, kChunk), tasks = chunks * lines.numel();
    TORCH_CHECK(tasks <= 2 * kMaxNumel - 1, "scatter_add: too many indices along the dimension");
    c10::DataPtr carries =
        c10::cuda::CUDACachingAllocator::get()->allocate(chunks > 1 ? tasks * sizeof(SumOf<T>) : 0);
    runs.tasks = tasks;
    runs.carries = carries.get();
    launch(runs_kernel<T>, ceil_div(tasks, kThreads), runs);
    terms = std::move(carries);
    runs.terms = terms.get();
    runs.length = chunks;
    runs.index_stride *= kChunk;
  } while (runs.length > 1);
}

void sorted_add(const Pairing& given) {
  const Pairing call = in_real_numbers(given);
  const int64_t most_lines = std::max<int64_t>(kMaxNumel / call.along.size, 1);
  call.lines.split(most_lines, kMaxDims, [&](const Layout& lines) {
    dispatch_floats(call.dtype, [&]<class T>(T) { add_runs<T>(call, lines); });
  });
}

}  // namespace

ATENPORT_KERNEL(sorted_add_kernel, cuda, sorted_add);

}  // namespace atenport::cuda
