int row_shift_forward(THFloatTensor* input, THIntTensor* shifts, float scale,
                      THFloatTensor* output);
int row_shift_backward(THFloatTensor* grad_output, THIntTensor* shifts, float scale,
                       THFloatTensor* grad_input);
