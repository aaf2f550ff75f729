#include <THC/THC.h>

#include "row_shift_kernel.h"

extern THCState* state;

static void check_arguments(THCudaTensor* source, THCudaIntTensor* shifts, THCudaTensor* target) {
  THArgCheck(THCudaTensor_nDimension(state, source) == 2, 1, "expected a matrix");
  THArgCheck(THCudaIntTensor_nElement(state, shifts) == THCudaTensor_size(state, source, 0), 2,
             "expected one shift for each row");
  THArgCheck(THCudaTensor_isSameSizeAs(state, source, target), 4, "the result has the wrong shape");
  if (!THCudaTensor_isContiguous(state, source) || !THCudaIntTensor_isContiguous(state, shifts) ||
      !THCudaTensor_isContiguous(state, target)) {
    THError("every tensor must be contiguous");
  }
}

int row_shift_forward_cuda(THCudaTensor* input, THCudaIntTensor* shifts, float scale,
                           THCudaTensor* output) {
  check_arguments(input, shifts, output);
  launch_row_shift_forward(THCudaTensor_data(state, input), THCudaIntTensor_data(state, shifts),
                           scale, THCudaTensor_size(state, input, 0),
                           THCudaTensor_size(state, input, 1), THCudaTensor_data(state, output),
                           THCState_getCurrentStream(state));
  THCudaCheck(cudaGetLastError());
  return 1;
}

int row_shift_backward_cuda(THCudaTensor* grad_output, THCudaIntTensor* shifts, float scale,
                            THCudaTensor* grad_input) {
  check_arguments(grad_output, shifts, grad_input);
  launch_row_shift_backward(
      THCudaTensor_data(state, grad_output), THCudaIntTensor_data(state, shifts), scale,
      THCudaTensor_size(state, grad_output, 0), THCudaTensor_size(state, grad_output, 1),
      THCudaTensor_data(state, grad_input), THCState_getCurrentStream(state));
  THCudaCheck(cudaGetLastError());
  return 1;
}
