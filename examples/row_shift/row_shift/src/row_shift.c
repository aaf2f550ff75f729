#include <TH/TH.h>

static void check_shapes(THFloatTensor* source, THIntTensor* shifts, THFloatTensor* target) {
  THArgCheck(THFloatTensor_nDimension(source) == 2, 1, "expected a matrix, not %d dimensions",
             THFloatTensor_nDimension(source));
  THArgCheck(THIntTensor_nDimension(shifts) == 1 && shifts->size[0] == source->size[0], 2,
             "expected one shift for each row");
  if (!THFloatTensor_isSameSizeAs(source, target)) THError("the result has the wrong shape");
}

static long source_column(long column, int shift, long columns) {
  const long moved = column - shift;
  return moved < 0 ? 0 : moved >= columns ? columns - 1 : moved;
}

int row_shift_forward(THFloatTensor* input, THIntTensor* shifts, float scale,
                      THFloatTensor* output) {
  check_shapes(input, shifts, output);
  const long rows = THFloatTensor_size(input, 0), columns = THFloatTensor_size(input, 1);
  for (long row = 0; row < rows; row++) {
    const int shift = THIntTensor_data(shifts)[row * THIntTensor_stride(shifts, 0)];
    const float* from = THFloatTensor_data(input) + row * input->stride[0];
    float* to = THFloatTensor_data(output) + row * output->stride[0];
    for (long column = 0; column < columns; column++) {
      to[column * output->stride[1]] =
          scale * from[source_column(column, shift, columns) * input->stride[1]];
    }
  }
  return 1;
}

/* Adds to grad_input, which the caller has zeroed. */
int row_shift_backward(THFloatTensor* grad_output, THIntTensor* shifts, float scale,
                       THFloatTensor* grad_input) {
  check_shapes(grad_output, shifts, grad_input);
  const long rows = THFloatTensor_size(grad_output, 0),
             columns = THFloatTensor_size(grad_output, 1);
  for (long row = 0; row < rows; row++) {
    const int shift = THIntTensor_data(shifts)[row * THIntTensor_stride(shifts, 0)];
    const float* from = THFloatTensor_data(grad_output) + row * grad_output->stride[0];
    float* to = THFloatTensor_data(grad_input) + row * grad_input->stride[0];
    for (long column = 0; column < columns; column++) {
      to[source_column(column, shift, columns) * grad_input->stride[1]] +=
          scale * from[column * grad_output->stride[1]];
    }
  }
  return 1;
}
