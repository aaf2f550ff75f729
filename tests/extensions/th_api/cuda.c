#include <THC/THC.h>

THCState* state;

#define Tensor THCudaTensor
#define LongTensor THCudaLongTensor
#define CALL(NAME, ...) THCudaTensor_##NAME(state, __VA_ARGS__)
#define CALL_LONG(NAME, ...) THCudaLongTensor_##NAME(state, __VA_ARGS__)
#define BLAS(NAME, ...) THCudaBlas_S##NAME(state, __VA_ARGS__)
#include "functions.h"
