#include "THCApply.cuh"
#include "THCNumerics.cuh"
#include "THCTensorCross.h"
#include "THCrossDimension.h"

// Gets the first component of each vector, and reaches the other two by stride.
template <typename T>
struct TensorCrossOp {
  int64_t so, sa, sb;

  __device__ void operator()(T* out, T* a, T* b) const {
    using N = THCNumerics<T>;
    out[0 * so] = N::sub(N::mul(a[1 * sa], b[2 * sb]), N::mul(a[2 * sa], b[1 * sb]));
    out[1 * so] = N::sub(N::mul(a[2 * sa], b[0 * sb]), N::mul(a[0 * sa], b[2 * sb]));
    out[2 * so] = N::sub(N::mul(a[0 * sa], b[1 * sb]), N::mul(a[1 * sa], b[0 * sb]));
  }
};

#include "generic/THCTensorCross.cu"

#include "THCGenerateAllTypes.h"
