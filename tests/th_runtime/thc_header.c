// Compiled, never run: the glue of an old CUDA extension, which is C and reads struct fields.
#include <THC/THC.h>

extern THCState* state;

void launch(float* out, const float* in, int64_t rows, cudaStream_t stream);

void forward(THCudaTensor* input, THCudaTensor* output) {
  THArgCheck(input->nDimension == 2, 1, "expected a matrix");
  input = THCudaTensor_newContiguous(state, input);
  THCudaTensor_resizeAs(state, output, input);
  launch(output->storage->data + output->storageOffset, THCudaTensor_data(state, input),
         input->size[0], THCState_getCurrentStream(state));
  THCudaTensor_free(state, input);
  THCudaCheck(cudaGetLastError());
}
