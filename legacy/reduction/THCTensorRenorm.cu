#include "THCReduce.cuh"
#include "THCTensorRenorm.h"
#include "THReductionChecks.h"

constexpr int kRenormThreads = 32;

// A NaN survives only as the second operand.
template <typename T>
struct Larger {
  __device__ T operator()(T a, T b) const { return a > b ? a : b; }
};

// One warp for each row, however long. Every finite p goes through pow, 1 and 2 included.
template <typename T, typename Acc>
__global__ void kernelRenorm(T* rows, int64_t length, Acc p, Acc maxnorm) {
  using Widen = ScalarConvert<T, Acc>;
  T* const row = rows + blockIdx.x * length;
  Acc norm = 0;
  if (isinf(p)) {
    for (int64_t i = threadIdx.x; i < length; i += kRenormThreads) {
      norm = Larger<Acc>{}(norm, fabs(Widen::to(row[i])));
    }
    norm = thc::reduceBlock<kRenormThreads>(norm, Larger<Acc>{});
  } else {
    for (int64_t i = threadIdx.x; i < length; i += kRenormThreads) {
      norm += pow(fabs(Widen::to(row[i])), p);
    }
    norm = pow(thc::reduceBlock<kRenormThreads>(norm, thc::Add<Acc>{}), 1 / p);
  }
  if (norm > maxnorm) {
    const Acc scale = maxnorm / (norm + static_cast<Acc>(TH_RENORM_EPSILON));
    for (int64_t i = threadIdx.x; i < length; i += kRenormThreads) {
      row[i] = ScalarConvert<Acc, T>::to(Widen::to(row[i]) * scale);
    }
  }
}

template <typename T, typename Acc>
void scaleRows(THCState* state, T* rows, int64_t count, int64_t length, Acc p, Acc maxnorm) {
  THArgCheck(count <= INT32_MAX, 2, "more slices than a grid has blocks");
  const unsigned blocks = count;
  const cudaStream_t stream = THCState_getCurrentStream(state);
  kernelRenorm<<<blocks, kRenormThreads, 0, stream>>>(rows, length, p, maxnorm);
  THCudaCheck(cudaGetLastError());
}

#include "generic/THCTensorRenorm.cu"

#include "THCGenerateFloatTypes.h"
