#ifndef ROW_SHIFT_KERNEL_H
#define ROW_SHIFT_KERNEL_H

#ifdef __cplusplus
extern "C" {
#endif

void launch_row_shift_forward(const float* input, const int* shifts, float scale, long rows,
                              long columns, float* output, cudaStream_t stream);
void launch_row_shift_backward(const float* grad_output, const int* shifts, float scale, long rows,
                               long columns, float* grad_input, cudaStream_t stream);

#ifdef __cplusplus
}
#endif

#endif
