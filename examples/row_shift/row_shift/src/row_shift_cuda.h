int row_shift_forward_cuda(THCudaTensor* input, THCudaIntTensor* shifts, float scale,
                           THCudaTensor* output);
int row_shift_backward_cuda(THCudaTensor* grad_output, THCudaIntTensor* shifts, float scale,
                            THCudaTensor* grad_input);
