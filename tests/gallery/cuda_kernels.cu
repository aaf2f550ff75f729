// Like many real kernels, none of these reads the launch's error.
#include <algorithm>

#include "call.h"

namespace {

constexpr int kThreads = 256;

__device__ int64_t thread_index() {
  return int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

template <class Offset>
__global__ void multiply(Call c) {
  const int64_t i = thread_index();
  if (i >= c.count) return;
  const Offset offset = i / c.cols * c.row_stride + i % c.cols * c.col_stride;
  c.out[i] = c.a[offset] * c.b[i];
}

__global__ void multiply_rows(Call c) {
  const int64_t col = thread_index(), i = blockIdx.y * c.cols + col;
  if (col < c.cols) c.out[i] = c.a[i] * c.b[i];
}

__global__ void multiply_unchecked(Call c) {
  const int64_t i = thread_index();
  c.out[i] = i < c.count ? c.a[i] * c.b[i] : 0;
}

__global__ void multiply_words(Call c) {
  const int64_t i = thread_index();
  if (i >= c.count) return;
  int8_t a = c.a[i];
  if ((i | 3) < c.count) {
    a = *reinterpret_cast<const volatile uint32_t*>(c.a + (i & ~3)) >> 8 * (i & 3);
  }
  c.out[i] = a * c.b[i];
}

__global__ void multiply_reading_ahead(Call c) {
  const int64_t i = thread_index();
  if (i >= c.count) return;
  [[maybe_unused]] const int8_t ahead = static_cast<const volatile int8_t*>(c.a)[i | 3];
  c.out[i] = c.a[i] * c.b[i];
}

__global__ void multiply_or_trap(Call c) {
  const int64_t i = thread_index();
  if (i >= c.count) return;
  if (c.a[i] == INT8_MIN) __trap();
  c.out[i] = c.a[i] * c.b[i];
}

unsigned blocks(int64_t count, int threads = kThreads) {
  return (count + threads - 1) / threads;
}

void launch(void (*kernel)(Call), const Call& c, dim3 grid, int threads = kThreads) {
  kernel<<<grid, threads, 0, static_cast<cudaStream_t>(c.stream)>>>(c);
}

void launch(void (*kernel)(Call), const Call& c) {
  if (c.count) launch(kernel, c, blocks(c.count));
}

}  // namespace

KERNEL right(const Call& c) {
  launch(multiply<int64_t>, c);
}
KERNEL signed_offsets(const Call& c) {
  launch(multiply<int32_t>, c);
}
KERNEL overruns(const Call& c) {
  launch(multiply_unchecked, c);
}
KERNEL assumes_alignment(const Call& c) {
  launch(multiply_words, c);
}
KERNEL reads_past_the_end(const Call& c) {
  launch(multiply_reading_ahead, c);
}
KERNEL kills_the_context(const Call& c) {
  launch(multiply_or_trap, c);
}
KERNEL launches_empty_grid(const Call& c) {
  launch(multiply<int64_t>, c, blocks(c.count));
}

KERNEL uses_stream_zero(const Call& c) {
  if (c.count) multiply<int64_t><<<blocks(c.count), kThreads>>>(c);
}

KERNEL rows_on_grid_y(const Call& c) {
  if (c.count) launch(multiply_rows, c, dim3(blocks(c.cols), c.rows));
}

KERNEL caps_grid_x(const Call& c) {
  if (c.count) launch(multiply<int64_t>, c, std::min(blocks(c.count, 1024), 65535u), 1024);
}
