#include "row_shift_kernel.h"

const long THREADS = 128;

// The element of the input that element i of the output comes from.
__device__ long source_of(long i, const int* shifts, long columns) {
  const long row = i / columns;
  return row * columns + max(0L, min(i % columns - shifts[row], columns - 1));
}

__global__ void forward_kernel(const float* input, const int* shifts, float scale, long count,
                               long columns, float* output) {
  const long i = blockIdx.x * THREADS + threadIdx.x;
  if (i < count) output[i] = scale * input[source_of(i, shifts, columns)];
}

// An edge is repeated, so several threads may add to it.
__global__ void backward_kernel(const float* grad_output, const int* shifts, float scale,
                                long count, long columns, float* grad_input) {
  const long i = blockIdx.x * THREADS + threadIdx.x;
  if (i < count) atomicAdd(grad_input + source_of(i, shifts, columns), scale * grad_output[i]);
}

void launch_row_shift_forward(const float* input, const int* shifts, float scale, long rows,
                              long columns, float* output, cudaStream_t stream) {
  const long count = rows * columns;
  if (count == 0) return;
  forward_kernel<<<(count + THREADS - 1) / THREADS, THREADS, 0, stream>>>(input, shifts, scale,
                                                                          count, columns, output);
}

void launch_row_shift_backward(const float* grad_output, const int* shifts, float scale, long rows,
                               long columns, float* grad_input, cudaStream_t stream) {
  const long count = rows * columns;
  if (count == 0) return;
  backward_kernel<<<(count + THREADS - 1) / THREADS, THREADS, 0, stream>>>(
      grad_output, shifts, scale, count, columns, grad_input);
}
